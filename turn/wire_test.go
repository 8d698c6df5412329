package turn_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/anthropic"
	"github.com/acpagent/acp-agent/turn/model/chat"
	"github.com/acpagent/acp-agent/turn/model/gemini"
	"github.com/acpagent/acp-agent/turn/model/responses"
)

// formats is a catalog of one model in each wire format.
type formats []turn.Model

func inAllFormats(url string) formats {
	config := func(provider, path string) model.Config {
		return model.Config{Provider: provider, Name: "scripted", BaseURL: url + path, APIKey: "test-key"}
	}
	return formats{
		chat.New(config("openai-compatible", "/v1")), responses.New(config("openai", "/v1")),
		anthropic.New(config("anthropic", "")), gemini.New(config("gemini", "")),
	}
}

func (formats) List(context.Context) ([]turn.ModelInfo, error) { return nil, nil }

func (f formats) Model(id string) (turn.Model, error) {
	for _, m := range f {
		if m.Info().ID() == id {
			return m, nil
		}
	}
	return nil, fmt.Errorf("no model %s", id)
}

func TestForksKeepTheirParentsCachedPrefixInEveryFormat(t *testing.T) {
	scripted := acptest.NewModel()
	for _, m := range inAllFormats(scripted.Serve(t)) {
		scripted.Add(acptest.Reply(acptest.Think("hm"), acptest.Call("memory", "{}")))
		h := newHost(t, &turn.Agent{Model: m, Effort: "low", Tools: []turn.Tool{saying("memory", "saved")}})
		evidence := h.say("go").Record.Evidence
		parent := evidence[len(evidence)-2].Input
		h.say("/btw why?")
		h.say("/refine")

		forks := h.runs()[1:]
		require.Len(t, forks, 2)
		for _, run := range forks {
			fork := run.Evidence[2].Input
			assert.Equal(t,
				[]string{parent.SystemDigest, parent.ToolsDigest, parent.RoutingDigest, parent.MessagesDigest},
				[]string{fork.SystemDigest, fork.ToolsDigest, fork.RoutingDigest, fork.PrefixDigest}, m.Info().ID())
			assert.Equal(t, parent.Messages+2, fork.Messages, "the answer, and one new message")
		}
	}
}

var (
	callOnWire   = regexp.MustCompile(`"function":\{"name":"echo","arguments"|"type":"tool_use"|"type":"function_call"|"functionCall":`)
	resultOnWire = regexp.MustCompile(`"role":"tool"|"type":"tool_result"|"type":"function_call_output"|"functionResponse":`)
)

func requireWellFormed(t *testing.T, body string, request turn.Request) {
	require.True(t, json.Valid([]byte(body)), body)
	require.Len(t, resultOnWire.FindAllString(body, -1), len(callOnWire.FindAllString(body, -1)), body)
	require.NotContains(t, body, `"text":""`)
	require.Equal(t, history.RoleUser, request.Messages[0].Role, body)
	require.NotEqual(t, history.RoleAssistant, request.Messages[len(request.Messages)-1].Role, body)
	used, open := make(map[string]bool), 0
	for _, m := range request.Messages {
		for _, b := range m.Blocks {
			switch {
			case b.Call != nil:
				id := b.Call.ID + b.Call.ProviderID
				require.False(t, id != "" && used[id], "a reused id in %s", body)
				used[id], open = true, open+1
			case b.Result != nil:
				open--
			case m.Role == history.RoleUser:
				require.Zero(t, open, "text before the results in %s", body)
			}
		}
	}
}

func TestWhateverHappensEveryRequestHasItsReceiptAndIsWellFormed(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { mixOutcomes(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func mixOutcomes(t *testing.T, random *rand.Rand) {
	var ending atomic.Value
	echo := acptest.Call("echo", "{}")
	steps := []acptest.Step{
		echo, acptest.Reply(acptest.Think("hm"), acptest.Say("so"), echo, acptest.Call("echo", `{"half":`)),
		acptest.Fail(503, "busy"), acptest.Reply(acptest.Say("half"), echo, acptest.Cut()), acptest.Reply(echo, acptest.Truncate()),
	}
	endings := []acptest.Step{
		acptest.Say("done"), acptest.Say(" "), acptest.Fail(400, "no"), acptest.Refuse(), acptest.Reply(acptest.Think("hm"), acptest.Truncate()),
		acptest.Reply(acptest.Say("held"), acptest.Stall(nil)), acptest.Reply(acptest.Say("held"), acptest.Call("wait", "{}"), echo),
	}
	scripted := acptest.NewModel()
	scripted.SetDefault(acptest.Func(func(turn.Request) acptest.Step { return ending.Load().(acptest.Step) }))
	models, dir := inAllFormats(scripted.Serve(t)), t.TempDir()
	wait := tool("wait", func(ctx context.Context, _ *turn.Env) (string, error) { <-ctx.Done(); return "", ctx.Err() })
	server := &acp.Server{Store: history.NewMemoryStore(), RetainHistory: true, Agent: &turn.Agent{
		Model: models[0], Catalog: models, Tools: []turn.Tool{saying("echo", ""), wait}, Limits: turn.Limits{RetryWait: time.Microsecond},
	}}
	editor := acptest.Connect(t, server, nil)
	s := editor.NewSession(dir)

	for range 25 {
		s.SetOption("model", models[random.IntN(len(models))].Info().ID())
		for range random.IntN(3) {
			scripted.Add(steps[random.IntN(len(steps))])
		}
		end := random.IntN(len(endings))
		ending.Store(endings[end])
		s.Forget()
		running := s.Start("go")
		editor.Await("the turn to end or be held", func() bool { return running.Ended() || strings.Contains(s.Text(), "held") })
		if running.Ended() {
			continue
		}
		if random.IntN(2) == 0 {
			s.Cancel()
			require.Equal(t, "cancelled", running.Wait())
			continue
		}
		require.NoError(t, editor.HangUp())
		editor = acptest.Connect(t, server, nil)
		s = editor.ResumeSession(s.ID, dir)
	}
	require.NoError(t, editor.HangUp())

	receipts := 0
	for _, run := range storedRuns(t, server.Store, s.ID) {
		receipts += run.ProviderCalls
		assert.NotEqual(t, history.RunUnknown, run.Status)
	}
	wire, requests := scripted.HTTPRequests(), scripted.Requests()
	assert.Len(t, wire, receipts)
	for i, request := range wire {
		requireWellFormed(t, strings.ReplaceAll(request.Body, `"name":"wait","arguments"`, `"name":"echo","arguments"`), requests[i])
	}
}
