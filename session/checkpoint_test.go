package session_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// freezingStore is a [history.RangeStore] that never answers the first write of a checkpoint.
type freezingStore struct{ history.Store }

func (s freezingStore) Create(ctx context.Context, id, cwd string) (history.Writer, error) {
	writer, err := s.Store.Create(ctx, id, cwd)
	return &freezingWriter{Writer: writer}, err
}

func (s freezingStore) ReadBefore(ctx context.Context, id string, before int64, span int) ([]history.Event, int64, error) {
	events, err := s.Read(ctx, id)
	first := before - int64(span)
	return slices.DeleteFunc(events, func(e history.Event) bool { return e.Seq < first || e.Seq >= before }), first, err
}

type freezingWriter struct {
	history.Writer
	froze bool
}

func (w *freezingWriter) Append(ctx context.Context, events []history.Event) error {
	if w.froze || !slices.ContainsFunc(events, isCheckpoint) {
		return w.Writer.Append(ctx, events)
	}
	w.froze = true
	<-ctx.Done()
	return ctx.Err()
}

func isCheckpoint(e history.Event) bool { return e.Checkpoint != nil }

func TestACheckpointOnAFrozenStoreHoldsUpACancellationForOneSecondAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := freezingStore{history.NewMemoryStore()}
		model := acptest.NewModel(acptest.Say("first-answer"))
		s := newSession(t, newRegistry(t, &turn.Agent{Model: model}, session.Options{Store: store}))

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		_, err := s.Prompt(ctx, strings.Repeat("long ", 250_000))
		require.ErrorIs(t, err, turn.ErrCancelled)
		assert.Equal(t, time.Minute+time.Second, time.Since(start))

		say(t, s, "next")
		assert.Equal(t, "first-answer", model.Requests()[1].Messages[1].Text())
		assert.True(t, slices.ContainsFunc(stored(t, store, s.ID()), isCheckpoint))
	})
}
