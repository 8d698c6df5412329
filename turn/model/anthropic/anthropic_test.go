package anthropic

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/internal/apitest"
)

const stop = `{"type":"message_stop"}`

func starts(index int, block string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s   }`, index, block)
}

func adds(index int, delta string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s   }`, index, delta)
}

func finishes(reason string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{"output_tokens":40}}`
}

func newModel(c model.Config) turn.Model { return New(c) }

func fullStream() apitest.Reply {
	return apitest.Stream(
		`{"type":"message_start","message":{"usage":{"input_tokens":6,"cache_read_input_tokens":1000,"cache_creation_input_tokens":70,"output_tokens":5}}}`,
		starts(0, `{"type":"thinking","thinking":"","signature":""}`), `{"type": "ping"}`,
		adds(0, `{"type":"thinking_delta","thinking":" hm\n"}`), adds(0, `{"type":"signature_delta","signature":"sig"}`),
		starts(1, `{"type":"redacted_thinking","data":"opaque"}`),
		starts(2, `{"type":"text","text":""}`), adds(2, `{"type":"text_delta","text":"ok"}`), adds(2, `{"type":"new_delta","new":1}`),
		starts(3, `{"type":"server_tool_use","id":"s"}`), adds(3, `{"partial_json":"{}"}`),
		starts(4, `{"type":"tool_use","id":"a","name":"f","input":{}}`), adds(4, `{"partial_json":"{\"x\""}`), adds(4, `{"partial_json":":1}"}`),
		starts(5, `{"type":"tool_use","id":"b","name":"g","input":{}}`), adds(5, `{"partial_json":""}`),
		finishes("tool_use"), stop)
}

func TestAWholeAnswerIsReadAndGoesBackUnchanged(t *testing.T) {
	provider := apitest.Script(fullStream())
	m := New(provider.Config("", "m"))
	result := apitest.Send(t, m, apitest.Hello())
	assert.Equal(t, []turn.Delta{{Text: " hm\n", Reasoning: true}, {Text: "ok"}}, result.Deltas)
	assert.Equal(t, [4]int{1076, 40, 1000, 70}, apitest.Counts(result.Usage))
	apitest.Send(t, m, apitest.Exchange("anthropic/m", result.Blocks...))
	assert.Contains(t, provider.Last(), `"content":[{"type":"thinking","thinking":" hm\n","signature":"sig"},`+
		`{"type":"redacted_thinking","data":"opaque"},{"type":"text","text":"ok"},`+
		`{"type":"tool_use","id":"a","name":"f","input":{"x":1}},{"type":"tool_use","id":"b","name":"g","input":{}}]`)
}

func TestAnAnswerThatIsNotStreamedIsAccepted(t *testing.T) {
	provider := apitest.Script(apitest.Reply{Body: `{"type":"message","stop_reason":"tool_use","usage":{"input_tokens":6,"output_tokens":2},
		"content":[{"type":"text","text":"ok"},{"type":"tool_use","id":"a","name":"f","input":{"x":1}}]}`})
	result := apitest.Send(t, New(provider.Config("", "m")), apitest.Hello())
	assert.Equal(t, []history.Block{history.Text("ok"), apitest.Call("a", "f", `{"x":1}`)}, result.Blocks)
	assert.Equal(t, [4]int{6, 2, -1, -1}, apitest.Counts(result.Usage))
}

func TestHowAStreamEnds(t *testing.T) {
	const overloaded = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
	for last, want := range map[string]struct {
		finish turn.Finish
		kind   turn.FailureKind
	}{
		finishes("end_turn"):   {},
		finishes("max_tokens"): {finish: turn.FinishLength},
		finishes("refusal"):    {finish: turn.FinishRefusal},
		`{"type":"ping"}`:      {kind: turn.FailureTransient},
		"[DONE]":               {kind: turn.FailureTransient},
		finishes("model_context_window_exceeded"): {kind: turn.FailureOverflow},
		overloaded: {kind: turn.FailureTransient},
	} {
		provider := apitest.Script(apitest.Stream(`{"type":"message_start","message":{"usage":{"input_tokens":6}}}`, adds(0, `{"text":"a"}`), last))
		result := apitest.Send(t, New(provider.Config("", "m")), apitest.Hello())
		assert.Equal(t, want.finish, result.Finish, last)
		assert.Equal(t, want.kind, result.Kind(), last)
		assert.Equal(t, new(6), result.Usage.InputTokens, last)
	}
}

func TestAWholeRequest(t *testing.T) {
	provider := apitest.Script(apitest.Stream(stop))
	apitest.Send(t, New(provider.Config("anthropic", "m")), apitest.Everything("anthropic/m"))
	const image, cache = `"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}`, `"cache_control":{"type":"ephemeral"}`
	assert.JSONEq(t, `{"model":"m","stream":true,"max_tokens":9000,"thinking":{"type":"adaptive","display":"summarized"},"output_config":{"effort":"high"},
		"tools":[{"name":"read","description":"Reads.","input_schema":{"type":"object","properties":{}},"eager_input_streaming":true}],
		"system":[{"type":"text","text":"Be brief.",`+cache+`}],
		"messages":[{"role":"user","content":[{"type":"text","text":"hi"},{`+image+`,`+cache+`}]},
		{"role":"assistant","content":[{"type":"text","text":"Looking."},{"type":"tool_use","id":"c1","name":"read","input":{"path":"a"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","is_error":true,"content":"done"},
			{"type":"text","text":"Files returned by the call c1 of read:"},{`+image+`,`+cache+`}]}]}`,
		provider.Last())
	request := provider.Requests[0]
	assert.Equal(t, "https://api.anthropic.com/v1/messages", request.URL.String())
	assert.Equal(t, apitest.Key, request.Header.Get("X-Api-Key"))
	assert.Equal(t, "2023-06-01", request.Header.Get("Anthropic-Version"))
}

func TestALongSessionHasThreeBreakpoints(t *testing.T) {
	provider := apitest.Script(apitest.Stream(stop))
	request := apitest.Everything("anthropic/m")
	for range 3 {
		request.Messages = append(request.Messages, request.Messages...)
	}
	apitest.Send(t, New(provider.Config("", "m")), request)
	assert.Equal(t, 3, strings.Count(provider.Last(), "cache_control"))
}

func TestBlankTextAndUnsignedThinkingAreLeftOut(t *testing.T) {
	provider := apitest.Script(apitest.Stream(stop))
	request := apitest.Exchange("anthropic/m", apitest.Reasoning("hm", ""), history.Text(" \n"), apitest.Call("a", "f", `{"cut`))
	request.Messages[2].Blocks[0].Result.Text = ""
	apitest.Send(t, New(provider.Config("", "m")), request)
	assert.Contains(t, provider.Last(), `"content":[{"type":"tool_use","id":"a","name":"f","input":{}}]`)
	assert.Contains(t, provider.Last(), `"content":"(no output)"`)
}

func TestTheCallsEffortIsWhatIsSent(t *testing.T) {
	for _, test := range []struct {
		model, effort string
		limit         int
		sent, body    string
	}{
		{"claude-sonnet-4-6", "", 0, "", `"max_tokens":128000,"messages"`},
		{"glm-5", "", 0, "", `"max_tokens":32000,"messages"`},
		{"claude-sonnet-5-6", "", 0, "", `"thinking":{"type":"adaptive","display":"summarized"},"messages"`},
		{"claude-sonnet-5", "none", 0, "none", `"thinking":{"type":"disabled"}`},
		{"claude-sonnet-5", "minimal", 0, "low", `"effort":"low"`},
		{"claude-haiku-4-5", "high", 0, "16384", `"budget_tokens":16384`},
		{"claude-haiku-4-5", "high", 4000, "3000", `"budget_tokens":3000`},
		{"claude-haiku-4-5", "high", 1000, "", `"max_tokens":1000,"messages"`},
	} {
		provider := apitest.Script(apitest.Stream(stop))
		request := apitest.Hello()
		request.Effort, request.MaxOutputTokens = test.effort, test.limit
		assert.Equal(t, test.sent, apitest.Send(t, New(provider.Config("", test.model)), request).Effort)
		assert.Contains(t, provider.Last(), test.body)
	}
}

func TestRefusedParametersAreRepairedAndRemembered(t *testing.T) {
	for name, repairs := range map[string][]apitest.Repair{
		"m": {
			{Refusal: "adaptive thinking is not supported on this model", Before: "adaptive", After: "budget_tokens"},
			{Refusal: "thinking.adaptive.display: Extra inputs are not permitted", Before: "display", After: `{"type":"adaptive"}`},
			{Refusal: "This model does not support the effort parameter.", Before: "output_config"},
			{Refusal: "max_tokens: 9000 > 8192, which is the maximum allowed number of output tokens", Before: "9000", After: "8192"},
			{Refusal: "system.0.cache_control: Extra inputs are not permitted", Before: "cache_control"},
			{Refusal: "tools.0.custom.eager_input_streaming: Extra inputs are not permitted", Before: "eager_input_streaming"},
			{Refusal: "tools.0.custom.input_schema: JSON schema is invalid", Before: `"tools"`},
		},
		"claude-3-7": {
			{Refusal: "'claude-3-7' does not support thinking.", Before: "budget_tokens"},
			{Refusal: "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `text`.", Before: "budget_tokens"},
		},
	} {
		for _, repair := range repairs {
			repair.Check(t, "anthropic", name, newModel, apitest.Everything("other/m"))
		}
	}
}

func TestAModelThatAlwaysThinksGetsTheLowestEffortForNone(t *testing.T) {
	request := apitest.Hello()
	request.Effort = "none"
	for _, refusal := range []string{
		`"thinking.type.disabled" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort".`,
		`To turn thinking off on this model, send "thinking": {"type": "between_tools"} instead of {"type": "disabled"}.`,
	} {
		repair := apitest.Repair{Refusal: refusal, Before: "disabled", After: `"effort":"low"`}
		repair.Check(t, "anthropic", "claude-sonnet-5-6", newModel, request)
	}
}

func TestThinkingThatIsBoundToAnotherPrefixIsBlamedAndNoParameter(t *testing.T) {
	provider := apitest.Script(apitest.Refusal("messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a " +
		"different conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\"."))
	request := apitest.Exchange("anthropic/claude-sonnet-5-6", apitest.Reasoning("", "signed"), apitest.Call("a", "f", "{}"))
	request.Effort = "high"
	assert.Equal(t, turn.FailureReasoning, apitest.Send(t, New(provider.Config("", "claude-sonnet-5-6")), request).Kind())
	assert.Contains(t, provider.Last(), `{"type":"thinking","thinking":"","signature":"signed"}`)
}

func TestListFollowsPages(t *testing.T) {
	provider := apitest.Script(
		apitest.Reply{Body: `{"data":[{"id":"a","max_input_tokens":200,"max_tokens":50}],"has_more":true,"last_id":"a"}`},
		apitest.Reply{Body: `{"data":[{"id":"b","max_input_tokens":null}]}`})
	models, err := New(provider.Config("anthropic", "")).List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []turn.ModelInfo{{Provider: "anthropic", Name: "a", ContextWindow: 200, MaxOutputTokens: 50}, {Provider: "anthropic", Name: "b"}}, models)
	assert.Equal(t, "a", provider.Requests[1].URL.Query().Get("after_id"))
}

func TestTheOutputLimitIsTheModelsOwnAsFarAsTheWindowHasRoom(t *testing.T) {
	for want, test := range map[string]struct {
		info turn.ModelInfo
		text int
	}{
		"128000": {info: turn.ModelInfo{MaxOutputTokens: 128_000, ContextWindow: 1_000_000}},
		"49990":  {info: turn.ModelInfo{MaxOutputTokens: 64_000, ContextWindow: 200_000}, text: 450_000},
		"32000":  {info: turn.ModelInfo{MaxOutputTokens: 64_000, ContextWindow: 200_000}, text: 590_000},
		"8192":   {info: turn.ModelInfo{MaxOutputTokens: 8192, ContextWindow: 8192}},
	} {
		provider := apitest.Script(apitest.Stream(stop))
		request := turn.Request{Messages: []history.Message{history.UserMessage(strings.Repeat("a", test.text))}, Info: test.info}
		apitest.Send(t, New(provider.Config("", "m")), request)
		assert.Contains(t, clip.Head(provider.Last(), 60), `"max_tokens":`+want+",")
	}
}

func TestARefusalGivesItsReason(t *testing.T) {
	for details, want := range map[string]string{
		`{"type":"refusal","category":"cyber","explanation":"Blocked."}`: "Blocked. (category: cyber)",
		`{"type":"refusal","category":"bio","explanation":null}`:         "(category: bio)",
		`null`: "",
	} {
		provider := apitest.Script(apitest.Stream(`{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":`+details+`}}`, stop))
		assert.Equal(t, want, apitest.Send(t, New(provider.Config("", "m")), apitest.Hello()).Reason)
	}
}

func TestAPDFIsADocument(t *testing.T) {
	provider := apitest.Script(apitest.Stream(stop))
	apitest.Send(t, New(provider.Config("", "m")), apitest.WithPDFs("anthropic/m"))
	const document = `{"type":"document","title":"a.pdf","source":{"type":"base64","media_type":"application/pdf","data":"cGRm"}`
	assert.Equal(t, 2, strings.Count(provider.Last(), document))
	assert.Contains(t, provider.Last(), `"content":[{"type":"text","text":"done"},`+document)
}

func TestTheCloudsAreReachedInTheirOwnWays(t *testing.T) {
	provider := apitest.Script(apitest.Stream(stop))
	config := provider.Config("vertex", "claude-haiku-4-5@20251001")
	config.BaseURL = "http://model.test/v1/projects/p/locations/l"
	apitest.Send(t, New(config), apitest.Hello())
	request := provider.Requests[0]
	assert.Equal(t, config.BaseURL+"/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict", request.URL.String())
	assert.Equal(t, "Bearer "+apitest.Key, request.Header.Get("Authorization"))
	assert.Empty(t, request.Header.Get("X-Api-Key"))
	assert.Contains(t, provider.Last(), `{"anthropic_version":"vertex-2023-10-16","stream":true,"max_tokens":64000`)
	assert.NotContains(t, provider.Last(), `"model"`)

	config = provider.Config("bedrock", "global.anthropic.claude-sonnet-5")
	config.BaseURL = "http://model.test/anthropic"
	bedrock := New(config)
	apitest.Send(t, bedrock, apitest.Hello())
	assert.Equal(t, "/anthropic/v1/messages", provider.Requests[1].URL.Path)
	assert.Equal(t, apitest.Key, provider.Requests[1].Header.Get("X-Api-Key"))
	listed, err := bedrock.List(t.Context())
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(listed, func(info turn.ModelInfo) bool { return info.Name == config.Name }))
	assert.Len(t, provider.Requests, 2, "Bedrock has no list to ask for")
}

func FuzzDecoder(f *testing.F) { apitest.FuzzStream(f, newModel, fullStream()) }
