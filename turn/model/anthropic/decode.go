package anthropic

import (
	"cmp"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

type event struct {
	Type    string `json:"type"`
	Index   int    `json:"index"`
	Block   piece  `json:"content_block"`
	Delta   piece  `json:"delta"`
	Message struct {
		Usage usage `json:"usage"`
	} `json:"message"`
	Usage usage        `json:"usage"`
	Error jsonio.Loose `json:"error"`
}

// piece is the start of a block, or a delta of a block or of the message.
type piece struct {
	Type       string       `json:"type"`
	Text       string       `json:"text"`
	Thinking   string       `json:"thinking"`
	Signature  string       `json:"signature"`
	Data       string       `json:"data"`
	ID         string       `json:"id"`
	Name       string       `json:"name"`
	Input      jsonio.Loose `json:"input"`
	JSON       string       `json:"partial_json"`
	StopReason string       `json:"stop_reason"`
}

type usage struct {
	Input      *int         `json:"input_tokens"` // without the cached ones
	Output     *int         `json:"output_tokens"`
	CacheRead  *int         `json:"cache_read_input_tokens"`
	CacheWrite *int         `json:"cache_creation_input_tokens"`
	Cost       jsonio.Loose `json:"cost"` // OpenRouter
}

type decoder struct {
	answer *api.Answer
	// blocks holds nil for a block of an unknown type, such as the call of a server's own tool.
	blocks map[int]*api.Part
	usage  usage
}

func newDecoder(answer *api.Answer) api.Decoder {
	return &decoder{answer: answer, blocks: make(map[int]*api.Part)}
}

// Decode implements [api.Decoder].
func (d *decoder) Decode(data []byte) error {
	event, err := api.Unmarshal[event](data)
	if err != nil {
		return err
	}
	if event.Type == "error" || event.Error != "" {
		return api.Fault(data)
	}
	switch event.Type {
	case "message_start":
		d.report(event.Message.Usage)
	case "content_block_start":
		d.start(event.Index, &event.Block)
	case "content_block_delta":
		d.extend(event.Index, &event.Delta)
	case "message_delta":
		d.report(event.Usage)
		d.finish(event.Delta.StopReason)
	case "message_stop":
		d.answer.End()
	}
	return nil
}

func (d *decoder) start(index int, block *piece) {
	var part *api.Part
	switch block.Type {
	case "text":
		part = d.answer.Open(history.BlockText)
	case "thinking":
		part = d.answer.Open(history.BlockReasoning)
	case "redacted_thinking":
		part = d.answer.Open(history.BlockReasoning)
		part.State = redactedPrefix + block.Data
	case "tool_use":
		part = d.answer.Open(history.BlockCall)
		part.ID, part.Name, part.Whole = block.ID, block.Name, string(block.Input)
	}
	d.blocks[index] = part
	d.extend(index, block)
}

func (d *decoder) extend(index int, delta *piece) {
	part, started := d.blocks[index]
	switch {
	case part != nil:
		d.answer.Write(part, cmp.Or(delta.Text, delta.Thinking, delta.JSON))
		part.State += delta.Signature
	case !started && delta.Text != "": // some gateways leave the start out
		d.start(index, &piece{Type: "text", Text: delta.Text})
	}
}

func (d *decoder) finish(reason string) {
	switch reason {
	case "":
	case "max_tokens", "model_context_window_exceeded":
		d.answer.Finish(turn.FinishLength)
	case "refusal":
		d.answer.Finish(turn.FinishRefusal)
	default:
		d.answer.Finish(turn.FinishStop)
	}
}

// report adds up the three kinds of input. A later report replaces the counts that it has, and no others.
func (d *decoder) report(latest usage) {
	u := &d.usage
	u.Input, u.CacheRead, u.CacheWrite = cmp.Or(latest.Input, u.Input), cmp.Or(latest.CacheRead, u.CacheRead), cmp.Or(latest.CacheWrite, u.CacheWrite)
	d.answer.Report(history.Usage{
		InputTokens:      api.Sum(u.Input, u.CacheRead, u.CacheWrite),
		OutputTokens:     latest.Output,
		CacheReadTokens:  u.CacheRead,
		CacheWriteTokens: u.CacheWrite,
		Cost:             api.Dollars(string(latest.Cost)),
	})
}
