package chat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/internal/apitest"
)

func TestAWholeRequest(t *testing.T) {
	provider := apitest.Script(apitest.Stream(done))
	result := apitest.Send(t, New(provider.Config("ollama", "m")), apitest.Everything("ollama/m"))
	const image = `{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}`
	assert.JSONEq(t, `{"model":"m","stream":true,"stream_options":{"include_usage":true},"max_tokens":9000,"reasoning_effort":"high",
		"tools":[{"type":"function","function":{"name":"read","description":"Reads.","parameters":{"type":"object","properties":{}}}}],
		"messages":[{"role":"system","content":"Be brief."},
		{"role":"user","content":[{"type":"text","text":"hi"},`+image+`]},
		{"role":"assistant","content":"Looking.","tool_calls":[{"id":"c1","type":"function","function":{"name":"read","arguments":"{\"path\":\"a\"}"}}]},
		{"role":"tool","tool_call_id":"c1","content":"done"},
		{"role":"user","content":[{"type":"text","text":"Files returned by the call c1 of read:"},`+image+`]}]}`, provider.Last())
	assert.Equal(t, "high", result.Effort)
	assert.Equal(t, "http://localhost:11434/v1/chat/completions", provider.Requests[0].URL.String())
	assert.Equal(t, "Bearer "+apitest.Key, provider.Requests[0].Header.Get("Authorization"))
}

func TestReasoningGoesBackAsItCame(t *testing.T) {
	const details = `{"reasoning_details":[{"type":"reasoning.text","index":0,`
	for want, stream := range map[string][]string{
		`"reasoning_content":"hm"`: {says(`{"reasoning_content":"hm"}`)},
		`"reasoning":"hm"`:         {says(`{"reasoning":"hm"}`)},
		`"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]`: {says(`{"content":[{"thinking":[{"text":"hm"}]}]}`)},
		`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"hm","signature":"sig"},{"type":"e","index":0,"data":"x"}]`: {
			says(details + `"text":"h"}]}`), says(details + `"text":"m"}]}`), says(details + `"signature":"sig"},{"type":"e","data":"x"}]}`),
		},
		`"extra_content":{"google":{"thought_signature":"sig"}}`: {
			calls(`{"index":1,"function":{"name":"g"},"extra_content":{"google":{"thought_signature":"sig"}}}`),
		},
	} {
		provider := apitest.Script(apitest.Stream(append(stream, calls(`{"index":0,"id":"a","function":{"name":"f"}}`), done)...))
		m := New(provider.Config("", "m"))
		apitest.Send(t, m, apitest.Exchange(m.Info().ID(), apitest.Send(t, m, apitest.Hello()).Blocks...))
		assert.Contains(t, provider.Last(), want)
	}
}

func TestPresetsHaveTheirQuirks(t *testing.T) {
	for _, test := range []struct{ provider, effort, has, lacks string }{
		{"azure", "", `"max_completion_tokens":9000,"prompt_cache_key":"s1"`, "effort"},
		{"deepseek", "none", `"thinking":{"type":"disabled"}`, "effort"},
		{"deepseek", "", `"reasoning_content":""`, "prompt_cache_key"},
		{"mistral", "", `"content":"done"},{"role":"assistant","content":"Noted."},{"role":"user"`, "stream_options"},
		{"openrouter", "low", `"cache_control":{"type":"ephemeral"},"reasoning":{"effort":"low"}`, "reasoning_effort"},
	} {
		provider := apitest.Script(apitest.Stream(done))
		request := apitest.Everything("other/m")
		request.Effort = test.effort
		apitest.Send(t, New(provider.Config(test.provider, "anthropic/m")), request)
		assert.Contains(t, provider.Last(), test.has)
		assert.NotContains(t, provider.Last(), test.lacks)
	}
}

func TestEachProviderGetsItsHintForTheCache(t *testing.T) {
	send := func(provider, name string) *apitest.Provider {
		server := apitest.Script(apitest.Stream(done))
		request := apitest.Exchange("other/m", apitest.Call("a", "f", "{}"), apitest.Call("b", "f", "{}"))
		request.System = "Be brief."
		request.SessionID = "s1"
		apitest.Send(t, New(server.Config(provider, name)), request)
		return server
	}
	assert.Contains(t, send("mistral", "m").Last(), `"prompt_cache_key":"s1"`)
	assert.Equal(t, "s1", send("xai", "m").Requests[0].Header.Get("X-Grok-Conv-Id"))
	const mark = `,"cache_control":{"type":"ephemeral"}}]}`
	qwen := send("openrouter", "qwen/m").Last()
	assert.Contains(t, qwen, `{"role":"system","content":[{"type":"text","text":"Be brief."`+mark)
	assert.True(t, strings.HasSuffix(qwen, `"localid02","content":[{"type":"text","text":"done"`+mark+"]}"), qwen)
	assert.Equal(t, 2, strings.Count(qwen, "cache_control"))
}

func TestAnOutputLimitIsSentWhereTheDefaultIsLow(t *testing.T) {
	for _, test := range []struct{ provider, name, want string }{
		{"groq", "unknown", `"max_tokens":16384`},
		{"groq", "openai/gpt-oss-20b", `"max_tokens":65536`},
		{"mistral", "", `"max_tokens":65536`},
		{"xai", "m", `{"include_usage":true},"messages"`},
	} {
		provider := apitest.Script(apitest.Stream(done))
		apitest.Send(t, New(provider.Config(test.provider, test.name)), apitest.Hello())
		assert.Contains(t, provider.Last(), test.want)
	}
	repair := apitest.Repair{Refusal: "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 18000", Before: "max_tokens"}
	repair.Check(t, "groq", "m", func(c model.Config) turn.Model { return New(c) }, apitest.Hello())
}

func TestNoMoreThan128ToolsAreSentAndTheUserIsTold(t *testing.T) {
	provider := apitest.Script(apitest.Stream(done))
	request := apitest.Hello()
	for i := range 130 {
		request.Tools = append(request.Tools, turn.ToolSpec{Name: fmt.Sprint("t", i)})
	}
	result := apitest.Send(t, New(provider.Config("groq", "m")), request)
	assert.Equal(t, 128, strings.Count(provider.Last(), `"type":"function"`))
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "the last 2, from t128 on")
}

func TestAPDFIsAFileOrADocument(t *testing.T) {
	for name, want := range map[string]string{
		"openrouter": `{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,cGRm"}}`,
		"mistral":    `{"type":"document_url","document_url":"data:application/pdf;base64,cGRm"}`,
	} {
		provider := apitest.Script(apitest.Stream(done))
		apitest.Send(t, New(provider.Config(name, "m")), apitest.WithPDFs("other/m"))
		assert.Equal(t, 2, strings.Count(provider.Last(), want), name)
	}
}

func TestAzureTakesItsOwnHeaderAndPath(t *testing.T) {
	provider := apitest.Script(apitest.Stream(done))
	apitest.Send(t, New(provider.Config("azure", "m")), apitest.Hello())
	assert.Equal(t, "/openai/v1/chat/completions", provider.Requests[0].URL.Path)
	assert.Equal(t, apitest.Key, provider.Requests[0].Header.Get("Api-Key"))
	assert.Empty(t, provider.Requests[0].Header.Get("Authorization"))
}

func TestRefusedParametersAreRepairedAndRemembered(t *testing.T) {
	for provider, repairs := range map[string][]apitest.Repair{
		"groq": {
			{Refusal: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", Before: `"max_tokens"`, After: `"max_completion_tokens":9000`},
			{Refusal: "Unrecognized request argument supplied: stream_options", Before: "stream_options"},
			{Refusal: "`reasoning_effort` is not supported with this model", Before: "reasoning_effort"},
			{Refusal: `"m" does not support thinking`, Before: "reasoning_effort"},
			{Refusal: "'messages.2' : property 'reasoning_content' is unsupported", Before: "reasoning_content"},
			{Refusal: "thinking is enabled but reasoning_content is missing in assistant tool call message", After: `"reasoning_content":""`},
			{Refusal: "Function call is missing a thought_signature in functionCall parts", After: "skip_thought_signature_validator"},
			{Refusal: "Conversation roles must alternate user/assistant", After: "Noted."},
			{Refusal: "`max_tokens` must be less than or equal to `8192`", Before: "9000", After: `"max_tokens":8192`},
			{Refusal: "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]", Before: "9000", After: `"max_tokens":4096`},
			{Refusal: "max_tokens is too large: 9000. This model supports at most 4096 completion tokens", After: `"max_tokens":4096`},
			{Refusal: "'max_tokens' is too large: 9000. This model's maximum context length is 8192 tokens", After: `"max_tokens":2048`},
			{Refusal: "Invalid schema for function 'read': bad", Before: `"tools"`},
		},
		"azure": {
			{Refusal: "Unrecognized request argument supplied: max_completion_tokens", Before: "max_completion_tokens", After: `"max_tokens":9000`},
			{Refusal: "Unrecognized request argument supplied: prompt_cache_key", Before: "prompt_cache_key"},
		},
	} {
		request := apitest.Everything(provider + "/m")
		thought := apitest.Exchange(provider+"/m", apitest.Reasoning("hm", ""), apitest.Call("c2", "read", "{}"))
		request.Messages = append(request.Messages, thought.Messages[1:]...)
		for _, repair := range repairs {
			repair.Check(t, provider, "m", func(c model.Config) turn.Model { return New(c) }, request)
		}
	}
}

func TestReasoningIsTurnedOffWhereItCannotGoWithTools(t *testing.T) {
	repair := apitest.Repair{
		Refusal: "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. " +
			"To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
		After: `"reasoning_effort":"none"`,
	}
	for _, effort := range []string{"", "high"} {
		request := apitest.Everything("other/m")
		request.Effort = effort
		repair.Check(t, "openai-compatible", "m", func(c model.Config) turn.Model { return New(c) }, request)
	}
}

func TestListKeepsChatModelsWithWindowsAndPrices(t *testing.T) {
	provider := apitest.Script(
		apitest.Reply{Body: `{"has_more":true,"data":[{"id":"text-embedding-3"},
			{"id":"a","context_length":200,"pricing":{"prompt":"0.000003","completion":"0.000015","input_cache_read":"0.0000003"}}]}`},
		apitest.Reply{Body: `{"data":[{"id":"auto","pricing":{"prompt":"-1","completion":"-1"}},{"id":"b","max_model_len":64},
			{"id":"ocr","capabilities":{"completion_chat": false}},{"id":"toolless","supported_parameters":["seed"]}]}`})
	models, err := New(provider.Config("openrouter", "")).List(t.Context())
	require.NoError(t, err)
	price := &turn.Price{Input: 3 * history.Dollar, Output: 15 * history.Dollar, CacheRead: 3 * history.Dollar / 10}
	assert.Equal(t, []turn.ModelInfo{
		{Provider: "openrouter", Name: "a", ContextWindow: 200, Price: price},
		{Provider: "openrouter", Name: "auto"},
		{Provider: "openrouter", Name: "b", ContextWindow: 64},
	}, models)
	assert.Equal(t, "https://openrouter.ai/api/v1/models?after=a", provider.Requests[1].URL.String())
}
