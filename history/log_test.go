package history_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

// fakeWriter records the Seqs of each append that it accepts.
type fakeWriter struct {
	before  func(context.Context) error
	batches [][]int64
	closes  int
}

func (w *fakeWriter) Append(ctx context.Context, events []history.Event) error {
	if w.before != nil {
		if err := w.before(ctx); err != nil {
			return err
		}
	}
	var seqs []int64
	for _, e := range events {
		seqs = append(seqs, e.Seq)
	}
	w.batches = append(w.batches, seqs)
	return nil
}

func (w *fakeWriter) Close() error {
	w.closes++
	return nil
}

func TestLogContinuesItsPast(t *testing.T) {
	w := &fakeWriter{}
	past := append(make([]history.Event, 0, 4), history.Event{Seq: 7, Damaged: true})
	log := history.NewLog(w, past)
	require.NoError(t, log.Append(history.Event{Seq: 99, Title: "a"}, history.Event{Title: "b"}))
	assert.Equal(t, [][]int64{{8, 9}}, w.batches)
	assert.Zero(t, past[:2][1], "the caller's slice is not written to")

	stamp := log.Events()[1].Time
	assert.WithinDuration(t, time.Now(), stamp, time.Hour)
	assert.Equal(t, time.UnixMicro(stamp.UnixMicro()).UTC(), stamp, "stores keep microseconds")
}

func TestStagedEventsShareTheNextWrite(t *testing.T) {
	w := &fakeWriter{}
	log := history.NewLog(w, nil)
	require.NoError(t, log.Stage(prompt("r", "hi")))
	assert.Empty(t, w.batches)
	assert.Equal(t, []string{"user: hi"}, outline(log))
	require.NoError(t, log.Append(answer("r", "hello")))
	require.NoError(t, log.Append())
	assert.Equal(t, [][]int64{{1, 2}}, w.batches)
}

func TestRefusedEventsGoOutAgain(t *testing.T) {
	full := errors.New("disk full")
	w := &fakeWriter{before: func(context.Context) error { return full }}
	log := history.NewLog(w, nil)
	require.ErrorIs(t, log.Append(prompt("r", "hi")), full)
	w.before = nil
	require.NoError(t, log.Append(answer("r", "hello")))
	assert.Equal(t, [][]int64{{1, 2}}, w.batches)
}

func TestSealStoresWhatIsStagedAndEndsTheLog(t *testing.T) {
	w := &fakeWriter{}
	for _, log := range []*history.Log{history.NewLog(w, nil), history.NewLog(nil, nil)} {
		require.NoError(t, log.Stage(prompt("r", "hi")))
		require.NoError(t, log.Seal())
		require.NoError(t, log.Seal())
		require.ErrorIs(t, log.Append(answer("r", "late")), history.ErrSealed)
		assert.Len(t, log.Events(), 1)
	}
	assert.Equal(t, &fakeWriter{batches: [][]int64{{1}}, closes: 1}, w)
}

func TestSealGivesUpOnAStuckStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &fakeWriter{before: func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		log := history.NewLog(w, nil)
		require.NoError(t, log.Stage(prompt("r", "hi")))
		start := time.Now()
		require.ErrorIs(t, log.Seal(), context.Canceled)
		assert.Less(t, time.Since(start), 2*time.Second)
		assert.Equal(t, 1, w.closes)
	})
}

func TestAppendsThatRaceASealAreStoredOrRefused(t *testing.T) {
	store := history.NewMemoryStore()
	w, err := store.Create(t.Context(), "a", "/")
	require.NoError(t, err)
	log := history.NewLog(w, nil)
	accepted := make(chan struct{}, 8*50)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 50 {
				if err := log.Append(prompt("r", "hi")); err != nil {
					assert.ErrorIs(t, err, history.ErrSealed)
					return
				}
				accepted <- struct{}{}
				assert.NotEmpty(t, log.Messages())
			}
		})
	}
	<-accepted
	require.NoError(t, log.Seal())
	group.Wait()

	stored, err := store.Read(t.Context(), "a")
	require.NoError(t, err)
	assert.Len(t, stored, 1+len(accepted))
	assert.Equal(t, log.Events(), stored)
}
