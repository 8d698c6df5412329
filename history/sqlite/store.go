// Package sqlite keeps history in one SQLite database, which many processes may share.
//
// Whatever was appended survives the death of the process. A power cut can cost
// the latest appends, since only checkpoints wait for the disk.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/internal/cursor"
	"github.com/acpagent/acp-agent/history/internal/record"
)

const (
	databaseName = "history.db"
	lockName     = "history.lock"
)

var (
	errClosed     = errors.New("the store is closed")
	errNoDatabase = fmt.Errorf("%w", history.ErrNotFound)
)

// Store is a [history.Store] in a directory of a local disk.
type Store struct {
	dir string

	lock   chan struct{} // guards what follows; a channel, so that a caller can stop waiting for it
	db     *database     // nil until first use
	closed bool
	// resting is nil until the first write.
	resting *time.Timer
}

// New returns the store in dir. It touches nothing until it is used, and
// creates the directory and its files only for the first session.
func New(dir string) *Store {
	return &Store{dir: dir, lock: make(chan struct{}, 1)}
}

// Exists reports whether a store has ever been written in dir. It opens nothing.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, databaseName))
	return err == nil
}

// Close gives up every hold and closes the database. Later calls fail.
func (s *Store) Close() error {
	s.lock <- struct{}{}
	defer func() { <-s.lock }()
	db := s.db
	s.db = nil
	s.closed = true
	if s.resting != nil {
		s.resting.Stop()
	}
	if db == nil {
		return nil
	}
	return s.explain(db.close())
}

// use runs f with the database to itself. If there is none, missing says what to do.
func (s *Store) use(ctx context.Context, missing ifMissing, f func(*database) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.lock <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-s.lock }()
	if s.closed {
		return errClosed
	}
	if s.db == nil {
		db, err := openDatabase(ctx, s.dir, missing)
		if err != nil {
			return s.explain(err)
		}
		s.db = db
	}
	return s.explain(retryWhileBusy(ctx, func() error { return f(s.db) }))
}

// explain says which file an error is about, and what can be done.
func (s *Store) explain(err error) error {
	path := filepath.Join(s.dir, databaseName)
	switch {
	case err == nil, errors.Is(err, history.ErrNotFound), errors.Is(err, history.ErrExists), errors.Is(err, history.ErrHeld):
		return err
	case isFull(err):
		return fmt.Errorf("the disk that holds %s is full; free some space and try again: %w", path, err)
	case isDamage(err):
		return fmt.Errorf("%s is damaged; export the sessions you need, then move its directory aside: %w", path, err)
	case isBusy(err):
		return fmt.Errorf("another process kept %s locked for %s: %w", path, busyLimit, err)
	}
	if _, namesItsFile := errors.AsType[*fs.PathError](err); namesItsFile {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

// Create implements [history.Store].
func (s *Store) Create(ctx context.Context, id, cwd string) (history.Writer, error) {
	w := &writer{store: s, id: id}
	err := s.use(ctx, createMissing, func(db *database) error {
		defer s.trimAtRest()
		err := w.hold(db, func() (err error) {
			w.key, err = db.insertSession(id, cwd, time.Now())
			return err
		})
		if errors.Is(err, history.ErrHeld) {
			return history.ErrExists
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Open implements [history.Store].
func (s *Store) Open(ctx context.Context, id string) (history.Writer, error) {
	w := &writer{store: s, id: id}
	err := s.use(ctx, reportMissing, func(db *database) error {
		// Locking an unknown id would make its creation fail.
		if _, err := db.sessionKey(id); err != nil {
			return err
		}
		return w.hold(db, func() (err error) {
			w.key, w.last, err = db.extent(id)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Stat implements [history.Store].
func (s *Store) Stat(ctx context.Context, id string) (history.Info, error) {
	var info history.Info
	err := s.use(ctx, reportMissing, func(db *database) (err error) {
		if info, err = db.info(id); err == nil {
			info.Held, err = db.locks.isHeld(id)
		}
		return err
	})
	return info, err
}

// Read implements [history.Store].
func (s *Store) Read(ctx context.Context, id string) ([]history.Event, error) {
	events, _, err := s.readSpan(ctx, id, maxSeq+1, maxSeq)
	return events, err
}

// ReadBefore implements [history.RangeStore].
func (s *Store) ReadBefore(ctx context.Context, id string, before int64, span int) ([]history.Event, int64, error) {
	return s.readSpan(ctx, id, before, int64(span))
}

func (s *Store) readSpan(ctx context.Context, id string, before, span int64) (events []history.Event, first int64, err error) {
	err = s.use(ctx, reportMissing, func(db *database) (err error) {
		events, first, err = db.readEvents(ctx, id, before, span)
		return err
	})
	return events, first, unlessNotFound(err)
}

// List implements [history.Store].
func (s *Store) List(ctx context.Context, query history.Query) (history.Page, error) {
	after, ok := cursor.Parse(query.Cursor)
	if !ok {
		return history.Page{}, history.ErrBadCursor
	}
	var found []history.Info
	err := s.use(ctx, reportMissing, func(db *database) (err error) {
		found, err = db.list(query.Cwd, after, record.Rows(query))
		return err
	})
	return record.Page(query, found), unlessNotFound(err)
}

// Delete implements [history.Store]. It overwrites the session's bytes in the
// database and empties the write-ahead log, which takes a pass over the whole file.
// If it is interrupted, any later Delete finishes the work.
func (s *Store) Delete(ctx context.Context, id string) error {
	_, held, err := s.DeleteMany(ctx, []string{id})
	if len(held) > 0 {
		return history.ErrHeld
	}
	return err
}

// DeleteMany is [Store.Delete] for several sessions, with one pass over the file for them all.
// It returns those that are gone, unknown ones included, and those that were kept because
// they are held. It stops at any other failure; the lists are valid beside the error.
func (s *Store) DeleteMany(ctx context.Context, ids []string) (deleted, held []string, err error) {
	for i := 0; i < len(ids) && err == nil; i++ {
		failure := s.use(ctx, reportMissing, func(db *database) error { return db.deleteSession(ids[i]) })
		switch {
		case errors.Is(failure, errNoDatabase):
			return slices.Clone(ids), nil, nil
		case errors.Is(failure, history.ErrHeld):
			held = append(held, ids[i])
		case unlessNotFound(failure) == nil:
			deleted = append(deleted, ids[i])
		default:
			err = failure
		}
	}
	if len(deleted) > 0 {
		if failure := s.erase(ctx); failure != nil {
			err = errors.Join(err, fmt.Errorf("the session is deleted, but its bytes may remain until a delete succeeds: %w", failure))
		}
	}
	return deleted, held, err
}

func unlessNotFound(err error) error {
	if errors.Is(err, history.ErrNotFound) {
		return nil
	}
	return err
}
