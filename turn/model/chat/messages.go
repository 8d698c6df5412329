package chat

import (
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

func (e *encoder) messages() {
	if !api.IsBlank(e.attempt.System) {
		e.Object(func() {
			e.Field("role", "system")
			e.textContent(e.attempt.System, true)
		})
	}
	for i, message := range e.attempt.Messages {
		final := i == len(e.attempt.Messages)-1
		switch message.Role {
		case history.RoleUser:
			e.user(message.Blocks, final)
		case history.RoleAssistant:
			e.assistant(message.Blocks)
		case history.RoleTool:
			e.results(message.Blocks, final)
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

func (e *encoder) user(blocks []history.Block, final bool) {
	if e.last != "" && e.last != history.RoleAssistant && (e.quirks.alternate || !e.attempt.Uses(adjacentUsers)) {
		e.assistant([]history.Block{history.Text("Noted.")})
	}
	e.message(history.RoleUser, func() {
		if !slices.ContainsFunc(blocks, func(b history.Block) bool { return b.Image != nil }) {
			e.textContent(join(blocks, history.BlockText, "\n\n"), final)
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

// textContent writes a message's content as a string, since not every server takes parts.
// Where a cached prefix ends, and the provider must be told so, it writes one marked part.
func (e *encoder) textContent(text string, endsPrefix bool) {
	if !endsPrefix || !e.quirks.cacheMarks || !e.attempt.Uses(cacheControl) {
		e.Field("content", text)
		return
	}
	e.Key("content").Array(func() {
		e.Object(func() {
			e.Field("type", "text")
			e.Field("text", text)
			e.Key("cache_control").Raw(`{"type":"ephemeral"}`)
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
	dataURL := func(key string) { e.Key(key).Base64("data:"+image.MIME+";base64,", image.Data) }
	e.Object(func() {
		switch {
		case !image.IsPDF():
			e.Field("type", "image_url")
			e.Key("image_url").Object(func() { dataURL("url") })
		case e.quirks.documentURL:
			e.Field("type", "document_url")
			dataURL("document_url")
		default:
			e.Field("type", "file")
			e.Key("file").Object(func() {
				e.Field("filename", api.FileName(image))
				dataURL("file_data")
			})
		}
	})
}

func (e *encoder) assistant(blocks []history.Block) {
	text := join(blocks, history.BlockText, "")
	reasoning := join(blocks, history.BlockReasoning, "")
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
func (e *encoder) results(blocks []history.Block, final bool) {
	for i, block := range blocks {
		if result := block.Result; result != nil {
			e.message(history.RoleTool, func() {
				e.Field("tool_call_id", api.ResultID(result))
				e.textContent(api.ResultText(result), final && i == len(blocks)-1)
			})
		}
	}
	if images := api.ResultImages(blocks...); images != nil {
		e.user(images, false)
	}
}

// join joins the text of the blocks of one kind. There is seldom more than one, which isn't copied.
func join(blocks []history.Block, kind history.BlockKind, separator string) string {
	texts := make([]string, 0, 4) // on the stack
	for _, block := range blocks {
		if block.Kind == kind && block.Text != "" {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, separator)
}
