package sqlite

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/storetest"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		play(role, os.Args[1], os.Args[2])
		return
	}
	goleak.VerifyTestMain(m)
}

func newStore(t testing.TB, dir string) *Store {
	s := New(dir)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func create(t testing.TB, s *Store, id string, events ...history.Event) history.Writer {
	t.Helper()
	w, err := s.Create(t.Context(), id, "/project")
	require.NoError(t, err)
	require.NoError(t, w.Append(t.Context(), events))
	return w
}

func read(t testing.TB, s *Store, id string) []history.Event {
	t.Helper()
	events, err := s.Read(t.Context(), id)
	require.NoError(t, err)
	return events
}

func said(seq int64, text string) history.Event {
	return history.Event{Seq: seq, Time: time.UnixMicro(seq).UTC(), Message: new(history.UserMessage(text))}
}

// messages returns the events from first to last, each of about 400 bytes and with a text of its own.
func messages(first, last int64) []history.Event {
	var events []history.Event
	for seq := first; seq <= last; seq++ {
		events = append(events, said(seq, fmt.Sprintf("message %d. %s", seq, strings.Repeat("word ", 60))))
	}
	return events
}

func execute(t testing.TB, s *Store, script string) {
	t.Helper()
	require.NoError(t, s.use(t.Context(), createMissing, func(db *database) error { return db.script(script) }))
}

func contents(t testing.TB, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return data
}

func TestConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) history.Store { return newStore(t, t.TempDir()) })
}

func TestOnlyCreateMakesFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	s := newStore(t, dir)
	assert.Empty(t, read(t, s, "a"))
	_, err := s.List(t.Context(), history.Query{})
	require.NoError(t, err)
	_, err = s.Open(t.Context(), "a")
	require.ErrorIs(t, err, history.ErrNotFound)
	require.NoError(t, s.Delete(t.Context(), "a"))
	assert.NoDirExists(t, dir)

	create(t, newStore(t, dir), "a", messages(1, 1)...)
	assert.Len(t, read(t, s, "a"), 1, "a database that appears later is found")
}

func TestFilesAreTheUsersAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := filepath.Join(t.TempDir(), "odd ?name=#%41 é")
	create(t, newStore(t, dir), "a", messages(1, 1)...)
	modes := make(map[string]os.FileMode)
	require.NoError(t, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		if err == nil {
			modes[strings.TrimPrefix(path, dir)] = info.Mode().Perm()
		}
		return err
	}))
	assert.Equal(t, map[string]os.FileMode{
		"": 0o700, "/history.db": 0o600, "/history.db-wal": 0o600, "/history.db-shm": 0o600, "/history.lock": 0o600,
	}, modes)
}

func TestFailedOpenIsTriedAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	require.NoError(t, os.WriteFile(dir, nil, 0o600))
	s := newStore(t, dir)
	_, err := s.Create(t.Context(), "a", "/")
	require.Error(t, err)
	assert.Equal(t, 1, strings.Count(err.Error(), dir), "names the path once: %v", err)

	require.NoError(t, os.Remove(dir))
	create(t, s, "a")
}

func TestCloseEndsOnlyItsOwnHolds(t *testing.T) {
	dir := t.TempDir()
	first, second := newStore(t, dir), newStore(t, dir)
	w := create(t, first, "a")
	create(t, second, "b")
	_, err := second.Open(t.Context(), "a")
	require.ErrorIs(t, err, history.ErrHeld)

	require.NoError(t, first.Close())
	require.ErrorIs(t, w.Append(t.Context(), messages(1, 1)), errClosed)
	_, err = second.Open(t.Context(), "a")
	require.NoError(t, err)
	require.NoError(t, w.Close())
	for _, id := range []string{"a", "b"} {
		_, err = newStore(t, dir).Open(t.Context(), id)
		require.ErrorIs(t, err, history.ErrHeld)
	}
}

func TestCloseMakesNoCheckpoint(t *testing.T) {
	dir := t.TempDir()
	s := newStore(t, dir)
	create(t, s, "a", messages(1, 3)...)
	require.NoError(t, s.Close())
	assert.NotContains(t, string(contents(t, dir, databaseName)), "message 1.")
	assert.Equal(t, messages(1, 3), read(t, newStore(t, dir), "a"))
}

func TestLogStaysBoundedOverManyShortLives(t *testing.T) {
	for _, events := range []int64{0, 10} {
		dir := t.TempDir()
		for i := range createLogLimit / 2 {
			s := newStore(t, dir)
			create(t, s, fmt.Sprint(i), messages(1, events)...)
			require.NoError(t, s.Close())
		}
		assert.Less(t, len(contents(t, dir, databaseName+"-wal")), (createLogLimit+20)*pageBytes)
	}
}

func logPages(t *testing.T, s *Store) (pages int) {
	assert.NoError(t, s.use(t.Context(), reportMissing, func(db *database) (err error) {
		pages, err = db.checkpoint("NOOP")
		return err
	}))
	return pages
}

func TestLogOfABusyStoreStaysBounded(t *testing.T) {
	s := newStore(t, t.TempDir())
	w := create(t, s, "a")
	for seq := range int64(busyLogLimit / 2) {
		require.NoError(t, w.Append(t.Context(), []history.Event{said(seq+1, strings.Repeat("x", int(seq%4)*pageBytes))}))
		require.Less(t, logPages(t, s), busyLogLimit+2*uncountedLimit)
	}
	require.NoError(t, w.Append(t.Context(), messages(busyLogLimit, 15*busyLogLimit)))
	assert.Less(t, logPages(t, s), busyLogLimit, "small records count too")
}

func TestLogIsTrimmedWhenTheStoreRests(t *testing.T) {
	dir := t.TempDir()
	s := newStore(t, dir)
	create(t, s, "a", said(1, "first "+strings.Repeat("x", 2*restLogLimit*pageBytes)))

	require.Eventually(t, func() bool { return logPages(t, s) < restLogLimit }, time.Minute, time.Millisecond)
	assert.True(t, bytes.Contains(contents(t, dir, databaseName), []byte("first xxx")))
}

func TestWaitForAnotherWriterCanBeCancelled(t *testing.T) {
	dir := t.TempDir()
	blocker := newStore(t, dir)
	w := create(t, newStore(t, dir), "a")
	execute(t, blocker, "BEGIN IMMEDIATE")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, w.Append(ctx, messages(1, 1)), context.DeadlineExceeded)

	execute(t, blocker, "ROLLBACK")
	require.NoError(t, w.Append(t.Context(), messages(1, 1)))
}

func TestSeqPastTheLimitIsRefused(t *testing.T) {
	s := newStore(t, t.TempDir())
	w := create(t, s, "a", said(maxSeq, "the last"))
	require.ErrorContains(t, w.Append(t.Context(), []history.Event{said(maxSeq+1, "one more")}), "limit")
	assert.Len(t, read(t, s, "a"), 1)
}
