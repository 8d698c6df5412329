package acp_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

func openHandler(t *testing.T, options acptest.Options, prompt func(context.Context, *acp.Turn) error) (*acptest.Editor, *acptest.Session) {
	editor := acptest.Connect(t, served{acp.PromptHandler{Name: "plain", Prompt: prompt}}, &options)
	return editor, editor.NewSession(t.TempDir())
}

func TestAnAgentWithoutAModelStreamsAndAsks(t *testing.T) {
	inBothVersions(t, func(t *testing.T, version int) {
		long := strings.Repeat("é", 70_000)
		options := acptest.Options{Version: version, Permission: acptest.AllowOnce, Elicit: pickBlue}
		editor, s := openHandler(t, options, func(ctx context.Context, turn *acp.Turn) error {
			turn.Think(turn.Message.Text())
			turn.SetPlan(history.Plan{Steps: []history.PlanStep{{Text: "Paint", Status: history.StepPending}}})
			colour, err := turn.Ask(ctx, "Which colour?", "red", "blue")
			call := history.Card{CallID: "paint", Title: "Paint it " + colour}
			allowed, err2 := turn.Permit(ctx, call)
			if allowed {
				call.Status = history.CallCompleted
				turn.ShowCall(call)
				turn.Say(long)
			}
			return errors.Join(err, err2)
		})

		require.Equal(t, "end_turn", s.Prompt("Paint"))
		assert.Contains(t, editor.Initialize(), `"protocolVersion":1`)
		assert.Equal(t, "Paint", s.Thoughts())
		assert.Equal(t, []acptest.ToolCall{{ID: "paint", Title: "Paint it blue", Status: "completed", Input: "{}"}}, s.ToolCalls())
		assert.Len(t, s.Updates("plan"), 1)
		assert.True(t, s.Text() == long)
		assert.Greater(t, len(s.Updates("agent_message_chunk")), 4, "it is split")
	})
}

func TestAnAgentWithoutAModelUsesOnlyWhatTheClientOffers(t *testing.T) {
	shout := func(ctx context.Context, turn *acp.Turn) error {
		text, err := turn.ReadFile(ctx, turn.Message.Text())
		if err != nil {
			return err
		}
		return turn.WriteFile(ctx, turn.Message.Text(), strings.ToUpper(text))
	}
	path := t.TempDir() + "/a"
	editor, s := openHandler(t, acptest.Options{Buffers: map[string]string{path: "unsaved"}}, shout)
	s.Prompt(path)
	assert.Equal(t, "UNSAVED", editor.Buffers()[path])

	editor, s = openHandler(t, acptest.Options{}, func(ctx context.Context, reply *acp.Turn) error {
		assert.ErrorIs(t, shout(ctx, reply), errors.ErrUnsupported)
		assert.ErrorIs(t, reply.WriteFile(ctx, path, ""), errors.ErrUnsupported)
		_, err := reply.Ask(ctx, "Why?")
		assert.ErrorIs(t, err, turn.ErrNoForms)
		return nil
	})
	s.Prompt(path)
	assert.Equal(t, []string{"response"}, outline(editor, 4))
}

func TestEveryWayOfCancellingReachesAnAgentWithoutAModel(t *testing.T) {
	for name, cancel := range map[string]func(*acptest.Editor, *acptest.Session, *acptest.Turn){
		"session/cancel":   func(_ *acptest.Editor, s *acptest.Session, _ *acptest.Turn) { s.Cancel() },
		"$/cancel_request": func(_ *acptest.Editor, _ *acptest.Session, running *acptest.Turn) { running.Request.Cancel() },
		"the end of input": func(e *acptest.Editor, _ *acptest.Session, _ *acptest.Turn) { _ = e.HangUp() },
		"session/close": func(_ *acptest.Editor, s *acptest.Session, running *acptest.Turn) {
			s.Close()
			assert.True(t, running.Ended(), "the turn ends first")
			assert.Equal(t, -32002, s.Start("more").Failure().Code)
		},
	} {
		t.Run(name, func(t *testing.T) {
			editor, s := openHandler(t, acptest.Options{}, func(ctx context.Context, turn *acp.Turn) error {
				_, _ = turn.Permit(context.Background(), history.Card{CallID: "a", Title: "Wait"})
				<-ctx.Done()
				turn.Say("too late")
				return errors.New("interrupted")
			})
			running := s.Start("go")
			s.AwaitQuestion()
			assert.Contains(t, s.Start("second").Failure().Message, "busy")
			cancel(editor, s, running)

			assert.Equal(t, "cancelled", running.Wait())
			assert.Empty(t, s.Text())
		})
	}
}

func TestAQuestionOfAnAgentWithoutAModelCanTimeOutAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := openHandler(t, acptest.Options{Permission: acptest.LeaveOpen}, func(ctx context.Context, turn *acp.Turn) error {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			allowed, err := turn.Permit(ctx, history.Card{CallID: "a", Title: "Hurry"})
			assert.False(t, allowed)
			turn.Say(err.Error())
			return nil
		})
		assert.Equal(t, "end_turn", s.Prompt("go"))
		assert.Equal(t, context.DeadlineExceeded.Error(), s.Text())
		assert.True(t, s.Questions()[0].Withdrawn())
	})
}

func TestAFailureOfAnAgentWithoutAModelEndsOnlyItsTurn(t *testing.T) {
	editor, s := openHandler(t, acptest.Options{}, func(_ context.Context, turn *acp.Turn) error {
		switch turn.Message.Text() {
		case "panic":
			panic("boom")
		case "coded":
			return &acp.Error{Code: 7, Message: "seven"}
		}
		return errors.New("plain")
	})
	assert.Equal(t, &acptest.Error{Code: -32603, Message: "internal error: boom"}, s.Start("panic").Failure())
	assert.Equal(t, &acptest.Error{Code: 7, Message: "seven"}, s.Start("coded").Failure())
	assert.Equal(t, &acptest.Error{Code: -32603, Message: "plain"}, s.Start("plain").Failure())
	assert.Equal(t, -32601, editor.Start("session/list", "").Failure().Code)
	assert.Equal(t, -32602, editor.Start("session/new", `{"cwd":"relative"}`).Failure().Code)
	assert.Equal(t, -32600, editor.Start("initialize", `{"protocolVersion":1}`).Failure().Code)
}
