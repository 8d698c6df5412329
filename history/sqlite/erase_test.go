package sqlite

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

func onDisk(t *testing.T, dir, text string) bool {
	t.Helper()
	return bytes.Contains(contents(t, dir, databaseName), []byte(text)) ||
		bytes.Contains(contents(t, dir, databaseName+"-wal"), []byte(text))
}

func requireSound(t *testing.T, s *Store) {
	t.Helper()
	var verdict string
	require.NoError(t, s.use(t.Context(), reportMissing, func(db *database) error {
		return db.each(func(row *sql.Rows) error { return row.Scan(&verdict) }, "PRAGMA integrity_check")
	}))
	require.Equal(t, "ok", verdict)
}

func TestDeleteErasesBytesThatAnotherProcessHasOpen(t *testing.T) {
	dir := t.TempDir()
	launch(t, dir, "other", 1).begin().await(t, 1)
	s := newStore(t, dir)
	w := create(t, s, "secret id", history.Event{Seq: 1, Title: "secret title"}, said(2, strings.Repeat("secret text ", 2000)))
	require.NoError(t, w.Close())
	require.True(t, onDisk(t, dir, "secret"))

	require.NoError(t, s.Delete(t.Context(), "secret id"))
	assert.False(t, onDisk(t, dir, "secret"))
	assert.Equal(t, messages(1, batchSize), read(t, s, "other"))
}

func TestDeleteGetsThroughAmongBusyWriters(t *testing.T) {
	const batches = 150
	dir := t.TempDir()
	s := newStore(t, dir)
	require.NoError(t, create(t, s, "a", said(1, "secret")).Close())
	writers := []*process{launch(t, dir, "0", batches).begin(), launch(t, dir, "1", batches).begin()}
	writers[0].await(t, 1)
	require.NoError(t, s.Delete(t.Context(), "a"))
	for i, p := range writers {
		p.await(t, batches)
		assert.Equal(t, messages(1, batches*batchSize), read(t, s, fmt.Sprint(i)))
	}
	requireSound(t, s)
	assert.False(t, onDisk(t, dir, "secret"))
}

// Sessions that grow side by side make SQLite move rows between pages, which leaves copies behind.
func TestDeleteErasesCopiesOfMovedRows(t *testing.T) {
	const sessions = 24
	dir := t.TempDir()
	s := newStore(t, dir)
	mark := func(i int) string { return fmt.Sprintf("<%d>", 7000+i) }
	var writers []history.Writer
	for i := range sessions {
		writers = append(writers, create(t, s, mark(i)))
	}
	random := rand.New(rand.NewPCG(3, 4))
	want := make([][]history.Event, sessions)
	for seq := range int64(600) {
		i := random.IntN(sessions)
		e := said(seq+1, strings.Repeat(mark(i), 1+random.IntN(150)))
		e.Title = strings.Repeat(mark(i), 1+random.IntN(100))
		want[i] = append(want[i], e)
		require.NoError(t, writers[i].Append(t.Context(), []history.Event{e}))
	}
	for _, i := range random.Perm(sessions) {
		require.Equal(t, want[i], read(t, s, mark(i)))
		require.NoError(t, writers[i].Close())
		require.NoError(t, s.Delete(t.Context(), mark(i)))
		require.False(t, onDisk(t, dir, mark(i)), "session %d", i)
	}
	requireSound(t, s)
}

func TestInterruptedDeleteIsFinishedByTheNext(t *testing.T) {
	dir := t.TempDir()
	s, reader, observer := newStore(t, dir), newStore(t, dir), newStore(t, dir)
	require.NoError(t, create(t, s, "a", said(1, "secret")).Close())
	execute(t, reader, "BEGIN; SELECT count(*) FROM events")
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() { failed <- s.Delete(ctx, "a") }()
	require.Eventually(t, func() bool {
		_, err := observer.Stat(t.Context(), "a")
		return errors.Is(err, history.ErrNotFound)
	}, busyLimit, time.Millisecond)
	cancel()
	require.ErrorContains(t, <-failed, "its bytes may remain")
	require.True(t, onDisk(t, dir, "secret"))

	execute(t, reader, "ROLLBACK")
	require.NoError(t, s.Delete(t.Context(), "a"))
	assert.False(t, onDisk(t, dir, "secret"))
}

func FuzzStaleBytes(f *testing.F) {
	f.Add([]byte{13, 0, 0, 0, 1, 0, 14, 0, 0, 14, 'o', 'l', 'd', '!', 1, 1})
	f.Add([]byte{2, 0, 0, 255, 255, 0, 12, 0, 0, 0, 0, 9})
	f.Fuzz(func(t *testing.T, page []byte) {
		header := bytes.Clone(page[:min(len(page), 8)])
		clear(staleBytes(page))
		assert.True(t, bytes.HasPrefix(page, header))
	})
}

func TestDeleteManyErasesAllButTheHeld(t *testing.T) {
	dir := t.TempDir()
	s := newStore(t, dir)
	deleted, _, err := s.DeleteMany(t.Context(), []string{"a", "b"})
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b"}, deleted, "there is no database yet")
	require.NoError(t, create(t, s, "a", said(1, "secret one")).Close())
	require.NoError(t, create(t, s, "b", said(1, "secret two")).Close())
	create(t, s, "open", said(1, "kept"))

	deleted, held, err := s.DeleteMany(t.Context(), []string{"a", "open", "unknown", "b"})

	require.NoError(t, err)
	assert.Equal(t, []string{"a", "unknown", "b"}, deleted)
	assert.Equal(t, []string{"open"}, held)
	assert.False(t, onDisk(t, dir, "secret"))
	assert.Len(t, read(t, s, "open"), 1)
	requireSound(t, s)
}
