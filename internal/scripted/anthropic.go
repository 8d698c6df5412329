package scripted

import (
	"encoding/json"
	"fmt"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// anthropic is Anthropic's Messages.
type anthropic struct{ *sse }

func (a anthropic) start() {
	a.event("message_start", fmt.Sprintf(`,"message":{"id":"msg_%d","type":"message","role":"assistant","model":"scripted",`+
		`"content":[],"stop_reason":null,"usage":{"input_tokens":0,"output_tokens":0}}`, a.id))
}

func (a anthropic) begin(index int, block history.Block) {
	content := `{"type":"text","text":""}`
	switch block.Kind {
	case history.BlockCall:
		content = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%s,"input":{}}`, block.Call.ProviderID, quote(block.Call.Name))
	case history.BlockReasoning:
		content = `{"type":"thinking","thinking":"","signature":""}`
	}
	a.event("content_block_start", fmt.Sprintf(`,"index":%d,"content_block":%s`, index, content))
}

func (a anthropic) delta(index int, block history.Block, text string) {
	switch block.Kind {
	case history.BlockCall:
		a.blockDelta(index, "input_json_delta", "partial_json", text)
	case history.BlockReasoning:
		a.blockDelta(index, "thinking_delta", "thinking", text)
	default:
		a.blockDelta(index, "text_delta", "text", text)
	}
}

func (a anthropic) blockDelta(index int, kind, field, text string) {
	a.event("content_block_delta", fmt.Sprintf(`,"index":%d,"delta":{"type":"%s","%s":%s}`, index, kind, field, quote(text)))
}

func (a anthropic) end(index int, block history.Block) {
	if block.Kind == history.BlockReasoning {
		a.blockDelta(index, "signature_delta", "signature", "scripted")
	}
	a.event("content_block_stop", fmt.Sprintf(`,"index":%d`, index))
}

func (a anthropic) finish(response turn.Response) {
	t, _ := countTokens(response.Usage) // the format has no way to report none
	a.event("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q},"usage":{"input_tokens":%d,"output_tokens":%d,`+
		`"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d}`,
		finishWords{"end_turn", "tool_use", "max_tokens", "refusal"}.of(response),
		t.input-t.cacheRead-t.cacheWrite, t.output, t.cacheRead, t.cacheWrite))
	a.event("message_stop", "")
}

func (a anthropic) fail(status int, message string) {
	a.event("error", `,"error":`+errorObject(status, message))
}

func decodeAnthropic(body []byte) turn.Request {
	var wire struct {
		System   looseText
		Tools    []wireTool
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
	}
	decodeLoosely(body, &wire)
	var c conversation
	c.text("system", wire.System)
	for _, tool := range wire.Tools {
		c.tool(tool)
	}
	for _, message := range wire.Messages {
		var text looseText
		var blocks []struct {
			Type, ID, Name string
			Input          json.RawMessage
			Content        looseText
			ToolUseID      string `json:"tool_use_id"`
			IsError        bool   `json:"is_error"`
		}
		decodeLoosely(message.Content, &text)
		decodeLoosely(message.Content, &blocks)
		for _, block := range blocks {
			if block.Type == "tool_result" {
				c.result(block.ToolUseID, block.Content, block.IsError)
			}
		}
		c.text(message.Role, text)
		for _, block := range blocks {
			if block.Type == "tool_use" {
				c.call(block.ID, block.Name, string(block.Input))
			}
		}
	}
	return c.Request
}
