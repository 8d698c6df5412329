package chat

import (
	"slices"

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
	if limit := a.Limit(0); limit > 0 {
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

func (e *encoder) messages() {
	if !api.IsBlank(e.attempt.System) {
		e.Object(func() {
			e.Field("role", "system")
			e.Field("content", e.attempt.System)
		})
	}
	for _, message := range e.attempt.Messages {
		switch message.Role {
		case history.RoleUser:
			e.user(message.Blocks)
		case history.RoleAssistant:
			e.assistant(message.Blocks)
		case history.RoleTool:
			e.results(message.Blocks)
		}
	}
}

func (e *encoder) message(role history.Role, members func()) {
	e.last = role
	e.Object(func() {
		e.Field("role", string(role))
		members()
	})
}

func (e *encoder) user(blocks []history.Block) {
	if e.last != "" && e.last != history.RoleAssistant && (e.quirks.alternate || !e.attempt.Uses(adjacentUsers)) {
		e.assistant([]history.Block{history.Text("Noted.")})
	}
	e.message(history.RoleUser, func() {
		if !slices.ContainsFunc(blocks, func(b history.Block) bool { return b.Image != nil }) {
			e.Field("content", join(blocks, history.BlockText, "\n\n")) // not every server takes parts
			return
		}
		e.Key("content").Array(func() {
			for _, block := range blocks {
				if block.Image != nil {
					e.image(block.Image)
				} else if !api.IsBlank(block.Text) {
					e.text(block.Text)
				}
			}
		})
	})
}

func (e *encoder) text(text string) {
	e.Object(func() {
		e.Field("type", "text")
		e.Field("text", text)
	})
}

func (e *encoder) image(image *history.Image) {
	e.Object(func() {
		e.Field("type", "image_url")
		e.Key("image_url").Object(func() { e.Key("url").Base64("data:"+image.MIME+";base64,", image.Data) })
	})
}

func (e *encoder) assistant(blocks []history.Block) {
	text, reasoning := join(blocks, history.BlockText, ""), join(blocks, history.BlockReasoning, "")
	state := ""
	if i := slices.IndexFunc(blocks, func(b history.Block) bool { return b.Kind == history.BlockReasoning }); i >= 0 {
		state = blocks[i].State
	}
	hasCalls := slices.ContainsFunc(blocks, func(b history.Block) bool { return b.Call != nil })
	e.message(history.RoleAssistant, func() {
		switch {
		case state == stateParts:
			e.Key("content").Array(func() { e.thinkingParts(reasoning, text) })
		case hasCalls && api.IsBlank(text):
			e.Key("content").Raw("null")
		default:
			e.Field("content", text)
		}
		e.reasoning(reasoning, state)
		if hasCalls {
			e.Key("tool_calls").Array(func() { e.calls(blocks) })
		}
	})
}

func (e *encoder) thinkingParts(reasoning, text string) {
	e.Object(func() {
		e.Field("type", "thinking")
		e.Key("thinking").Array(func() { e.text(reasoning) })
	})
	if !api.IsBlank(text) {
		e.text(text)
	}
}

func (e *encoder) reasoning(text, state string) {
	switch {
	case state == stateParts:
	case jsonio.Is('[', state):
		e.Key("reasoning_details").Raw(state)
	case e.quirks.alwaysReasoning || !e.attempt.Uses(bareCalls):
		e.Field("reasoning_content", text)
	case text == "" || !e.attempt.Uses(returnedReasoning):
	case state == stateReasoning:
		e.Field("reasoning", text)
	default:
		e.Field("reasoning_content", text)
	}
}

func (e *encoder) calls(blocks []history.Block) {
	first := true
	for _, block := range blocks {
		if block.Call == nil {
			continue
		}
		e.Object(func() {
			e.Field("id", api.CallID(block.Call))
			e.Field("type", "function")
			e.Key("function").Object(func() {
				e.Field("name", block.Call.Name)
				e.Field("arguments", api.Arguments(block.Call))
			})
			if jsonio.Is('{', block.State) {
				e.Key("extra_content").Raw(block.State)
			} else if first && !e.attempt.Uses(unsignedCalls) {
				e.Key("extra_content").Raw(placeholderSignature)
			}
		})
		first = false
	}
}

// results sends the images after the last result, as the user's: a tool's message holds only text.
func (e *encoder) results(blocks []history.Block) {
	for _, block := range blocks {
		if result := block.Result; result != nil {
			e.message(history.RoleTool, func() {
				e.Field("tool_call_id", api.ResultID(result))
				e.Field("content", api.ResultText(result))
			})
		}
	}
	if images := api.ResultImages(blocks); images != nil {
		e.user(images)
	}
}

// join joins the text of the blocks of one kind. There is seldom more than one, which isn't copied.
func join(blocks []history.Block, kind history.BlockKind, separator string) string {
	text := ""
	for _, block := range blocks {
		switch {
		case block.Kind != kind || block.Text == "":
		case text == "":
			text = block.Text
		default:
			text += separator + block.Text
		}
	}
	return text
}
