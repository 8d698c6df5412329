package acp_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/agent"
)

const subagentTask = "the subagent's task"

var (
	withSubagents = acptest.Options{Capabilities: `{"subagents":{}}`}

	delegate             = acptest.Call("delegate", fmt.Sprintf(`{"task":%q}`, subagentTask))
	delegateInBackground = acptest.Call("delegate", fmt.Sprintf(`{"task":%q,"background":true}`, subagentTask))
)

// delegating returns a server whose session and subagent each follow their own steps.
func delegating(parent, child []acptest.Step, tools ...turn.Tool) *acp.Server {
	model := acptest.NewModel()
	model.SetDefault(acptest.Func(func(request turn.Request) acptest.Step {
		steps := &parent
		if strings.Contains(fmt.Sprint(request.Messages[0].Blocks), subagentTask) {
			steps = &child
		}
		if len(*steps) == 0 {
			return acptest.Say("ok")
		}
		step := (*steps)[0]
		*steps = (*steps)[1:]
		return step
	}))
	return retaining(model, append(tools, agent.Delegate{})...)
}

func steps(steps ...acptest.Step) []acptest.Step { return steps }

func childOf(t *testing.T, editor *acptest.Editor, s *acptest.Session) *acptest.Session {
	return editor.Session(decoded[struct{ SessionID string }](t, s.AwaitUpdate("subagent_update").JSON).SessionID)
}

func lastState(s *acptest.Session) acptest.Update {
	states := s.Updates("state_update")
	return states[len(states)-1]
}

func TestSubagentGetsItsTaskFromItsParentAndTakesNoRequests(t *testing.T) {
	for _, options := range []acptest.Options{withSubagents, v2} {
		editor, s := open(t, delegating(steps(delegate), nil), options)
		s.Prompt("go")
		child := childOf(t, editor, s)

		assert.Empty(t, child.Updates("user_message", "user_message_chunk"), "the user didn't write it")
		require.Len(t, child.Updates("session_message"), 1)
		child.AwaitUpdate("session_message", `"senderSessionId":"`+s.ID+`"`)
		assert.Equal(t, subagentTask, child.UserText())
		for _, method := range []string{"session/prompt", "session/close", "session/delete", "session/resume", "session/set_config_option"} {
			assert.Equal(t, -32602, child.Request(method, fmt.Sprintf(`{"cwd":%q}`, t.TempDir())).Failure().Code, method)
		}
	}
}

func TestV1LosesNoCardsEndAndNoSubagentHoweverMuchWaitsForTheNextTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started, release := make(chan struct{}), make(chan struct{})
		chatty := performing{"chatty", func(*turn.Env) turn.Action {
			return turn.Action{
				Access: turn.Access{Effect: turn.EffectNone},
				Run:    func(context.Context) (turn.Result, error) { return turn.Result{}, nil },
			}
		}}
		many := acptest.Reply(slices.Repeat(steps(acptest.Call("chatty", "{}")), 520)...)
		server := delegating(steps(delegateInBackground, acptest.Stall(started)),
			steps(acptest.Call("run", "{}"), many, acptest.Say("all ", "done")), running("make", "built", false, release), chatty)
		editor, s := open(t, server, withSubagents)
		first := s.Start("go")
		child := childOf(t, editor, s)
		child.AwaitToolCall(func(call acptest.ToolCall) bool { return call.Status == "in_progress" })
		close(started)
		first.Wait()
		from := len(editor.Wire())

		close(release)
		synctest.Wait()
		assert.Empty(t, outline(editor, from))
		s.Prompt("next")

		assert.Equal(t, "completed", child.ToolCalls()[0].Status)
		assert.Equal(t, "all done", child.Text())
		assert.Less(t, len(child.ToolCalls()), 520, "what waits is bounded")
		s.AwaitUpdate("subagent_update", `"end_turn"`)
	})
}

func TestV1AsksABackgroundQuestionInTheNextTurnAfterItsSubagentAndCard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, dir := make(chan struct{}), t.TempDir()
		server := delegating(steps(delegateInBackground, acptest.Say("ok"), acptest.Stall(nil)),
			steps(acptest.Reply(acptest.Stall(release), acptest.Call("edit", "{}"))), editing("a", "b"))
		editor := acptest.Connect(t, server, &withSubagents)
		s := editor.NewSession(dir)
		s.Prompt("go")
		child := childOf(t, editor, s)
		synctest.Wait()
		close(release)
		synctest.Wait()
		editor.LoadSession(s.ID, dir) // the editor forgets the subagent
		from := len(editor.Wire())

		s.Start("next")
		child.AwaitQuestion()

		names := slices.DeleteFunc(outline(editor, from), func(name string) bool { return strings.HasPrefix(name, "session_message") })
		assert.Equal(t, []string{"subagent_update", "tool_call", "session/request_permission"}, names)
	})
}

func TestV2RequiresActionOnlyWhereTheWorkIsBlocked(t *testing.T) {
	for name, test := range map[string]struct {
		step   acptest.Step
		parent string
	}{"foreground": {delegate, "requires_action"}, "background": {delegateInBackground, "running"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := delegating(steps(test.step, acptest.Stall(nil)), steps(acptest.Call("edit", "{}")), editing("a", "b"))
				editor, s := open(t, server, acptest.Options{Version: 2, Permission: acptest.LeaveOpen})
				s.Start("go")
				synctest.Wait()

				assert.Equal(t, test.parent, lastState(s).State)
				assert.Equal(t, "requires_action", lastState(childOf(t, editor, s)).State)
			})
		})
	}
}

func TestV2ListsASubagentsJobInItsOwnSessionWhereItCanBeCancelled(t *testing.T) {
	editor, s := open(t, delegating(steps(delegate), steps(acptest.Call("run", "{}")), running("serve", "", true, make(chan struct{}))), v2)
	s.Prompt("go")
	child := childOf(t, editor, s)
	terminal := `"terminalId":"` + child.ToolCalls()[0].ID + `"`

	assert.Contains(t, lastState(child).JSON, terminal)
	assert.Contains(t, lastState(s).JSON, `"background":[{"type":"subagent","sessionId":"`+child.ID+`"}]`)
	s.Forget()
	child.Call("terminal/cancel", "{"+terminal+"}")
	s.AwaitUpdate("state_update", `"background":[]`)
	assert.Contains(t, lastState(child).JSON, `"background":[]`)
}

func TestV2ResumeAnnouncesBackgroundWorkAgainBeforeItIsListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		server := delegating(steps(delegateInBackground), steps(acptest.Call("run", "{}")), running("make", "", false, make(chan struct{})))
		editor := acptest.Connect(t, server, &acptest.Options{Version: 2, Permission: acptest.AllowOnce})
		s := editor.NewSession(dir)
		s.Prompt("go")
		synctest.Wait()
		from := len(editor.Wire())

		editor.LoadSession(s.ID, dir)

		names := outline(editor, from)
		assert.Equal(t, []string{
			"replay_complete", "subagent_update", "replay_complete", "terminal_update", "tool_call_update",
			"subagent_update", "state_update running", "state_update idle", "response",
		}, names[slices.Index(names, "replay_complete"):])
	})
}

func TestOneSubagentCanBeCancelledAndItsParentGoesOn(t *testing.T) {
	for name, step := range map[string]acptest.Step{"foreground": delegate, "background": delegateInBackground} {
		for _, options := range []acptest.Options{withSubagents, v2} {
			t.Run(fmt.Sprint(name, " v", options.Version), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					release := make(chan struct{})
					editor, s := open(t, delegating(steps(step, acptest.Stall(release)), steps(acptest.Stall(nil))), options)
					running := s.Start("go")
					child := childOf(t, editor, s)
					s.AwaitUpdate("subagent_update", `"capabilities":{"cancel":{}}`)
					synctest.Wait()

					child.Cancel()
					s.AwaitUpdate("subagent_update", `"stopReason":"cancelled"`)
					child.Cancel() // it has ended, so this does nothing
					synctest.Wait()
					close(release)
					assert.Equal(t, "end_turn", running.Wait())
				})
			})
		}
	}
}
