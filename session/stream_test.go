package session_test

import (
	"context"
	"strings"
	"sync/atomic"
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

// after is a job that reports "job-result" after a while, and sets done if it got that far.
func after(d time.Duration, done *atomic.Bool) turn.Tool {
	return spawning(func(ctx context.Context) string {
		select {
		case <-time.After(d):
			done.Store(true)
			return "job-result"
		case <-ctx.Done():
			return ""
		}
	})
}

func TestSessionKeepsOneStreamAcrossTurns(t *testing.T) {
	s := newSession(t, newRegistry(t, &turn.Agent{Model: acptest.NewModel()}, session.Options{}))
	stream := s.Stream()
	say(t, s, "one")
	say(t, s, "two")

	assert.Same(t, stream, s.Stream())
	assert.Len(t, history.Transcript(stream.Events()), 4)
}

func TestJobOutlivesItsTurnAndACancelAndItsResultWaitsForTheNextPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done atomic.Bool
		model := acptest.NewModel(acptest.Call("spawn", "{}"))
		editor, s := open(t, newServer(model, after(time.Second, &done)))
		s.Prompt("go")
		require.False(t, done.Load())
		s.Prompt("/jobs")
		assert.Contains(t, s.Text(), "job-1, running for 0s: `the job`")
		s.Cancel()
		synctest.Wait()
		lines := len(editor.Wire())

		time.Sleep(2 * time.Second)

		require.True(t, done.Load())
		assert.Len(t, editor.Wire(), lines, "version 1 is silent between turns")
		require.Len(t, model.Requests(), 2)
		s.Prompt("next")
		assert.Regexp(t, `job-1 has ended.*job-result.*"next"`, request(t, model, -1))
		assert.Contains(t, s.Text(), "> job-1 has ended: `the job`")
	})
}

func TestClosingASessionStopsItsJobBeforeItsEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done atomic.Bool
		_, s := open(t, newServer(acptest.NewModel(acptest.Call("spawn", "{}")), after(50*time.Millisecond, &done)))
		s.Prompt("go")
		s.Close()
		time.Sleep(200 * time.Millisecond)
		assert.False(t, done.Load())
	})
}

func TestResultThatArrivesDuringTheLastAnswerCostsOneMoreCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		model := acptest.NewModel(acptest.Call("spawn", "{}"), acptest.Stall(release), acptest.Say("noted"))
		_, s := open(t, newServer(model, after(time.Second, new(atomic.Bool))))
		running := s.Start("go")
		time.Sleep(2 * time.Second)
		close(release)

		running.Wait()
		assert.Contains(t, request(t, model, 2), "job-result")
		assert.Equal(t, "> job-1 has ended: `the job`\n\nok\n\nnoted", s.Text())
	})
}

func TestPanicInAJobIsItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := acptest.NewModel(acptest.Call("spawn", "{}"))
		_, s := open(t, newServer(model, spawning(func(context.Context) string { panic("boom") })))
		s.Prompt("go")
		synctest.Wait()
		s.Prompt("next")
		assert.Contains(t, request(t, model, -1), "panic: boom")
	})
}

func TestInboxAndTasksAreBounded(t *testing.T) {
	limits := session.Limits{Inbox: 1, Tasks: 1}
	stream := newSession(t, newRegistry(t, &turn.Agent{Model: acptest.NewModel()}, session.Options{Limits: limits})).Stream()
	require.NoError(t, stream.Post(history.UserMessage("one")))
	assert.EqualError(t, stream.Post(history.UserMessage("two")), "the limit of 1 messages in the inbox is reached")

	wait := func(ctx context.Context) string { <-ctx.Done(); return "" }
	for range 40 {
		id, err := stream.Start(turn.Task{}, wait)
		require.NoError(t, err)
		_, err = stream.Start(turn.Task{}, wait)
		require.ErrorContains(t, err, "background tasks per session")
		require.NoError(t, stream.Stop(t.Context(), id))
	}
	assert.Len(t, stream.Tasks(), 32)
}

func TestSteeringReachesARunningTurnAndIsHandedBackOtherwise(t *testing.T) {
	const params = `{"prompt":[{"type":"text","text":"use tabs"}]}`
	release := make(chan struct{})
	model := acptest.NewModel(acptest.Stall(release))
	_, s := open(t, newServer(model))
	running := s.Start("go")
	model.AwaitStalled(t, 1)

	assert.JSONEq(t, `{"outcome":"injected"}`, s.Call("_session/steering", params))
	close(release)
	running.Wait()
	assert.Contains(t, request(t, model, 1), "use tabs")

	assert.Contains(t, s.Call("_session/steering", params), "promptRequired")
	s.Prompt("next")
	assert.Equal(t, 1, strings.Count(request(t, model, -1), "use tabs"))
}
