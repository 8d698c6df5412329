package scripted

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// responses is OpenAI's Responses.
type responses struct {
	*sse
	items []string // the finished ones
}

func (r *responses) state(event, status, fields string) {
	r.event("response."+event, fmt.Sprintf(
		`,"response":{"id":"resp_%d","object":"response","created_at":1,"model":"scripted","status":%q,"output":[%s]%s}`,
		r.id, status, strings.Join(r.items, ","), fields))
}

func (r *responses) start() { r.state("created", "in_progress", "") }

func (r *responses) begin(index int, block history.Block) {
	r.event("response.output_item.added", fmt.Sprintf(`,"output_index":%d,"item":%s`, index, r.item(index, block, false)))
	switch block.Kind {
	case history.BlockText:
		r.itemEvent("content_part.added", index, `"content_index":0,"part":{"type":"output_text","text":"","annotations":[]}`)
	case history.BlockReasoning:
		r.itemEvent("reasoning_summary_part.added", index, `"summary_index":0,"part":{"type":"summary_text","text":""}`)
	}
}

func (r *responses) delta(index int, block history.Block, text string) {
	switch block.Kind {
	case history.BlockCall:
		r.itemEvent("function_call_arguments.delta", index, `"delta":`+quote(text))
	case history.BlockReasoning:
		r.itemEvent("reasoning_summary_text.delta", index, `"summary_index":0,"delta":`+quote(text))
	default:
		r.itemEvent("output_text.delta", index, `"content_index":0,"delta":`+quote(text))
	}
}

func (r *responses) itemEvent(name string, index int, fields string) {
	r.event("response."+name, fmt.Sprintf(`,"item_id":"item_%d_%d","output_index":%d,%s`, r.id, index, index, fields))
}

func (r *responses) end(index int, block history.Block) {
	item := r.item(index, block, true)
	r.items = append(r.items, item)
	r.event("response.output_item.done", fmt.Sprintf(`,"output_index":%d,"item":%s`, index, item))
}

// item encodes a block, whose content is left out until it is done.
func (r *responses) item(index int, block history.Block, done bool) string {
	ifDone := func(content string) string {
		if done {
			return content
		}
		return ""
	}
	var fields string
	switch block.Kind {
	case history.BlockCall:
		fields = fmt.Sprintf(`"type":"function_call","call_id":%q,"name":%s,"arguments":%s`,
			block.Call.ProviderID, quote(block.Call.Name), quote(ifDone(block.Call.Arguments)))
	case history.BlockReasoning:
		fields = `"type":"reasoning","encrypted_content":"scripted","summary":[` + ifDone(`{"type":"summary_text","text":`+quote(block.Text)+`}`) + `]`
	default:
		fields = `"type":"message","role":"assistant","content":[` + ifDone(`{"type":"output_text","annotations":[],"text":`+quote(block.Text)+`}`) + `]`
	}
	return fmt.Sprintf(`{"id":"item_%d_%d",%s%s}`, r.id, index, fields, ifDone(`,"status":"completed"`))
}

func (r *responses) finish(response turn.Response) {
	var usage string
	if t, ok := countTokens(response.Usage); ok {
		usage = fmt.Sprintf(`,"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d,"input_tokens_details":{"cached_tokens":%d}}`,
			t.input, t.output, t.input+t.output, t.cacheRead)
	}
	if reason := (finishWords{length: "max_output_tokens", refusal: "content_filter"}).of(response); reason != "" {
		r.state("incomplete", "incomplete", `,"incomplete_details":{"reason":"`+reason+`"}`+usage)
		return
	}
	r.state("completed", "completed", usage)
}

func (r *responses) fail(status int, message string) {
	code := "invalid_prompt"
	if status == http.StatusTooManyRequests {
		code = "rate_limit_exceeded"
	} else if status >= http.StatusInternalServerError {
		code = "server_error"
	}
	r.state("failed", "failed", fmt.Sprintf(`,"error":{"code":%q,"message":%s}`, code, quote(message)))
}

func decodeResponses(body []byte) turn.Request {
	var wire struct {
		Instructions looseText
		Tools        []wireTool
		Input        []struct {
			Type, Role, Name, Arguments string
			Content, Output             looseText
			CallID                      string `json:"call_id"`
		}
	}
	decodeLoosely(body, &wire)
	var c conversation
	c.text("system", wire.Instructions)
	for _, tool := range wire.Tools {
		c.tool(tool)
	}
	for _, item := range wire.Input {
		switch item.Type {
		case "function_call":
			c.call(item.CallID, item.Name, item.Arguments)
		case "function_call_output":
			c.result(item.CallID, item.Output, false)
		case "message", "":
			c.text(item.Role, item.Content)
		}
	}
	return c.Request
}
