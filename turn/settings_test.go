package turn_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// slowWriter takes a minute for each append.
type slowWriter struct{ stored []history.Event }

func (w *slowWriter) Append(_ context.Context, events []history.Event) error {
	time.Sleep(time.Minute)
	w.stored = append(w.stored, events...)
	return nil
}

func (*slowWriter) Close() error { return nil }

func TestAChoiceTakesEffectWithoutWaitingForAStoreThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		writer := &slowWriter{}
		log := history.NewLog(writer, nil)
		ctx, cancel := context.WithCancel(t.Context())
		engine, err := turn.NewEngine(ctx, turn.EngineOptions{
			Agent: &turn.Agent{Model: acptest.NewModel()}, Workspace: turn.Workspace{Cwd: t.TempDir()}, Log: log,
			User: struct{ turn.User }{}, Background: struct{ turn.Background }{}, // neither is called
		})
		require.NoError(t, err)
		defer engine.Close()
		defer cancel()
		start := time.Now()

		require.NoError(t, engine.Pick(turn.Settings{Mode: turn.ModePlan}))

		assert.Equal(t, time.Second, time.Since(start))
		assert.Equal(t, turn.ModePlan, engine.Settings().Mode)
		time.Sleep(time.Minute)
		require.NoError(t, log.Seal())
		assert.Equal(t, log.Recent(), writer.stored)
	})
}
