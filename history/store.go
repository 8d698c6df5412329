package history

import (
	"context"
	"errors"
	"time"
)

// Errors that a [Store] returns, possibly wrapped.
var (
	ErrNotFound  = errors.New("no such session")
	ErrExists    = errors.New("the session exists already")
	ErrHeld      = errors.New("the session is open elsewhere; close it there, or fork it")
	ErrBadCursor = errors.New("the cursor was not issued by this store")
)

// Store keeps the logs of sessions. Its methods may be called concurrently.
// Package storetest checks an implementation.
type Store interface {
	// Create stores a new, empty session and holds it for writing. It fails with [ErrExists].
	Create(ctx context.Context, id, cwd string) (Writer, error)
	// Open holds a stored session for writing. It fails with [ErrNotFound] or [ErrHeld].
	Open(ctx context.Context, id string) (Writer, error)
	// Stat describes a session. It fails with [ErrNotFound].
	Stat(ctx context.Context, id string) (Info, error)
	// Read returns a session's events in order, held or not, and none for an unknown session.
	// A record that can't be read comes back with only Seq and Damaged set.
	Read(ctx context.Context, id string) ([]Event, error)
	// List returns a page of sessions, most recently updated first. It fails with [ErrBadCursor].
	List(ctx context.Context, query Query) (Page, error)
	// Delete erases a session. An unknown one is no error, and a held one is [ErrHeld].
	Delete(ctx context.Context, id string) error
}

// RangeStore is a [Store] that can read a session from its end.
// With one, a long session costs no more to open, or to keep open, than a short one.
type RangeStore interface {
	Store
	// ReadBefore is Read for the events with a Seq from first up to, but not including, before. It picks first so that
	// there are at most span of them, and no later one is left out. A first of 1 or less means that there are no earlier ones.
	ReadBefore(ctx context.Context, id string, before int64, span int) (events []Event, first int64, err error)
}

// Writer is the one hold on a stored session. The hold ends with Close or with
// the process. Its methods are not called concurrently.
type Writer interface {
	// Append stores all of the events or none. The session's Updated becomes the
	// last one's Time, and its Title the last Title among them. After an error the
	// same events are appended again, so one whose Seq is already stored is skipped.
	Append(ctx context.Context, events []Event) error
	// Close gives up the hold. It may be called again; Append fails after it.
	Close() error
}

// Info describes a stored session.
type Info struct {
	ID      string    `json:"id"`
	Cwd     string    `json:"cwd"`
	Title   string    `json:"title"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	// Held reports whether a writer has the session open. Only [Store.Stat] sets it.
	Held bool `json:"-"`
}

// Query selects a page of sessions.
type Query struct {
	// Cwd, if set, keeps only the sessions of that directory.
	Cwd string
	// Cursor is the previous page's Next.
	Cursor string
	// Limit is the size of the page. Zero means [DefaultPageSize].
	Limit int
}

// DefaultPageSize is the size of a page when a [Query] names none.
const DefaultPageSize = 50

// Page is one answer of [Store.List]. Next is empty on the last page.
type Page struct {
	Sessions []Info
	Next     string
}
