package chat

import (
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// What some servers refuse.
var (
	streamOptions = &api.Feature{
		Refusals: []string{"stream_options", "include_usage"},
		Change:   "stream_options is left out, so token counts may be missing.",
	}
	maxTokens = &api.Feature{
		Refusals: []string{"max_completion_tokens", "parameter: max_tokens", "max_tokens is not supported"},
		Change:   "The output limit is sent as max_completion_tokens.",
	}
	maxCompletionTokens = &api.Feature{
		Refusals: []string{"max_completion_tokens"},
		Change:   "The output limit is sent as max_tokens.",
	}
	// Groq counts the limit against the tokens that a plan allows in a minute.
	unaskedLimit = &api.Feature{
		Refusals: []string{"tokens per minute"},
		Change:   "No output limit is sent, so the provider's own applies.",
		First:    true,
	}
	cacheKey           = &api.Feature{Refusals: []string{"prompt_cache_key"}, Change: "prompt_cache_key is left out."}
	cacheControl       = &api.Feature{Refusals: []string{"cache_control"}, Change: "cache_control is left out."}
	toolsWithReasoning = &api.Feature{
		Refusals: []string{"set reasoning_effort to none"},
		Change:   "Reasoning is turned off: with tools, this model reasons only in the responses format.",
	}
	bareCalls = &api.Feature{
		Refusals: []string{"missing reasoning_content", "reasoning_content is missing", "must be passed back"},
		Change:   "Every message of the assistant is sent with reasoning_content.",
	}
	unsignedCalls = &api.Feature{
		Refusals: []string{"missing a thought_signature"},
		Change:   "Calls that have no thought signature are sent with Google's placeholder.",
	}
	returnedReasoning = &api.Feature{
		Refusals: []string{"reasoning_content", "property reasoning ", "field reasoning ", ".reasoning:", ".reasoning ", ",reasoning]", " reasoning]"},
		Change:   "Earlier reasoning is no longer sent back.",
	}
	adjacentUsers = &api.Feature{
		Refusals: []string{"must alternate", "role user after role tool", "successive user"},
		Change:   "A short reply is put between messages, so that roles alternate.",
	}
)

// The State of a reasoning block says how it arrived, which is how it goes back. It is
// empty for reasoning_content, one of these, or else OpenRouter's array of reasoning_details.
const (
	stateReasoning = "reasoning"
	stateParts     = "parts"
)

const placeholderSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

type encoder struct {
	*jsonio.Writer
	attempt *api.Attempt
	quirks  quirks
	last    history.Role // of the message before
}

// encode puts the messages last, so that a session's requests only grow at the end.
func encode(attempt *api.Attempt, quirks quirks) []byte {
	e := encoder{Writer: attempt.Writer(), attempt: attempt, quirks: quirks}
	e.Object(func() {
		e.Field("model", attempt.Model)
		e.Key("stream").Raw("true")
		e.options()
		e.effort()
		if len(attempt.Tools) > 0 {
			e.Key("tools").Array(e.tools)
		}
		e.Key("messages").Array(e.messages)
	})
	return e.Bytes()
}

func (e *encoder) options() {
	a := e.attempt
	if !e.quirks.impliedUsage && a.Uses(streamOptions) {
		e.Key("stream_options").Raw(`{"include_usage":true}`)
	}
	if limit := a.Limit(e.defaultLimit()); limit > 0 {
		if e.quirks.completionLimit && a.Uses(maxCompletionTokens) || !e.quirks.completionLimit && !a.Uses(maxTokens) {
			e.Key("max_completion_tokens").Int(limit)
		} else {
			e.Key("max_tokens").Int(limit)
		}
	}
	if e.quirks.cacheKey && a.SessionID != "" && a.Uses(cacheKey) {
		e.Field("prompt_cache_key", a.CacheKey())
	}
	if e.quirks.cacheControl && a.Uses(cacheControl) {
		e.Key("cache_control").Raw(`{"type":"ephemeral"}`)
	}
}

// defaultLimit is zero where the provider's own default is high enough.
func (e *encoder) defaultLimit() int {
	const unknown, least, most = 16384, 4096, 65536
	a := e.attempt
	if !e.quirks.lowLimit || a.MaxOutputTokens > 0 || !a.Uses(unaskedLimit) {
		return 0
	}
	return min(a.OwnLimit(unknown, least), most)
}

func (e *encoder) effort() {
	wanted := e.attempt.Effort
	if len(e.attempt.Tools) > 0 && !e.attempt.Uses(toolsWithReasoning) {
		wanted = "none"
	}
	switch level := e.attempt.Level(wanted); {
	case level == "":
	case level == "none" && e.quirks.thinkingSwitch:
		e.Key("thinking").Raw(`{"type":"disabled"}`)
	case e.quirks.nestedEffort:
		e.Key("reasoning").Object(func() { e.Field("effort", level) })
	default:
		e.Field("reasoning_effort", level)
	}
}

func (e *encoder) tools() {
	for _, tool := range e.attempt.Tools {
		e.Object(func() {
			e.Field("type", "function")
			e.Key("function").Object(func() {
				e.Field("name", tool.Name)
				e.Field("description", tool.Description)
				e.Key("parameters").Raw(string(tool.Schema))
			})
		})
	}
}
