package chat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/internal/apitest"
)

const done = "[DONE]"

func says(delta string) string {
	return `{"id":"c","choices":[{"index":0,"delta":` + delta + `,"finish_reason":null}]}`
}
func calls(fragment string) string { return says(`{"tool_calls":[` + fragment + `]}`) }
func finishes(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func receive(t *testing.T, data ...string) apitest.Result {
	return apitest.Send(t, New(apitest.Script(apitest.Stream(data...)).Config("", "m")), apitest.Hello())
}

func TestAnAnswerPastItsLimitsIsRefused(t *testing.T) {
	batch := func(count int) string {
		fragments := make([]string, count)
		for i := range fragments {
			fragments[i] = fmt.Sprintf(`{"index":%d,"function":{"name":"f"}}`, i)
		}
		return calls(strings.Join(fragments, ","))
	}
	assert.Len(t, receive(t, batch(1000), done).Blocks, 1000)
	assert.ErrorContains(t, receive(t, batch(1001), done).Failure, "the model's answer has more than 1000 tool calls")
	assert.ErrorContains(t, receive(t, calls(strings.Repeat("{},", 300_000)+"{}"), done).Failure, "has more than 500000 items")
}

func TestCallsAreAssembledHoweverTheyAreSplit(t *testing.T) {
	call := apitest.Call
	two := []history.Block{call("a", "f", `{"x":1}`), call("b", "g", `{"y":2}`)}
	const a, b = `"id":"a","function":{"name":"f","arguments":"{\"x\":1}"}}`, `"id":"b","function":{"name":"g","arguments":"{\"y\":2}"}}`
	const head, tail = `{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\":"}}`, `"arguments":"1}"}}`
	for name, test := range map[string]struct {
		fragments []string
		want      []history.Block
	}{
		"no index":          {[]string{`{` + a, `{` + b}, two},
		"index always zero": {[]string{`{"index":0,` + a, `{"index":0,` + b}, two},
		"index from one":    {[]string{`{"index":1,` + a, `{"index":2,` + b}, two},
		"in one chunk":      {[]string{`{"index":0,` + a + `,{"index":1,` + b}, two},
		"interleaved":       {[]string{head, `{"index":1,` + b, `{"index":0,"function":{` + tail}, two},
		"by id alone":       {[]string{head, `{` + b, `{"id":"a","function":{` + tail}, two},
		"empty id and name": {[]string{head, `{"index":0,"id":"","function":{"name":"",` + tail}, two[:1]},
		"null id and name":  {[]string{head, `{"index":0,"id":null,"function":{"name":null,` + tail}, two[:1]},
		"repeated header":   {[]string{head, `{"index":0,"id":"a","function":{"name":"f",` + tail}, two[:1]},
		"repeated whole":    {[]string{`{"index":0,` + a, `{"index":0,` + a}, two[:1]},
		"object arguments":  {[]string{`{"id":"a","function":{"name":"f","arguments":{"x":1}}}`}, two[:1]},
		"no arguments":      {[]string{`{"id":0,"function":{"name":"f","arguments":""}}`}, []history.Block{call("0", "f", "{}")}},
		"truncated":         {[]string{head}, []history.Block{call("a", "f", `{"x":`)}},
		"one id for two":    {[]string{`{"index":0,` + a, `{"index":1,` + a}, []history.Block{two[0], two[0]}},
		"no id or index": {
			[]string{`{"function":{"name":"f","arguments":"{}"}}`, `{"function":{"name":"f","arguments":"{}"}}`},
			[]history.Block{call("", "f", "{}"), call("", "f", "{}")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var stream []string
			for _, fragment := range test.fragments {
				stream = append(stream, calls(fragment))
			}
			assert.Equal(t, test.want, receive(t, append(stream, finishes("stop"), done)...).Blocks)
		})
	}
}

func TestReasoningIsReadInEveryForm(t *testing.T) {
	for delta, state := range map[string]string{
		`{"reasoning_content":"hm","content":null}`:                                  "",
		`{"reasoning_content":"hm","reasoning":"hm"}`:                                "",
		`{"reasoning":"hm","content":""}`:                                            stateReasoning,
		`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]}`: stateParts,
		`{"reasoning":"hm","reasoning_details":[{"type":"t","text":"hm"}]}`:          `[{"type":"t","index":0,"text":"hm"}]`,
		`{"reasoning_details":[{"type":"s","summary":"hm"}]}`:                        `[{"type":"s","index":0,"summary":"hm"}]`,
	} {
		result := receive(t, says(delta), says(`{"content":"ok"}`), done)
		assert.Equal(t, []history.Block{apitest.Reasoning("hm", state), history.Text("ok")}, result.Blocks, delta)
		assert.Equal(t, []turn.Delta{{Text: "hm", Reasoning: true}, {Text: "ok"}}, result.Deltas, delta)
	}
}

func TestOddButHarmlessChunksAreAccepted(t *testing.T) {
	result := receive(t, `{"id":"","choices":[],"prompt_filter_results":[{"score":0.5}]}`, "", "keep-alive",
		`{"id":"1","error":null,"choices":[{"delta":{"content":"a\n"}}]}`, `{"id":"2","choices":[{"delta":{"content":"é"}}]}`, done)
	assert.Equal(t, []history.Block{history.Text("a\né")}, result.Blocks)
}

func TestFinishReasons(t *testing.T) {
	text := says(`{"content":"a"}`)
	for name, test := range map[string]struct {
		stream []string
		finish turn.Finish
		kind   turn.FailureKind
	}{
		"only DONE":             {stream: []string{text, done}},
		"only a reason":         {stream: []string{text, finishes("stop")}},
		"calls that never came": {stream: []string{text, finishes("tool_calls"), done}},
		"spent on reasoning":    {stream: []string{says(`{"reasoning":"a"}`), finishes("length")}, finish: turn.FinishLength},
		"twice":                 {stream: []string{text, finishes("length"), finishes("stop"), done}, finish: turn.FinishLength},
		"filtered":              {stream: []string{finishes("content_filter")}, finish: turn.FinishRefusal},
		"declined":              {stream: []string{says(`{"refusal":"no"}`), finishes("stop")}, finish: turn.FinishRefusal},
		"gave up":               {stream: []string{text, finishes("error"), done}, kind: turn.FailureTransient},
		"cut in a call":         {stream: []string{calls(`{"function":{"name":"f","arguments":"{"}}`)}, kind: turn.FailureTransient},
		"cut in a chunk":        {stream: []string{text, text[:20]}, kind: turn.FailureTransient},
		"cut after going on":    {stream: []string{finishes("stop"), text}, kind: turn.FailureTransient},
	} {
		result := receive(t, test.stream...)
		assert.Equal(t, test.kind, result.Kind(), name)
		assert.Equal(t, test.finish, result.Finish, name)
		assert.Empty(t, history.Message{Blocks: result.Blocks}.Calls(), name)
	}
}

func TestUsageIsNormalisedAndNeverSummed(t *testing.T) {
	for usage, want := range map[string][4]int{
		`null`: {-1, -1, -1, -1},
		`{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4,"cache_write_tokens":1}}`: {9, 2, 4, 1},
		`{"prompt_tokens":9,"completion_tokens":2,"total_tokens":30}`:                                                  {9, 21, -1, -1},
		`{"prompt_tokens":9,"completion_tokens":2,"completion_tokens_details":{"reasoning_tokens":3}}`:                 {9, 2, -1, -1},
		`{"prompt_tokens":9,"prompt_cache_hit_tokens":8,"completion_tokens":-1}`:                                       {9, -1, 8, -1},
		`{"prompt_tokens":9,"completion_tokens":null,"cache_read_input_tokens":5,"cache_creation_input_tokens":1}`:     {9, -1, 5, 1},
		`{"prompt_tokens":2,"cache_read_input_tokens":50}`:                                                             {52, -1, 50, -1},
	} {
		result := receive(t, `{"choices":[{"finish_reason":"stop"}],"usage":`+usage+`}`, `{"choices":[],"x_groq":{"usage":`+usage+`}}`, done)
		assert.Equal(t, want, apitest.Counts(result.Usage), usage)
	}
}

func TestReportedCostIsKept(t *testing.T) {
	assert.Equal(t, new(history.Cost(11300)), receive(t, `{"usage":{"cost":1.13e-5}}`, done).Usage.Cost)
	assert.Equal(t, new(history.Cost(500)), receive(t, `{"usage":{"cost_in_usd_ticks":5000}}`, done).Usage.Cost)
	assert.Nil(t, receive(t, `{"usage":{"cost":{"total":1}}}`, done).Usage.Cost)
}

func TestTheVendorsCostIsAddedOnlyWhenTheUsersOwnKeyPaidIt(t *testing.T) {
	for ownKey, want := range map[string]history.Cost{"true": 16 * history.Dollar, "false": history.Dollar} {
		usage := `{"usage":{"cost":1,"is_byok":` + ownKey + `,"cost_details":{"upstream_inference_cost":15}}}`
		assert.Equal(t, &want, receive(t, usage, done).Usage.Cost)
	}
}

func TestAnErrorAfterTheFinishReasonFailsAndKeepsUsage(t *testing.T) {
	result := receive(t, finishes("length"), `{"error":{"code":400,"message":"too far"},"choices":[{"delta":{}}],"usage":{"prompt_tokens":7}}`, done)
	assert.Equal(t, &turn.ModelError{Kind: turn.FailureFatal, Message: "too far"}, result.Failure)
	assert.Equal(t, new(7), result.Usage.InputTokens)
}

func TestAnAnswerThatIsNotStreamedIsAccepted(t *testing.T) {
	provider := apitest.Script(apitest.Reply{Body: `{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}]}`})
	assert.Equal(t, "ok", apitest.Send(t, New(provider.Config("", "m")), apitest.Hello()).Text())
}

func FuzzDecoder(f *testing.F) {
	apitest.FuzzStream(f, func(c model.Config) turn.Model { return New(c) },
		apitest.Stream(says(`{"reasoning_details":[{"text":"a"}],"content":[{"text":"b"}]}`),
			calls(`{"index":0,"id":"a","extra_content":{},"function":{"name":"f","arguments":"{}"}}`), finishes("stop"), done),
		apitest.Stream(`{"error":{"message":"a","code":429},"usage":{"cost":1}}`))
}
