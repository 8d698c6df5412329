package scripted

import (
	"encoding/json"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// decodeLoosely keeps whatever fits. Agents fill the formats in many ways, and the raw body is on record too.
func decodeLoosely(body []byte, into any) { _ = json.Unmarshal(body, into) }

// looseText is content that may be a string or a list of parts with text.
type looseText string

func (t *looseText) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text string }
	if json.Unmarshal(data, &parts) != nil {
		decodeLoosely(data, (*string)(t))
		return nil
	}
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text)
	}
	*t = looseText(text.String())
	return nil
}

// wireTool is a tool's declaration in any of the formats.
type wireTool struct {
	Name, Description    string
	Parameters           json.RawMessage
	ParametersJSONSchema json.RawMessage
	InputSchema          json.RawMessage `json:"input_schema"`
}

// conversation builds a neutral request.
type conversation struct{ turn.Request }

func (c *conversation) tool(tool wireTool) {
	spec := turn.ToolSpec{Name: tool.Name, Description: tool.Description}
	for _, schema := range []json.RawMessage{tool.Parameters, tool.ParametersJSONSchema, tool.InputSchema} {
		if schema != nil {
			spec.Schema = schema
		}
	}
	c.Tools = append(c.Tools, spec)
}

func (c *conversation) text(role string, text looseText) {
	switch {
	case text == "":
	case role == "system" || role == "developer":
		c.System += string(text)
	case role == "user":
		c.Messages = append(c.Messages, history.UserMessage(string(text)))
	default:
		c.add(history.RoleAssistant, history.Text(string(text)))
	}
}

func (c *conversation) call(id, name, arguments string) {
	call := &history.ToolCall{ID: id, ProviderID: id, Name: name, Arguments: arguments}
	c.add(history.RoleAssistant, history.Block{Kind: history.BlockCall, Call: call})
}

func (c *conversation) result(id string, text looseText, failed bool) {
	result := &history.ToolResult{CallID: id, ProviderID: id, Text: string(text), Failed: failed}
	c.add(history.RoleTool, history.Block{Kind: history.BlockResult, Result: result})
}

// add extends the last message if it has that role.
func (c *conversation) add(role history.Role, block history.Block) {
	if n := len(c.Messages); n == 0 || c.Messages[n-1].Role != role {
		c.Messages = append(c.Messages, history.Message{Role: role})
	}
	last := &c.Messages[len(c.Messages)-1]
	last.Blocks = append(last.Blocks, block)
}
