package turn_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

func statuses(s *acptest.Session) []string {
	var all []string
	for _, call := range s.ToolCalls() {
		all = append(all, call.Status)
	}
	return all
}

func TestTextAndReasoningStreamApart(t *testing.T) {
	s := edit(t, &turn.Agent{Model: acptest.NewModel(acptest.Reply(acptest.Think("hm", "m"), acptest.Say("\"é\"", "\n<b>")))}, nil)
	s.Prompt("go")
	assert.Equal(t, "hmm", s.Thoughts())
	assert.Equal(t, "\"é\"\n<b>", s.Text())
}

func TestEachEndingHasItsStopReasonAndRunStatus(t *testing.T) {
	for name, c := range map[string]struct {
		step   acptest.Step
		stop   turn.Stop
		status history.RunStatus
	}{
		"answer":       {acptest.Say("a"), turn.StopEndTurn, history.RunCompleted},
		"output limit": {acptest.Reply(acptest.Say("a"), acptest.Truncate()), turn.StopMaxTokens, history.RunStopped},
		"cut calls":    {acptest.Reply(acptest.Call("echo", "{}"), acptest.Truncate()), turn.StopMaxTokens, history.RunStopped},
		"call limit":   {acptest.Call("echo", "{}"), turn.StopMaxCalls, history.RunStopped},
		"refusal":      {acptest.Refuse(), turn.StopRefusal, history.RunStopped},
	} {
		t.Run(name, func(t *testing.T) {
			scripted := acptest.NewModel()
			scripted.SetDefault(c.step)
			agent := &turn.Agent{Model: scripted, Tools: []turn.Tool{saying("echo", "hi")}, Limits: turn.Limits{CallsPerTurn: 5}}

			report := newHost(t, agent).say("go")

			assert.Equal(t, c.stop, report.Stop)
			assert.Equal(t, c.status, report.Record.Status)
			s := edit(t, agent, nil)
			assert.Equal(t, string(c.stop), s.Prompt("go"))
			assert.Equal(t, c.stop != turn.StopEndTurn, report.Reason != "", "an early stop has a reason")
			assert.Contains(t, s.Text(), report.Reason)
		})
	}
}

func TestCallCutByTheOutputLimitIsNotRun(t *testing.T) {
	scripted := acptest.NewModel(acptest.Reply(acptest.Call("echo", "{}"), acptest.Truncate()))
	newHost(t, &turn.Agent{Model: scripted, Tools: []turn.Tool{saying("echo", "it ran")}}).say("go")

	assert.Contains(t, lastSent(scripted), "smaller calls")
	assert.NotContains(t, lastSent(scripted), "it ran")
}

func TestRefusedPromptDropsOutOfTheContext(t *testing.T) {
	scripted := acptest.NewModel(acptest.Say("a"), acptest.Refuse())
	h := newHost(t, &turn.Agent{Model: scripted})
	for _, prompt := range []string{"kept", "refused", "next"} {
		h.say(prompt)
	}
	assert.Equal(t, "kept\na\nnext\n", lastSent(scripted))
}

func TestToolMistakesAndPanicsAreResultsForTheModel(t *testing.T) {
	type input struct {
		Count int `json:"count"`
	}
	scripted := acptest.NewModel(acptest.Reply(
		acptest.Call("missing", `{"x":1}`), acptest.Call("count", `{"count":`), acptest.Call("count", `{"count":"two"}`),
		acptest.Call("fail", "{}"), acptest.Call("panic", "{}"),
	))
	s := edit(t, &turn.Agent{Model: scripted, Tools: []turn.Tool{
		turn.Func[input]{Name: "count", Run: func(context.Context, *turn.Env, input) (string, error) { return "", nil }},
		tool("fail", func(context.Context, *turn.Env) (string, error) { return "", errors.New("no luck") }),
		tool("panic", func(context.Context, *turn.Env) (string, error) { panic("boom") }),
	}}, nil)

	require.Equal(t, "end_turn", s.Prompt("go"))

	assert.Equal(t, []string{"failed", "failed", "failed", "failed", "failed"}, statuses(s))
	assert.JSONEq(t, `{"x":1}`, s.ToolCalls()[0].Input)
	for _, result := range []string{"the tools are: count, fail, panic", "not a valid JSON object", "count must be an integer", "no luck", "panic: boom"} {
		assert.Contains(t, lastSent(scripted), result)
	}
}

func TestPanicInAModelFailsTheTurnAndNotTheSession(t *testing.T) {
	s := edit(t, &turn.Agent{Model: acptest.NewModel(acptest.Panic("boom"))}, nil)
	assert.Contains(t, s.Start("go").Failure().Message, "boom")
	assert.Equal(t, "end_turn", s.Prompt("again"))
}

func TestConcurrentCallsOverlapAndOthersWaitTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		sleep := func(d time.Duration) func(context.Context, *turn.Env, struct{}) (string, error) {
			return func(context.Context, *turn.Env, struct{}) (string, error) {
				time.Sleep(d)
				return time.Since(start).String(), nil
			}
		}
		scripted := acptest.NewModel(acptest.Reply(acptest.Call("slow", "{}"), acptest.Call("quick", "{}"), acptest.Call("write", "{}"), acptest.Call("quick", "{}")))
		newHost(t, &turn.Agent{Model: scripted, Tools: []turn.Tool{
			turn.Func[struct{}]{Name: "slow", Effect: turn.EffectNone, Run: sleep(3 * time.Second)},
			turn.Func[struct{}]{Name: "quick", Effect: turn.EffectNone, Run: sleep(time.Second)},
			turn.Func[struct{}]{Name: "write", Effect: turn.EffectSession, Run: sleep(time.Second)},
		}}).say("go")

		assert.Equal(t, []string{"go", "3s", "1s", "4s", "5s"}, strings.Fields(lastSent(scripted)), "results keep the model's order")
	})
}

func TestCancelClosesTheRunningCallAndAnswersThoseBehindIt(t *testing.T) {
	scripted := acptest.NewModel(acptest.Reply(acptest.Call("wait", "{}"), acptest.Call("wait", "{}")))
	wait := turn.Func[struct{}]{Name: "wait", Effect: turn.EffectSession, Run: func(ctx context.Context, _ *turn.Env, _ struct{}) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}}
	s := edit(t, &turn.Agent{Model: scripted, Tools: []turn.Tool{wait}}, nil)
	running := s.Start("go")
	s.AwaitToolCall(func(call acptest.ToolCall) bool { return call.Status == "in_progress" })
	s.Cancel()

	require.Equal(t, "cancelled", running.Wait())
	assert.Equal(t, []string{"failed"}, statuses(s))
	s.Prompt("again")
	results := scripted.Requests()[1].Messages[2].Blocks
	require.Len(t, results, 2)
	assert.Contains(t, results[1].Result.Text, "Not run")
}

func TestToolThatIgnoresCancellationCannotHoldTheTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		hang := tool("hang", func(context.Context, *turn.Env) (string, error) { <-stuck; return "", nil })
		s := edit(t, &turn.Agent{Model: acptest.NewModel(acptest.Call("hang", "{}")), Tools: []turn.Tool{hang}}, nil)
		running := s.Start("go")
		synctest.Wait()
		s.Cancel()
		assert.Equal(t, "cancelled", running.Wait())
	})
}

func TestTextOfACancelledAnswerStaysInTheConversation(t *testing.T) {
	scripted := acptest.NewModel(acptest.Reply(acptest.Say("half"), acptest.Stall(nil)))
	s := edit(t, &turn.Agent{Model: scripted}, nil)
	running := s.Start("go")
	s.AwaitText("half")
	s.Cancel()
	running.Wait()
	s.Prompt("on")
	assert.Equal(t, "go\nhalf\non\n", lastSent(scripted))
}

func TestLargeResultKeepsHeadAndTailAndNoSecret(t *testing.T) {
	const key = "sk-secret-0123456789"
	scripted := acptest.NewModel(acptest.Call("dump", "{}"))
	dump := saying("dump", "head "+key+strings.Repeat("é", 100_000)+"\xff tail")
	s := edit(t, &turn.Agent{Model: scripted, Tools: []turn.Tool{dump}, Secrets: []string{key}}, nil)
	s.Prompt("go")

	result := scripted.Requests()[1].Messages[2].Blocks[0].Result.Text
	assert.InDelta(t, 29_900, len(result), 110)
	assert.Regexp(t, `(?s)^head \[secret\]é+\n\[… \d+ bytes left out.*é\x{FFFD} tail$`, result)
	assert.NotContains(t, s.ToolCalls()[0].Text, key)
}

func TestReusedProviderIdsBecomeUnique(t *testing.T) {
	var mu sync.Mutex
	var last turn.Request
	reusing := turn.ModelFunc(func(_ context.Context, request turn.Request, _ func(turn.Delta)) (turn.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		last = request
		return turn.Response{Blocks: []history.Block{{Kind: history.BlockCall, Call: &history.ToolCall{ProviderID: "call_0", Name: "echo"}}}}, nil
	})
	s := edit(t, &turn.Agent{Model: reusing, Tools: []turn.Tool{saying("echo", "hi")}, Limits: turn.Limits{CallsPerTurn: 3}}, nil)
	s.Prompt("go")

	assert.Equal(t, []string{"completed", "completed", "completed"}, statuses(s))
	first, second := last.Messages[1].Calls()[0], last.Messages[3].Calls()[0]
	assert.Equal(t, []string{"call_0", ""}, []string{first.ProviderID, second.ProviderID})
	assert.NotEqual(t, first.ID, second.ID)
}

func TestRequestsOnlyGrowAtTheEnd(t *testing.T) {
	scripted := acptest.NewModel(acptest.Call("echo", "{}"), acptest.Say("a"), acptest.Call("echo", "{}"))
	s := edit(t, &turn.Agent{Model: scripted, Tools: []turn.Tool{saying("echo", "hi")}}, nil)
	s.Prompt("one")
	s.Prompt("/help")
	s.SetOption("mode", "plan")
	s.Prompt("two")

	requests := scripted.Requests()
	require.Len(t, requests, 4)
	for i, later := range requests[1:] {
		later.Messages = later.Messages[:len(requests[i].Messages)]
		assert.Equal(t, requests[i], later)
	}
	assert.Contains(t, lastSent(scripted), "Plan mode is on")
}

func TestHooksAddContextBlockCallsAndWithholdResults(t *testing.T) {
	scripted := acptest.NewModel(acptest.Reply(acptest.Call("blocked", "{}"), acptest.Call("hidden", "{}"), acptest.Call("noted", "{}"), acptest.Call("broken", "{}")))
	hook := turn.Hook{
		BeforePrompt: func(context.Context, *turn.Run, history.Message) (turn.Verdict, error) {
			return turn.Verdict{Context: "on branch main"}, nil
		},
		BeforeTool: func(_ context.Context, _ *turn.Run, call history.ToolCall) (turn.Verdict, error) {
			if call.Name == "broken" {
				panic("boom")
			}
			return map[string]turn.Verdict{"blocked": {Block: "not on Fridays"}}[call.Name], nil
		},
		AfterTool: func(_ context.Context, _ *turn.Run, call history.ToolCall, _ turn.Result) (turn.Verdict, error) {
			return map[string]turn.Verdict{"hidden": {Block: "private"}, "noted": {Context: "lint is clean"}}[call.Name], nil
		},
	}
	tools := []turn.Tool{saying("blocked", "canary"), saying("hidden", "canary"), saying("noted", "written"), saying("broken", "canary")}
	newHost(t, &turn.Agent{Model: scripted, Tools: tools, Hooks: []turn.Hook{hook}}).say("go")

	for _, text := range []string{"on branch main", "not on Fridays", "withheld its result: private", "written\n\nlint is clean", "a hook failed"} {
		assert.Contains(t, lastSent(scripted), text)
	}
	assert.NotContains(t, lastSent(scripted), "canary")
}

func TestFuncInfersItsSchema(t *testing.T) {
	type input struct {
		City string `json:"city" jsonschema:"the city's name"`
		Days int    `json:"days,omitempty"`
	}
	var schema struct {
		Required   []string
		Properties map[string]struct{ Type, Description string }
	}
	require.NoError(t, json.Unmarshal(turn.Func[input]{Name: "weather"}.Spec().Schema, &schema))
	assert.Equal(t, []string{"city"}, schema.Required)
	assert.Equal(t, "the city's name", schema.Properties["city"].Description)
	assert.Equal(t, "integer", schema.Properties["days"].Type)
}
