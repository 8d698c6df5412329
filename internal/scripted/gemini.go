package scripted

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// gemini is Google's streamGenerateContent.
type gemini struct{ *sse }

func (g gemini) chunk(part, finish, usage string) {
	g.data(`{"candidates":[{"index":0,"content":{"role":"model","parts":[` + part + `]}` + finish + `}]` + usage + `}`)
}

func (gemini) start()                   {}
func (gemini) begin(int, history.Block) {}
func (gemini) end(int, history.Block)   {}

func (g gemini) delta(_ int, block history.Block, text string) {
	switch block.Kind {
	case history.BlockCall:
		var arguments bytes.Buffer // an event is one line
		if json.Compact(&arguments, []byte(text)) != nil {
			arguments.WriteString(quote(text)) // the nearest that the format has to broken arguments
		}
		g.chunk(fmt.Sprintf(`{"functionCall":{"id":%q,"name":%s,"args":%s}}`, block.Call.ProviderID, quote(block.Call.Name), &arguments), "", "")
	case history.BlockReasoning:
		g.chunk(`{"thought":true,"text":`+quote(text)+`}`, "", "")
	default:
		g.chunk(`{"text":`+quote(text)+`}`, "", "")
	}
}

func (g gemini) finish(response turn.Response) {
	var usage string
	if t, ok := countTokens(response.Usage); ok {
		usage = fmt.Sprintf(`,"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d,"cachedContentTokenCount":%d}`,
			t.input, t.output, t.input+t.output, t.cacheRead)
	}
	g.chunk(`{"text":""}`, `,"finishReason":`+quote(finishWords{"STOP", "STOP", "MAX_TOKENS", "SAFETY"}.of(response)), usage)
}

func (g gemini) fail(status int, message string) { g.data(errorBody(status, message)) }

type geminiPart struct {
	Text         looseText
	Thought      bool
	FunctionCall *struct {
		ID, Name string
		Args     json.RawMessage
	}
	FunctionResponse *struct {
		ID       string
		Response struct{ Output, Error looseText }
	}
}

func decodeGemini(body []byte) turn.Request {
	var wire struct {
		SystemInstruction struct{ Parts looseText }
		Tools             []struct{ FunctionDeclarations []wireTool }
		Contents          []struct {
			Role  string
			Parts []geminiPart
		}
	}
	decodeLoosely(body, &wire)
	var c conversation
	c.text("system", wire.SystemInstruction.Parts)
	for _, group := range wire.Tools {
		for _, tool := range group.FunctionDeclarations {
			c.tool(tool)
		}
	}
	for _, content := range wire.Contents {
		for _, part := range content.Parts {
			switch call, result := part.FunctionCall, part.FunctionResponse; {
			case call != nil:
				c.call(call.ID, call.Name, string(call.Args))
			case result != nil:
				c.result(result.ID, cmp.Or(result.Response.Output, result.Response.Error), result.Response.Error != "")
			case !part.Thought:
				c.text(content.Role, part.Text)
			}
		}
	}
	return c.Request
}
