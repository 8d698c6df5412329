package responses

import (
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// What some models and servers refuse.
var (
	encryptedReasoning = &api.Feature{
		Refusals: []string{"reasoning.encrypted_content", "param=include", "encrypted content is not supported", "parameter: include", "field include"},
		Change:   "Encrypted reasoning is no longer asked for.",
	}
	reasoningSummary = &api.Feature{
		Refusals: []string{"reasoning.summary", "reasoning summaries", "field summary", "parameter: reasoning ", "param=reasoning "},
		Change:   "Summaries of reasoning are no longer asked for.",
	}
	cacheKey    = &api.Feature{Refusals: []string{"prompt_cache_key"}, Change: "prompt_cache_key is left out."}
	callStatus  = &api.Feature{Refusals: []string{"].status", ".status:", "field status"}, Change: "The status of earlier calls is left out."}
	outputLimit = &api.Feature{Refusals: []string{"parameter: max_output_tokens"}, Change: "The output limit is left out."}
)

type encoder struct {
	*jsonio.Writer
	attempt *api.Attempt
}

// encode puts the input last, so that a session's requests only grow at the end.
func encode(attempt *api.Attempt) []byte {
	const smallestLimit = 16
	e := encoder{Writer: attempt.Writer(), attempt: attempt}
	e.Object(func() {
		e.Field("model", attempt.Model)
		e.Key("stream").Raw("true")
		e.Key("store").Raw("false")
		e.reasoningOptions()
		if limit := attempt.Limit(0); limit > 0 && attempt.Uses(outputLimit) {
			e.Key("max_output_tokens").Int(max(limit, smallestLimit))
		}
		if attempt.SessionID != "" && attempt.Uses(cacheKey) {
			e.Field("prompt_cache_key", attempt.CacheKey())
		}
		if len(attempt.Tools) > 0 || attempt.WebSearch {
			e.Key("tools").Array(e.tools)
		}
		e.Optional("instructions", attempt.System)
		e.Key("input").Array(e.input)
	})
	return e.Bytes()
}

func (e *encoder) reasoningOptions() {
	a := e.attempt
	mayReason := !strings.HasPrefix(a.Model, "gpt-4") && !strings.HasPrefix(a.Model, "gpt-3") // this saves them two refusals
	switch {
	case a.WebSearch && len(a.Tools) == 0: // a call of its own, whose reasoning never goes back
		e.Key("include").Raw(`["web_search_call.action.sources"]`)
	case mayReason && a.Uses(encryptedReasoning):
		e.Key("include").Raw(`["reasoning.encrypted_content"]`)
	}
	level := a.Level(a.Effort)
	summarise := mayReason && level != "none" && a.Uses(reasoningSummary)
	if level == "" && !summarise {
		return
	}
	e.Key("reasoning").Object(func() {
		e.Optional("effort", level)
		if summarise {
			e.Field("summary", "auto")
		}
	})
}

func (e *encoder) tools() {
	for _, tool := range e.attempt.Tools {
		e.Object(func() {
			e.Field("type", "function")
			e.Field("name", tool.Name)
			e.Field("description", tool.Description)
			e.Key("strict").Raw("false") // the default would make every optional property required
			e.Key("parameters").Raw(string(tool.Schema))
		})
	}
	if e.attempt.WebSearch {
		e.Raw(`{"type":"web_search"}`)
	}
}

func (e *encoder) input() {
	for _, message := range e.attempt.Messages {
		switch message.Role {
		case history.RoleUser:
			e.user(message.Blocks)
		case history.RoleAssistant:
			e.assistant(message.Blocks)
		case history.RoleTool:
			for _, block := range message.Blocks {
				if block.Result != nil {
					e.result(block.Result)
				}
			}
		}
	}
}

func (e *encoder) user(blocks []history.Block) {
	e.Object(func() {
		e.Field("type", "message")
		e.Field("role", "user")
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
		e.Field("type", "input_text")
		e.Field("text", text)
	})
}

func (e *encoder) image(image *history.Image) {
	e.Object(func() {
		if image.IsPDF() {
			e.Field("type", "input_file")
			e.Field("filename", api.FileName(image))
			e.Key("file_data").Base64("data:"+image.MIME+";base64,", image.Data)
			return
		}
		e.Field("type", "input_image")
		e.Field("detail", "auto")
		e.Key("image_url").Base64("data:"+image.MIME+";base64,", image.Data)
	})
}

// assistant sends a reasoning item only with the item that it led to, and that item's id only
// with the reasoning: the provider refuses either without the other.
func (e *encoder) assistant(blocks []history.Block) {
	isOutput := func(b history.Block) bool {
		return b.Call != nil || b.Kind == history.BlockText && !api.IsBlank(b.Text)
	}
	reasoned := false
	for i, block := range blocks {
		if block.Kind == history.BlockReasoning && jsonio.Is('{', block.State) && slices.ContainsFunc(blocks[i:], isOutput) {
			e.Raw(block.State)
			reasoned = true
		}
		if !isOutput(block) {
			continue
		}
		id, phase, _ := strings.Cut(block.State, " ")
		if !reasoned {
			id = ""
		}
		e.Object(func() {
			e.Optional("id", id)
			if block.Call != nil {
				e.call(block.Call)
			} else {
				e.answer(block.Text, phase, id != "")
			}
		})
	}
}

// answer writes the assistant's text. With its id it must have the whole form of an output item.
func (e *encoder) answer(text, phase string, identified bool) {
	e.Field("type", "message")
	e.Field("role", "assistant")
	e.Optional("phase", phase)
	if !identified {
		e.Field("content", text)
		return
	}
	e.Field("status", "completed")
	e.Key("content").Array(func() {
		e.Object(func() {
			e.Field("type", "output_text")
			e.Field("text", text)
			e.Key("annotations").Raw("[]")
		})
	})
}

func (e *encoder) call(call *history.ToolCall) {
	e.Field("type", "function_call")
	e.Field("call_id", api.CallID(call))
	e.Field("name", call.Name)
	e.Field("arguments", api.Arguments(call))
	if e.attempt.Uses(callStatus) { // as it came: the provider may drop the reasoning before a call that differs
		e.Field("status", "completed")
	}
}

func (e *encoder) result(result *history.ToolResult) {
	e.Object(func() {
		e.Field("type", "function_call_output")
		e.Field("call_id", api.ResultID(result))
		if len(result.Images) == 0 {
			e.Field("output", api.ResultText(result))
			return
		}
		e.Key("output").Array(func() {
			e.text(api.ResultText(result))
			for i := range result.Images {
				e.image(&result.Images[i])
			}
		})
	})
}
