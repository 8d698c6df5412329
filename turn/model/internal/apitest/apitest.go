// Package apitest helps to test the wire formats. Its streams and histories are written for the tests.
package apitest

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
)

// Key is the API key of [Provider.Config].
const Key = "sk-test-0123456789"

// Reply is a scripted response. A zero status is 200.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Stream returns a reply of one event for each of data.
func Stream(data ...string) Reply {
	return Reply{Body: "data: " + strings.Join(data, "\n\ndata: ") + "\n\n"}
}

// Refusal returns an HTTP 400 with that message.
func Refusal(message string) Reply {
	quoted, _ := json.Marshal(message) // a string, which can't fail
	return Reply{Status: http.StatusBadRequest, Body: `{"error":{"message":` + string(quoted) + `}}`}
}

// Provider is an HTTP transport that gives its replies in order, and the last one from then on. It uses no network.
type Provider struct {
	mu       sync.Mutex
	replies  []Reply
	Requests []*http.Request
	Bodies   []string
	// Pages answers the requests for a local server's own paths, under /api/, which are not recorded.
	Pages map[string]string
}

// Script returns a provider with those replies.
func Script(replies ...Reply) *Provider { return &Provider{replies: replies} }

// Config returns the configuration of a model that p serves.
func (p *Provider) Config(provider, name string) model.Config {
	config := model.Config{Provider: provider, Name: name, APIKey: Key, HTTPClient: &http.Client{Transport: p}}
	if known, _ := model.Lookup(provider); known.BaseURL == "" {
		config.BaseURL = "http://model.test"
	}
	return config
}

// RoundTrip implements [http.RoundTripper].
func (p *Provider) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	reply := Reply{Body: p.Pages[request.URL.Path]}
	if request.URL.Hostname() != "localhost" || !strings.HasPrefix(request.URL.Path, "/api/") {
		reply = p.replies[min(len(p.Requests), len(p.replies)-1)]
		p.Requests = append(p.Requests, request)
		p.Bodies = append(p.Bodies, string(body))
	}
	return &http.Response{
		StatusCode: max(reply.Status, http.StatusOK), Header: reply.Header, Request: request,
		Body: io.NopCloser(strings.NewReader(reply.Body)),
	}, nil
}

// Last returns the body of the last request.
func (p *Provider) Last() string { return p.Bodies[len(p.Bodies)-1] }

// Result is all that one attempt gave.
type Result struct {
	turn.Response
	Effort  string
	Deltas  []turn.Delta
	Failure *turn.ModelError
}

// Send makes one attempt. Any error must be classified.
func Send(t testing.TB, m turn.Model, request turn.Request) Result {
	t.Helper()
	call, err := m.Prepare(request)
	require.NoError(t, err)
	result := Result{Effort: call.Effort}
	result.Response, err = call.Send(t.Context(), func(d turn.Delta) { result.Deltas = append(result.Deltas, d) })
	if err != nil {
		require.ErrorAs(t, err, &result.Failure)
	}
	return result
}

// Kind returns the kind of failure, or "" for none.
func (r Result) Kind() turn.FailureKind {
	if r.Failure == nil {
		return ""
	}
	return r.Failure.Kind
}

// Hello returns a request of one short prompt.
func Hello() turn.Request {
	return turn.Request{Messages: []history.Message{history.UserMessage("hi")}}
}

// Call returns a call as a decoder gives it.
func Call(id, name, arguments string) history.Block {
	return history.Block{Kind: history.BlockCall, Call: &history.ToolCall{ProviderID: id, Name: name, Arguments: arguments}}
}

// Reasoning returns a block of reasoning.
func Reasoning(text, state string) history.Block {
	return history.Block{Kind: history.BlockReasoning, Text: text, State: state}
}

// WithState returns block with a provider's state.
func WithState(block history.Block, state string) history.Block {
	block.State = state
	return block
}

// Exchange returns a request in which the model named source has answered with blocks, and each call has its result.
func Exchange(source string, blocks ...history.Block) turn.Request {
	answer := history.Message{Role: history.RoleAssistant, Source: source, Blocks: blocks}.Clone()
	results := history.Message{Role: history.RoleTool, Source: source}
	for _, block := range answer.Blocks {
		if call := block.Call; call != nil {
			call.ID = "localid0" + string(rune('1'+len(results.Blocks)))
			result := &history.ToolResult{CallID: call.ID, ProviderID: call.ProviderID, Name: call.Name, Text: "done"}
			results.Blocks = append(results.Blocks, history.Block{Kind: history.BlockResult, Result: result})
		}
	}
	request := Hello()
	request.Messages = append(request.Messages, answer, results)
	return request
}

// Everything returns a request with a system prompt, a tool, a call, and an image in both the prompt and the call's failed result.
func Everything(source string) turn.Request {
	image := history.Image{MIME: "image/png", Data: []byte("png")}
	request := Exchange(source, history.Text("Looking."), Call("c1", "read", `{"path":"a"}`))
	request.System = "Be brief."
	request.SessionID = "s1"
	request.Effort = "high"
	request.MaxOutputTokens = 9000
	request.Tools = []turn.ToolSpec{{Name: "read", Description: "Reads.", Schema: json.RawMessage(`{"$schema":"x"}`)}}
	prompt := &request.Messages[0]
	result := request.Messages[2].Blocks[0].Result
	prompt.Blocks = append(prompt.Blocks, history.Block{Kind: history.BlockImage, Image: &image})
	result.Images = []history.Image{image}
	result.Failed = true
	return request
}

// WithPDFs returns a request with a PDF in both the prompt and a call's result.
func WithPDFs(source string) turn.Request {
	pdf := history.Image{MIME: "application/pdf", Data: []byte("pdf"), Name: "a.pdf"}
	request := Exchange(source, Call("c1", "read", "{}"))
	request.Messages[0].Blocks = append(request.Messages[0].Blocks, history.Block{Kind: history.BlockImage, Image: &pdf})
	request.Messages[2].Blocks[0].Result.Images = []history.Image{pdf}
	return request
}

// Search returns a request for a web search.
func Search() turn.Request {
	request := Hello()
	request.WebSearch = true
	return request
}

// Counts returns the input, output, cache read and cache write tokens, with -1 for an unknown count.
func Counts(usage history.Usage) [4]int {
	counts := [4]int{-1, -1, -1, -1}
	for i, count := range []*int{usage.InputTokens, usage.OutputTokens, usage.CacheReadTokens, usage.CacheWriteTokens} {
		if count != nil {
			counts[i] = *count
		}
	}
	return counts
}

// FuzzStream checks that no reply makes a model panic, fail without a
// classification, lose text that it showed, or give an answer that it can't send back.
func FuzzStream(f *testing.F, newModel func(model.Config) turn.Model, seeds ...Reply) {
	for _, seed := range seeds {
		f.Add(seed.Body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		provider := Script(Reply{Body: body})
		m := newModel(provider.Config("", "m"))
		result := Send(t, m, Hello())
		if result.Failure != nil {
			require.Empty(t, result.Blocks)
			return
		}
		shown, kept := 0, 0
		for _, delta := range result.Deltas {
			shown += len(delta.Text)
		}
		for _, block := range result.Blocks {
			kept += len(block.Text)
		}
		require.GreaterOrEqual(t, kept, shown)
		Send(t, m, Exchange(m.Info().ID(), result.Blocks...))
		require.True(t, json.Valid([]byte(provider.Last())), provider.Last())
	})
}

// Repair is a refusal that a model must learn from.
type Repair struct {
	// Refusal is the provider's message.
	Refusal string
	// Before, if any, is in the refused request only, and After in the next one only.
	Before, After string
}

// Check sends request twice to a provider that always refuses: the first refusal must lead to the change.
func (r Repair) Check(t *testing.T, provider, name string, newModel func(model.Config) turn.Model, request turn.Request) {
	t.Helper()
	server := Script(Refusal(r.Refusal))
	m := newModel(server.Config(provider, name))
	first := Send(t, m, request)
	require.Equal(t, turn.FailureParameter, first.Kind(), r.Refusal)
	require.NotEmpty(t, first.Failure.Change)
	Send(t, m, request)
	before, after := server.Bodies[0], server.Bodies[1]
	if r.Before != "" {
		require.Contains(t, before, r.Before)
		require.NotContains(t, after, r.Before)
	}
	if r.After != "" {
		require.NotContains(t, before, r.After)
		require.Contains(t, after, r.After)
	}
	for Send(t, m, request).Kind() == turn.FailureParameter {
		require.Less(t, len(server.Bodies), 6, "the repairs never end")
	}
}
