package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/anthropic"
	"github.com/acpagent/acp-agent/turn/model/chat"
	"github.com/acpagent/acp-agent/turn/model/gemini"
	"github.com/acpagent/acp-agent/turn/model/internal/apitest"
	"github.com/acpagent/acp-agent/turn/model/internal/table"
	"github.com/acpagent/acp-agent/turn/model/responses"
)

// format is a wire format, with the event of one delta and those around it.
type format struct {
	name                    model.Format
	newModel                func(model.Config) turn.Model
	opening, delta, closing string
}

var formats = []format{
	{
		model.FormatChat, func(c model.Config) turn.Model { return chat.New(c) }, `{"choices":[{"delta":{"role":"assistant"}}]}`,
		`{"id":"c","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":{"content":"word "},"finish_reason":null}]}`,
		"[DONE]",
	},
	{
		model.FormatAnthropic, func(c model.Config) turn.Model { return anthropic.New(c) }, `{"type":"content_block_start","content_block":{"type":"text"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"word "}}`, `{"type":"message_stop"}`,
	},
	{
		model.FormatResponses, func(c model.Config) turn.Model { return responses.New(c) }, `{"type":"response.created"}`,
		`{"type":"response.output_text.delta","item_id":"m","output_index":0,"content_index":0,"delta":"word "}`, `{"type":"response.completed"}`,
	},
	{
		model.FormatGemini, func(c model.Config) turn.Model { return gemini.New(c) }, `{}`,
		`{"candidates":[{"index":0,"content":{"role":"model","parts":[{"text":"word "}]}}]}`, `{"candidates":[{"finishReason":"STOP"}]}`,
	},
}

func (f format) answer(deltas int) apitest.Reply {
	return apitest.Stream(slices.Concat([]string{f.opening}, slices.Repeat([]string{f.delta}, deltas), []string{f.closing})...)
}

func forEachProvider(t *testing.T, test func(*testing.T, *apitest.Provider, turn.Model)) {
	for _, known := range model.Providers() {
		t.Run(known.Name, func(t *testing.T) {
			f := formats[slices.IndexFunc(formats, func(f format) bool { return f.name == known.Format })]
			provider := apitest.Script(f.answer(1))
			test(t, provider, f.newModel(provider.Config(known.Name, "m")))
		})
	}
}

func TestLookupFindsEachProviderAndNoOther(t *testing.T) {
	for _, provider := range model.Providers() {
		found, _ := model.Lookup(provider.Name)
		assert.Equal(t, provider, found)
		assert.Equal(t, provider.NeedsKey, len(provider.KeyVariables) > 0, provider.Name)
	}
	_, ok := model.Lookup("unknown")
	assert.False(t, ok)
}

func TestRequestsOnlyGrowAtTheEnd(t *testing.T) {
	forEachProvider(t, func(t *testing.T, provider *apitest.Provider, m turn.Model) {
		request := apitest.Everything(m.Info().ID())
		session := slices.Concat(request.Messages, request.Messages[:1], request.Messages)
		earlier := ""
		for n, message := range session {
			if message.Role == history.RoleAssistant {
				continue
			}
			request.Messages = session[:n+1]
			require.Equal(t, "word ", apitest.Send(t, m, request).Text())
			body := strings.ReplaceAll(provider.Last(), `,"cache_control":{"type":"ephemeral"}`, "")
			require.True(t, strings.HasPrefix(body, earlier), "%s\ndoesn't start with\n%s", body, earlier)
			earlier = strings.TrimSuffix(body, "]}")
		}
	})
}

func TestAnotherModelsStateAndIDsAreNeverSent(t *testing.T) {
	forEachProvider(t, func(t *testing.T, provider *apitest.Provider, m turn.Model) {
		exchange := func() turn.Request {
			return apitest.Exchange("other/m", apitest.Reasoning("foreign", `{"foreign":1}`), apitest.WithState(apitest.Call("foreign", "f", "{}"), "foreign"))
		}
		request := exchange()
		apitest.Send(t, m, request)
		assert.NotContains(t, provider.Last(), "foreign")
		assert.Equal(t, 2, strings.Count(provider.Last(), "localid01"))
		assert.Equal(t, exchange(), request)
	})
}

func BenchmarkDecode5000Deltas(b *testing.B) {
	for _, f := range formats {
		b.Run(string(f.name), func(b *testing.B) {
			call, err := f.newModel(apitest.Script(f.answer(5000)).Config("", "m")).Prepare(apitest.Hello())
			require.NoError(b, err)
			b.ReportAllocs()
			for b.Loop() {
				_, err := call.Send(b.Context(), func(turn.Delta) {})
				require.NoError(b, err)
			}
		})
	}
}

func BenchmarkEncode1MB(b *testing.B) {
	source := strings.Repeat("\tif err := store.Append(ctx, \"session\", event); err != nil {\n", 33) // 2 KB
	for _, f := range formats {
		b.Run(string(f.name), func(b *testing.B) {
			m, request := f.newModel(apitest.Script().Config("", "m")), apitest.Hello()
			for i := range 500 {
				exchange := apitest.Exchange(m.Info().ID(), apitest.Call(fmt.Sprint("call_", i), "read_file", `{"path":"main.go"}`))
				exchange.Messages[2].Blocks[0].Result.Text = source
				request.Messages = append(request.Messages, exchange.Messages[1:]...)
			}
			b.ReportAllocs()
			for b.Loop() {
				_, err := m.Prepare(request)
				require.NoError(b, err)
			}
		})
	}
}

func BenchmarkFirstRequestWith12Tools(b *testing.B) {
	request := apitest.Hello()
	for i := range 12 {
		request.Tools = append(request.Tools, turn.ToolSpec{Name: "tool", Schema: fmt.Appendf(nil, `{"type":"object","properties":`+
			`{"path":{"type":"string","description":"File %d."},"offset":{"type":"integer"},"limit":{"type":"integer"}},"required":["path"]}`, i)})
	}
	b.ReportAllocs()
	for b.Loop() {
		_, err := chat.New(model.Config{Provider: "ollama", Name: "m"}).Prepare(request)
		require.NoError(b, err)
	}
}

func TestEveryDefaultModelOfTheMainProvidersHasAPrice(t *testing.T) {
	for _, name := range []string{"anthropic", "openai", "gemini"} {
		provider, _ := model.Lookup(name)
		info := table.Lookup(name, provider.DefaultModel)
		require.NotNil(t, info, "max_session_cost would not limit %s", provider.DefaultModel)
		assert.Positive(t, info.Price.Output)
	}
}
