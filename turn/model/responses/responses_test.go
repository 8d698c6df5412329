package responses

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

const (
	completed = `{"type":"response.completed","response":{"status":"completed","error":null}}`
	thought   = `{"type":"reasoning","id":"rs","summary":[{"type":"summary_text","text":"a"},{"type":"summary_text","text":"b"}],"encrypted_content":"secret"}`
	message   = `{"id":"msg","type":"message","role":"assistant","phase":"commentary","status":"completed","content":[{"type":"output_text","text":"ok","annotations":[]}]}`
	call      = `{"id":"fc","type":"function_call","call_id":"c","name":"f","arguments":"{\"x\":1}"}`
)

func at(index int, kind, members string) string {
	return fmt.Sprintf(`{"type":"response.%s","output_index":%d,%s}`, kind, index, members)
}

func newModel(c model.Config) turn.Model { return New(c) }

func receive(t *testing.T, data ...string) apitest.Result {
	return apitest.Send(t, New(apitest.Script(apitest.Stream(data...)).Config("", "m")), apitest.Hello())
}

func fullStream() apitest.Reply {
	return apitest.Stream(
		at(0, "output_item.added", `"item":{"type":"reasoning","id":"rs","encrypted_content":"early"}`),
		at(0, "reasoning_summary_part.added", `"part":{}`), at(0, "reasoning_summary_text.delta", `"delta":"a"`),
		at(0, "reasoning_summary_part.added", `"part":{}`), at(0, "reasoning_summary_text.delta", `"delta":"b"`),
		at(1, "output_item.added", `"item":{"type":"message"}`), at(1, "output_text.delta", `"item_id":"other","delta":"ok"`),
		at(1, "output_item.done", `"item":`+message), at(0, "output_item.done", `"item":`+thought),
		at(2, "output_item.added", `"item":{"type":"function_call"}`), at(2, "function_call_arguments.delta", `"delta":"{\"x\""`),
		at(2, "output_item.done", `"item":`+call),
		`{"type":"response.completed","response":{"output":[`+thought+`,`+message+`,`+call+`],`+
			`"usage":{"input_tokens":9,"output_tokens":4,"input_tokens_details":{"cached_tokens":8},"cost":0.5}}}`, "[DONE]")
}

func TestAWholeAnswerIsReadAndGoesBackUnchanged(t *testing.T) {
	provider := apitest.Script(fullStream())
	m := New(provider.Config("", "m"))
	result := apitest.Send(t, m, apitest.Hello())
	assert.Equal(t, []turn.Delta{{Text: "a", Reasoning: true}, {Text: "\n\n", Reasoning: true}, {Text: "b", Reasoning: true}, {Text: "ok"}}, result.Deltas)
	assert.Equal(t, [4]int{9, 4, 8, -1}, apitest.Counts(result.Usage))
	assert.Equal(t, new(history.Dollar/2), result.Usage.Cost)
	apitest.Send(t, m, apitest.Exchange("openai/m", result.Blocks...))
	assert.Contains(t, provider.Last(), thought+","+message+","+strings.TrimSuffix(call, "}")+`,"status":"completed"}`)
}

func TestItemsThatWereNeverStreamedComeFromTheFinalOutput(t *testing.T) {
	result := receive(t, `{"type":"response.output_text.delta","item_id":"msg","delta":"o"}`,
		`{"type":"response.completed","response":{"output":[{"type":"web_search_call"},`+message+`,`+call+`]}}`)
	assert.Equal(t, []history.Block{
		apitest.WithState(history.Text("ok"), "msg commentary"), apitest.WithState(apitest.Call("c", "f", `{"x":1}`), "fc"),
	}, result.Blocks)
}

func TestReasoningInFullIsKeptAndAnEmptyItemIsNot(t *testing.T) {
	const full = `{"type":"reasoning","id":"rs","summary":[],"content":[{"type":"reasoning_text","text":"hm"}]}`
	result := receive(t, at(0, "reasoning_text.delta", `"delta":"hm"`), at(0, "output_item.done", `"item":`+full),
		at(1, "output_item.done", `"item":{"type":"reasoning","id":"unstored","summary":[]}`), completed)
	assert.Equal(t, []history.Block{apitest.Reasoning("hm", full)}, result.Blocks)
}

func TestReasoningAndItsItemGoBackOnlyTogether(t *testing.T) {
	provider := apitest.Script(apitest.Stream(completed))
	request := apitest.Exchange("openai/m", apitest.WithState(history.Text("ok"), "msg_1"), apitest.Reasoning("a", thought))
	apitest.Send(t, New(provider.Config("", "m")), request)
	assert.NotContains(t, provider.Last(), "msg_1")
	assert.NotContains(t, provider.Last(), "secret")
}

func TestHowAStreamEnds(t *testing.T) {
	for last, want := range map[string]struct {
		finish turn.Finish
		kind   turn.FailureKind
	}{
		completed: {},
		`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`: {finish: turn.FinishLength},
		`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`:    {finish: turn.FinishRefusal},
		`{"type":"response.failed","response":{"error":{"code":"server_error","message":"oops"}}}`:        {kind: turn.FailureTransient},
		`{"type":"response.failed","response":{}}`:                                                        {kind: turn.FailureTransient},
		`{"type":"error","code":"context_length_exceeded","message":"too long"}`:                          {kind: turn.FailureOverflow},
		`{"type":"error","error":{"code":"insufficient_quota","message":"pay"}}`:                          {kind: turn.FailureFatal},
		"[DONE]": {kind: turn.FailureTransient},
	} {
		result := receive(t, at(0, "output_text.delta", `"delta":"a"`), last)
		assert.Equal(t, want.finish, result.Finish, last)
		assert.Equal(t, want.kind, result.Kind(), last)
	}
	assert.Equal(t, turn.FinishRefusal, receive(t, at(0, "refusal.delta", `"delta":"no"`), completed).Finish)
}

func TestAWholeRequest(t *testing.T) {
	provider := apitest.Script(apitest.Stream(completed))
	result := apitest.Send(t, New(provider.Config("openai", "m")), apitest.Everything("openai/m"))
	const image = `{"type":"input_image","detail":"auto","image_url":"data:image/png;base64,cG5n"}`
	assert.JSONEq(t, `{"model":"m","stream":true,"store":false,"include":["reasoning.encrypted_content"],
		"reasoning":{"effort":"high","summary":"auto"},"max_output_tokens":9000,"prompt_cache_key":"s1",
		"tools":[{"type":"function","name":"read","description":"Reads.","strict":false,"parameters":{"type":"object","properties":{}}}],
		"instructions":"Be brief.","input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"},`+image+`]},
		{"type":"message","role":"assistant","content":"Looking."},
		{"type":"function_call","call_id":"c1","name":"read","arguments":"{\"path\":\"a\"}","status":"completed"},
		{"type":"function_call_output","call_id":"c1","output":[{"type":"input_text","text":"done"},`+image+`]}]}`, provider.Last())
	assert.Equal(t, "high", result.Effort)
	assert.Equal(t, "https://api.openai.com/v1/responses", provider.Requests[0].URL.String())
}

func TestRefusedParametersAreRepairedAndRemembered(t *testing.T) {
	for _, repair := range []apitest.Repair{
		{Refusal: "Encrypted content is not supported with this model.", Before: "include"},
		{Refusal: "Your organization must be verified to generate reasoning summaries.", Before: "summary"},
		{Refusal: "Unsupported parameter: 'reasoning.effort' is not supported with this model.", Before: "effort"},
		{Refusal: "Unknown parameter: 'prompt_cache_key'.", Before: "prompt_cache_key"},
		{Refusal: "Unknown parameter: 'input[2].status'.", Before: "status"},
		{Refusal: "Unsupported parameter: max_output_tokens", Before: "max_output_tokens"},
		{Refusal: "Invalid 'max_output_tokens': Expected a value <= 4096", Before: "9000", After: "4096"},
	} {
		repair.Check(t, "openai", "m", newModel, apitest.Everything("openai/m"))
	}
}

func TestAPDFIsAnInputFile(t *testing.T) {
	provider := apitest.Script(apitest.Stream(completed))
	apitest.Send(t, New(provider.Config("", "m")), apitest.WithPDFs("openai/m"))
	assert.Equal(t, 2, strings.Count(provider.Last(), `{"type":"input_file","filename":"a.pdf","file_data":"data:application/pdf;base64,cGRm"}`))
}

func TestASearchGivesThePagesItCitesAndItsCount(t *testing.T) {
	const cited = `{"type":"url_citation","url":"https://a.test","title":"A"}`
	provider := apitest.Script(apitest.Stream(
		at(0, "output_item.done", `"item":{"type":"web_search_call","action":{"type":"search"}}`),
		at(1, "output_item.done", `"item":{"type":"web_search_call","action":{"type":"open_page"}}`),
		at(2, "output_item.done", `"item":{"type":"message","content":[{"text":"Found.","annotations":[`+cited+`,`+cited+`]}]}`), completed))
	result := apitest.Send(t, New(provider.Config("", "m")), apitest.Search())
	assert.Contains(t, provider.Last(), `"tools":[{"type":"web_search"}]`)
	assert.Equal(t, []turn.Source{{URL: "https://a.test", Title: "A"}}, result.Sources)
	assert.Equal(t, 1, result.Usage.Searches)
}

func TestASearchThatCitesNothingGivesThePagesItFound(t *testing.T) {
	found := at(0, "output_item.done", `"item":{"type":"web_search_call","action":{"sources":[{"type":"api"},{"url":"https://a.test"}]}}`)
	provider := apitest.Script(apitest.Stream(found, completed))
	assert.Equal(t, []turn.Source{{URL: "https://a.test"}}, apitest.Send(t, New(provider.Config("", "m")), apitest.Search()).Sources)
	assert.Contains(t, provider.Last(), `"include":["web_search_call.action.sources"]`)
}

func TestAzuresBaseModelsAreNotOfferedAsDeployments(t *testing.T) {
	models, err := New(apitest.Script(apitest.Reply{Body: `{"data":[{"id":"gpt-5"}]}`}).Config("azure", "")).List(t.Context())
	require.NoError(t, err)
	assert.Empty(t, models)
}

func TestListLeavesOutModelsThatCannotChat(t *testing.T) {
	provider := apitest.Script(apitest.Reply{Body: `{"data":[{"id":"whisper-1"},{"id":"gpt-5"}]}`})
	models, err := New(provider.Config("openai", "")).List(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []turn.ModelInfo{{Provider: "openai", Name: "gpt-5", ContextWindow: 272_000}}, models)
}

func TestAWindowThatTheListLeavesOutIsThatOfTheModelsFamily(t *testing.T) {
	preset, _ := model.Lookup("openai")
	for entry, window := range map[string]int{
		`"id":"` + preset.DefaultModel + `"`: 272_000,
		`"id":"gpt-5.2-chat-latest"`:         128_000,
		`"id":"gpt-4.1-mini"`:                1_047_576,
		`"id":"o3"`:                          200_000,
		`"id":"gpt-5","context_length":64`:   64,
		`"id":"gpt-oss-20b"`:                 0,
	} {
		models, err := New(apitest.Script(apitest.Reply{Body: `{"data":[{` + entry + `}]}`}).Config("openai", "")).List(t.Context())
		require.NoError(t, err)
		require.Len(t, models, 1)
		assert.Equal(t, window, models[0].ContextWindow, entry)
	}
}

func TestAzureTakesItsOwnHeaderAndPath(t *testing.T) {
	provider := apitest.Script(fullStream())
	apitest.Send(t, New(provider.Config("azure", "m")), apitest.Hello())
	assert.Equal(t, "/openai/v1/responses", provider.Requests[0].URL.Path)
	assert.Equal(t, apitest.Key, provider.Requests[0].Header.Get("Api-Key"))
	assert.Empty(t, provider.Requests[0].Header.Get("Authorization"))
}

func FuzzDecoder(f *testing.F) { apitest.FuzzStream(f, newModel, fullStream()) }
