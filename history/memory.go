package history

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/history/internal/cursor"
)

// MemoryStore is a [Store] whose sessions last as long as it does.
type MemoryStore struct {
	mu       sync.Mutex
	sessions map[string]*memorySession
}

type memorySession struct {
	info   Info
	events []Event
	holder *memoryWriter
}

// NewMemoryStore returns an empty store.
func NewMemoryStore() *MemoryStore {
	return &MemoryStore{sessions: make(map[string]*memorySession)}
}

// Create implements [Store].
func (s *MemoryStore) Create(_ context.Context, id, cwd string) (Writer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[id] != nil {
		return nil, ErrExists
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	s.sessions[id] = &memorySession{info: Info{ID: id, Cwd: cwd, Created: now, Updated: now}}
	return s.hold(id)
}

// Open implements [Store].
func (s *MemoryStore) Open(_ context.Context, id string) (Writer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hold(id)
}

func (s *MemoryStore) hold(id string) (Writer, error) {
	session := s.sessions[id]
	if session == nil {
		return nil, ErrNotFound
	}
	if session.holder != nil {
		return nil, ErrHeld
	}
	session.holder = &memoryWriter{store: s, session: session}
	return session.holder, nil
}

// Stat implements [Store].
func (s *MemoryStore) Stat(_ context.Context, id string) (Info, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	session := s.sessions[id]
	if session == nil {
		return Info{}, ErrNotFound
	}
	info := session.info
	info.Held = session.holder != nil
	return info, nil
}

// Read implements [Store].
func (s *MemoryStore) Read(_ context.Context, id string) ([]Event, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.sessions[id]; session != nil {
		return slices.Clone(session.events), nil
	}
	return nil, nil
}

// List implements [Store].
func (s *MemoryStore) List(_ context.Context, query Query) (Page, error) {
	after, ok := cursor.Parse(query.Cursor)
	if !ok {
		return Page{}, ErrBadCursor
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []Info
	for _, session := range s.sessions {
		info := session.info
		if (query.Cwd == "" || info.Cwd == query.Cwd) && newestFirst(after, position(info)) < 0 {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b Info) int { return newestFirst(position(a), position(b)) })
	limit := cmp.Or(max(query.Limit, 0), DefaultPageSize)
	if len(found) <= limit {
		return Page{Sessions: found}, nil
	}
	return Page{Sessions: found[:limit], Next: position(found[limit-1]).String()}, nil
}

func position(info Info) cursor.Position {
	return cursor.Position{Updated: info.Updated.UnixMicro(), ID: info.ID}
}

func newestFirst(a, b cursor.Position) int {
	return cmp.Or(cmp.Compare(b.Updated, a.Updated), cmp.Compare(b.ID, a.ID))
}

// Delete implements [Store].
func (s *MemoryStore) Delete(_ context.Context, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.sessions[id]; session != nil && session.holder != nil {
		return ErrHeld
	}
	delete(s.sessions, id)
	return nil
}

type memoryWriter struct {
	store   *MemoryStore
	session *memorySession
}

func (w *memoryWriter) Append(_ context.Context, events []Event) error {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	session := w.session
	if session.holder != w {
		return ErrSealed
	}
	for _, e := range events {
		if n := len(session.events); n > 0 && e.Seq <= session.events[n-1].Seq {
			continue
		}
		session.events = append(session.events, e)
		session.info.Updated = e.Time
		session.info.Title = cmp.Or(e.Title, session.info.Title)
	}
	return nil
}

func (w *memoryWriter) Close() error {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	if w.session.holder == w {
		w.session.holder = nil
	}
	return nil
}
