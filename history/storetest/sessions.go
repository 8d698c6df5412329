package storetest

import (
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

func (s suite) newSessionIsStoredAtOnce() {
	s.create("a", "/project")
	info := s.stat("a")
	assert.WithinDuration(s, time.Now(), info.Created, time.Hour)
	assert.Equal(s, history.Info{ID: "a", Cwd: "/project", Created: info.Created, Updated: info.Created, Held: true}, info)
	assert.Empty(s, s.read("a"))

	info.Held = false
	assert.Equal(s, history.Page{Sessions: []history.Info{info}}, s.list(history.Query{}))
}

func (s suite) unknownSession() {
	check := func() {
		_, err := s.store.Open(s.Context(), "unknown")
		require.ErrorIs(s, err, history.ErrNotFound)
		_, err = s.store.Stat(s.Context(), "unknown")
		require.ErrorIs(s, err, history.ErrNotFound)
		assert.Empty(s, s.read("unknown"))
		require.NoError(s, s.store.Delete(s.Context(), "unknown"))
	}
	check()
	assert.Empty(s, s.list(history.Query{}).Sessions)
	s.save("other", "/", said(1))
	check()
	s.create("unknown", "/")
}

func (s suite) createKeepsAnExistingSession() {
	w := s.create("a", "/first")
	s.append(w, said(1))
	_, err := s.store.Create(s.Context(), "a", "/second")
	require.ErrorIs(s, err, history.ErrExists)
	assert.True(s, s.stat("a").Held)

	require.NoError(s, w.Close())
	_, err = s.store.Create(s.Context(), "a", "/second")
	require.ErrorIs(s, err, history.ErrExists)
	s.open("a")
	assert.Equal(s, "/first", s.stat("a").Cwd)
	assert.Equal(s, []history.Event{said(1)}, s.read("a"))
}

func (s suite) namesAreExact() {
	names := []string{"a", "A", "a ", "a\x00b", "a\x00c", "%", "_", "'; --", "../a", "1", "01", "é", "\xff", strings.Repeat("n", 500)}
	for i, name := range names {
		s.append(s.create(name, name), said(int64(i+1)))
	}
	for i, name := range names {
		assert.Equal(s, []history.Event{said(int64(i + 1))}, s.read(name))
		assert.Equal(s, name, s.stat(name).Cwd)
		assert.Equal(s, []string{name}, ids(s.list(history.Query{Cwd: name})))
	}
}

func (s suite) oneWriterAtATime() {
	w := s.create("a", "/")
	for seq := range int64(3) {
		_, err := s.store.Open(s.Context(), "a")
		require.ErrorIs(s, err, history.ErrHeld)
		require.ErrorIs(s, s.store.Delete(s.Context(), "a"), history.ErrHeld)
		assert.True(s, s.stat("a").Held)
		s.append(w, said(seq+1))

		require.NoError(s, w.Close())
		assert.False(s, s.stat("a").Held)
		w = s.open("a")
	}
	assert.Equal(s, []history.Event{said(1), said(2), said(3)}, s.read("a"))
}

func (s suite) closedWriterHasNoPower() {
	old := s.create("a", "/")
	require.NoError(s, old.Close())
	require.Error(s, old.Append(s.Context(), []history.Event{said(1)}))

	current := s.open("a")
	require.NoError(s, old.Close())
	require.Error(s, old.Append(s.Context(), []history.Event{said(1)}))
	assert.True(s, s.stat("a").Held, "a second Close must not end another's hold")
	s.append(current, said(2))
	assert.Equal(s, []history.Event{said(2)}, s.read("a"))
}

func (s suite) deleteErasesOneSession() {
	s.save("kept", "/", said(1))
	s.save("gone", "/", said(1), history.Event{Seq: 2, Time: at(2), Title: "old"})
	require.NoError(s, s.store.Delete(s.Context(), "gone"))
	require.NoError(s, s.store.Delete(s.Context(), "gone"))

	_, err := s.store.Open(s.Context(), "gone")
	require.ErrorIs(s, err, history.ErrNotFound)
	assert.Empty(s, s.read("gone"))
	assert.Equal(s, []string{"kept"}, ids(s.list(history.Query{})))
	assert.Equal(s, []history.Event{said(1)}, s.read("kept"))

	w := s.create("gone", "/")
	assert.Empty(s, s.read("gone"))
	assert.Empty(s, s.stat("gone").Title)
	s.append(w, said(1))
	assert.Equal(s, []history.Event{said(1)}, s.read("gone"))
}
