package scripted

import (
	"fmt"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// chat is OpenAI's Chat Completions.
type chat struct {
	*sse
	calls int
}

func (c *chat) chunk(delta, finish, usage string) {
	c.data(`{"id":"chat","object":"chat.completion.chunk","created":1,"model":"scripted",` +
		`"choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + finish + `}]` + usage + `}`)
}

func (c *chat) start()                 { c.chunk(`{"role":"assistant"}`, "null", "") }
func (*chat) begin(int, history.Block) {}
func (*chat) end(int, history.Block)   {}

func (c *chat) delta(_ int, block history.Block, text string) {
	switch block.Kind {
	case history.BlockCall:
		c.chunk(fmt.Sprintf(`{"tool_calls":[{"index":%d,"id":%q,"type":"function","function":{"name":%s,"arguments":%s}}]}`,
			c.calls, block.Call.ProviderID, quote(block.Call.Name), quote(text)), "null", "")
		c.calls++
	case history.BlockReasoning:
		c.chunk(`{"reasoning_content":`+quote(text)+`}`, "null", "")
	default:
		c.chunk(`{"content":`+quote(text)+`}`, "null", "")
	}
}

func (c *chat) finish(response turn.Response) {
	var usage string
	if t, ok := countTokens(response.Usage); ok {
		usage = fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`,
			t.input, t.output, t.input+t.output, t.cacheRead)
	}
	c.chunk("{}", quote(finishWords{"stop", "tool_calls", "length", "content_filter"}.of(response)), usage)
	c.data("[DONE]")
}

func (c *chat) fail(status int, message string) { c.data(errorBody(status, message)) }

func decodeChat(body []byte) turn.Request {
	var wire struct {
		Tools    []struct{ Function wireTool }
		Messages []struct {
			Role       string
			Content    looseText
			ToolCallID string `json:"tool_call_id"`
			ToolCalls  []struct {
				ID       string
				Function struct{ Name, Arguments string }
			} `json:"tool_calls"`
		}
	}
	decodeLoosely(body, &wire)
	var c conversation
	for _, tool := range wire.Tools {
		c.tool(tool.Function)
	}
	for _, message := range wire.Messages {
		if message.Role == "tool" {
			c.result(message.ToolCallID, message.Content, false)
			continue
		}
		c.text(message.Role, message.Content)
		for _, call := range message.ToolCalls {
			c.call(call.ID, call.Function.Name, call.Function.Arguments)
		}
	}
	return c.Request
}
