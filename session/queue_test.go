package session_test

import (
	"fmt"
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

func stalling() *acptest.Model {
	model := acptest.NewModel()
	model.SetDefault(acptest.Stall(nil))
	return model
}

func TestPromptsOfOneSessionRunInOrder(t *testing.T) {
	model := acptest.NewModel()
	_, s := open(t, newServer(model))
	var turns []*acptest.Turn
	for n := range 5 {
		turns = append(turns, s.Start(fmt.Sprint("question-", n)))
	}
	for n, running := range turns {
		require.Equal(t, "end_turn", running.Wait())
		assert.Contains(t, request(t, model, n), fmt.Sprint("question-", n))
		assert.NotContains(t, request(t, model, n), fmt.Sprint("question-", n+1))
	}
}

func TestCancelTakesTheQueueAndSparesOtherSessionsAndLaterPrompts(t *testing.T) {
	model := acptest.NewModel(acptest.Stall(nil), acptest.Stall(nil))
	editor, s := open(t, newServer(model))
	other, running := editor.NewSession(t.TempDir()).Start("other"), s.Start("slow")
	model.AwaitStalled(t, 2)
	queued := s.Start("queued")
	s.Cancel()
	later := s.Start("later")

	assert.Equal(t, []string{"cancelled", "cancelled", "end_turn"}, []string{running.Wait(), queued.Wait(), later.Wait()})
	assert.False(t, other.Ended())
	assert.NotContains(t, request(t, model, -1), "queued")
}

func TestCancelRightBehindItsPromptIsNeverLost(t *testing.T) {
	_, s := open(t, newServer(stalling()))
	for range 200 {
		running := s.Start("slow")
		s.Cancel()
		require.Equal(t, "cancelled", running.Wait())
	}
}

func TestCancelRequestTakesOnlyItsOwnPrompt(t *testing.T) {
	model := acptest.NewModel(acptest.Stall(nil))
	_, s := open(t, newServer(model))
	running, second, third := s.Start("one"), s.Start("two"), s.Start("three")
	model.AwaitStalled(t, 1)

	second.Request.Cancel()
	assert.Equal(t, "cancelled", second.Wait())
	assert.False(t, running.Ended())
	running.Request.Cancel()
	assert.Equal(t, []string{"cancelled", "end_turn"}, []string{running.Wait(), third.Wait()})
}

func TestCloseAnswersTheRunningPromptFirst(t *testing.T) {
	model := stalling()
	_, s := open(t, newServer(model))
	running := s.Start("slow")
	model.AwaitStalled(t, 1)
	s.Close()

	require.True(t, running.Ended())
	assert.Equal(t, "cancelled", running.Wait())
	assert.Equal(t, -32002, s.Start("hi").Failure().Code)
	s.Close()
}

func TestPromptLimitsAreQuickErrorsThatNameTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := stalling()
		server := newServer(model)
		server.Limits = session.Limits{WaitingPrompts: 1, RunningPrompts: 1, AdmittedPrompts: 3}
		editor, first := open(t, server)
		second := editor.NewSession(t.TempDir())

		first.Start("running")
		first.Start("waiting")
		failure := first.Start("one too many").Failure()
		assert.Equal(t, &acptest.Error{Code: -32600, Message: "the limit of 1 prompts waiting per session is reached"}, failure)

		synctest.Wait()
		second.Start("waits for a slot")
		assert.Contains(t, second.Start("one too many").Failure().Message, "3 prompts per connection")
		synctest.Wait()
		assert.Len(t, model.Requests(), 1)

		first.Cancel()
		synctest.Wait()
		assert.Contains(t, request(t, model, 1), "waits for a slot")
	})
}

func TestSessionLimitReleasesOnlyAnIdleRetainedSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := acptest.NewModel(acptest.Stall(nil))
		options := session.Options{Store: history.NewMemoryStore(), RetainHistory: true, Limits: session.Limits{Sessions: 3}}
		registry := newRegistry(t, &turn.Agent{Model: model}, options)
		busy := newSession(t, registry)
		require.NoError(t, busy.Submit(t.Context(), session.Prompt{Message: history.UserMessage("slow")}))
		time.Sleep(time.Second)
		used, idle := newSession(t, registry), newSession(t, registry)
		time.Sleep(time.Second)
		say(t, used, "hi")

		newest := newSession(t, registry)

		assert.ElementsMatch(t, []*session.Session{busy, used, newest}, registry.Sessions())
		_, err := registry.Load(t.Context(), idle.Workspace(), nil)
		assert.NoError(t, err)
	})
}

func TestSessionLimitRefusesWhenHistoryWouldBeLost(t *testing.T) {
	registry := newRegistry(t, &turn.Agent{Model: acptest.NewModel()}, session.Options{Limits: session.Limits{Sessions: 1}})
	_, err := registry.New(t.Context(), newSession(t, registry).Workspace(), nil)
	assert.EqualError(t, err, "the limit of 1 sessions per connection is reached")
}

func TestOnlyAKnownNameAfterTheSlashIsACommand(t *testing.T) {
	model := acptest.NewModel()
	s := newSession(t, newRegistry(t, &turn.Agent{Model: model}, session.Options{}))

	help := say(t, s, " /help\n").Answer
	assert.Contains(t, help, "`/undo`")
	assert.NotContains(t, help, "/refine", "this agent can't learn")
	assert.Empty(t, model.Requests())
	for _, prompt := range []string{"/usr/bin/env is missing", "/helpful", "/", "try /help"} {
		assert.Equal(t, "ok", say(t, s, prompt).Answer)
	}
	assert.NotContains(t, request(t, model, -1), "/undo")
	assert.Equal(t, "/usr/bin/env is missing", s.Info().Title)
}

func TestNegativeLimitsTakeTheirDefaults(t *testing.T) {
	agent := &turn.Agent{Model: acptest.NewModel(), Limits: turn.Limits{CallsPerTurn: -1, ResultBytes: -1}}
	s := newSession(t, newRegistry(t, agent, session.Options{Limits: session.Limits{Sessions: -1, RunningPrompts: -1}}))
	assert.Equal(t, "ok", say(t, s, "hi").Answer)
}

func TestHiddenTextIsNeverACommand(t *testing.T) {
	model := acptest.NewModel()
	s := newSession(t, newRegistry(t, &turn.Agent{Model: model}, session.Options{}))
	message := history.Message{Blocks: []history.Block{{Kind: history.BlockText, Text: "/undo", Hidden: true}}}
	require.NoError(t, s.Submit(t.Context(), session.Prompt{Message: message}))
	model.AwaitRequests(t, 1)
}
