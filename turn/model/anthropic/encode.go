package anthropic

import (
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// What some models and gateways refuse.
var (
	eagerInput = &api.Feature{
		Refusals: []string{"eager_input_streaming"},
		Change:   "A call's arguments arrive all at once, so a very long one may pass stall_timeout.",
	}
	cacheControl = &api.Feature{Refusals: []string{"cache_control"}, Change: "Cache breakpoints are left out."}
)

// redactedPrefix marks the State of thinking that came encrypted. Any other State is a signature.
const redactedPrefix = "redacted:"

type encoder struct {
	*jsonio.Writer
	attempt *api.Attempt
}

// encode puts the messages last, so that a session's requests only grow at the end.
func encode(attempt *api.Attempt) []byte {
	e := encoder{Writer: attempt.Writer(), attempt: attempt}
	usual := usualLimit(attempt.Effort)
	limit := attempt.Limit(attempt.OwnLimit(usual, usual))
	e.Object(func() {
		if onVertex(attempt) {
			e.Field("anthropic_version", "vertex-2023-10-16")
		} else {
			e.Field("model", attempt.Model)
		}
		e.Key("stream").Raw("true")
		e.Key("max_tokens").Int(limit)
		e.thinking(limit)
		if len(attempt.Tools) > 0 || attempt.WebSearch {
			e.Key("tools").Array(e.tools)
		}
		if !api.IsBlank(attempt.System) {
			e.Key("system").Array(func() { e.block(history.Text(attempt.System), true) })
		}
		e.Key("messages").Array(e.messages)
	})
	return e.Bytes()
}

// usualLimit is the output limit of a model whose own is unknown. The format requires one, and thinking counts towards it.
func usualLimit(effort string) int {
	if effort == "xhigh" || effort == "max" {
		return 64000
	}
	return 32000
}

func (e *encoder) tools() {
	for _, tool := range e.attempt.Tools {
		e.Object(func() {
			e.Field("name", tool.Name)
			e.Optional("description", tool.Description)
			e.Key("input_schema").Raw(string(tool.Schema))
			// Without this the server holds each argument back until it is whole, which looks like a stall.
			if e.attempt.Uses(eagerInput) {
				e.Key("eager_input_streaming").Raw("true")
			}
		})
	}
	if e.attempt.WebSearch {
		e.searchTool()
	}
}

// messages sets two breakpoints: at the end, and where the request before this one ended.
// The provider looks back only twenty blocks from a breakpoint, which parallel calls can exceed.
func (e *encoder) messages() {
	messages := e.attempt.Messages
	previousEnd := -1
	for i, message := range messages {
		if message.Role == history.RoleAssistant {
			previousEnd = i - 1
		}
	}
	for i, message := range messages {
		blocks := withImagesOfFailures(message.Blocks)
		last := len(blocks) - 1
		for last >= 0 && !sendable(blocks[last]) {
			last--
		}
		if last < 0 {
			continue
		}
		role := history.RoleUser
		if message.Role == history.RoleAssistant {
			role = history.RoleAssistant
		}
		breakpoint := role == history.RoleUser && (i == previousEnd || i == len(messages)-1)
		e.Object(func() {
			e.Field("role", string(role))
			e.Key("content").Array(func() {
				for j, block := range blocks {
					if sendable(block) {
						e.block(block, breakpoint && j == last)
					}
				}
			})
		})
	}
}

// withImagesOfFailures puts the images of failed calls after the last result. The provider refuses them inside one.
func withImagesOfFailures(blocks []history.Block) []history.Block {
	all := slices.Clip(blocks)
	for _, block := range blocks {
		if block.Result != nil && block.Result.Failed {
			all = append(all, api.ResultImages(block)...)
		}
	}
	return all
}

// sendable is false for blank text and unsigned thinking, which the provider refuses.
func sendable(block history.Block) bool {
	if block.Kind == history.BlockReasoning {
		return block.State != ""
	}
	return block.Image != nil || block.Call != nil || block.Result != nil || !api.IsBlank(block.Text)
}

func (e *encoder) block(block history.Block, breakpoint bool) {
	if verbatim, ok := strings.CutPrefix(block.State, verbatimPrefix); ok && jsonio.Is('{', verbatim) {
		e.Raw(verbatim)
		return
	}
	e.Object(func() {
		switch {
		case block.Kind == history.BlockReasoning:
			e.reasoning(block)
		case block.Image != nil:
			e.image(block.Image)
		case block.Call != nil:
			e.Field("type", "tool_use")
			e.Field("id", api.CallID(block.Call))
			e.Field("name", block.Call.Name)
			e.Key("input").Raw(api.Arguments(block.Call))
		case block.Result != nil:
			e.result(block.Result)
		default:
			e.Field("type", "text")
			e.Field("text", block.Text)
		}
		if breakpoint && e.attempt.Uses(cacheControl) {
			e.Key("cache_control").Raw(`{"type":"ephemeral"}`)
		}
	})
}

func (e *encoder) reasoning(block history.Block) {
	if data, redacted := strings.CutPrefix(block.State, redactedPrefix); redacted {
		e.Field("type", "redacted_thinking")
		e.Field("data", data)
		return
	}
	e.Field("type", "thinking")
	e.Field("thinking", block.Text)
	e.Field("signature", block.State)
}

func (e *encoder) image(image *history.Image) {
	if image.IsPDF() {
		e.Field("type", "document")
		e.Optional("title", image.Name)
	} else {
		e.Field("type", "image")
	}
	e.Key("source").Object(func() {
		e.Field("type", "base64")
		e.Field("media_type", image.MIME)
		e.Key("data").Base64("", image.Data)
	})
}

func (e *encoder) result(result *history.ToolResult) {
	e.Field("type", "tool_result")
	e.Field("tool_use_id", api.ResultID(result))
	if result.Failed {
		e.Key("is_error").Raw("true")
	}
	if len(result.Images) == 0 || result.Failed {
		e.Field("content", api.ResultText(result))
		return
	}
	e.Key("content").Array(func() {
		e.block(history.Text(api.ResultText(result)), false)
		for i := range result.Images {
			e.Object(func() { e.image(&result.Images[i]) })
		}
	})
}
