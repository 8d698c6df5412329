package anthropic

import (
	"cmp"
	"strings"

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
	Citation   page         `json:"citation"`
	CallID     string       `json:"tool_use_id"`
	Content    jsonio.Loose `json:"content"`
	StopReason string       `json:"stop_reason"`
	Details    stopDetails  `json:"stop_details"`
}

type stopDetails struct {
	Category    string `json:"category"`
	Explanation string `json:"explanation"`
}

func (s stopDetails) String() string {
	if s.Category == "" {
		return s.Explanation
	}
	return strings.TrimSpace(s.Explanation + " (category: " + s.Category + ")")
}

type usage struct {
	Input       *int         `json:"input_tokens"` // without the cached ones
	Output      *int         `json:"output_tokens"`
	CacheRead   *int         `json:"cache_read_input_tokens"`
	CacheWrite  *int         `json:"cache_creation_input_tokens"`
	Cost        jsonio.Loose `json:"cost"` // OpenRouter
	ServerTools struct {
		Searches int `json:"web_search_requests"`
	} `json:"server_tool_use"`
}

type decoder struct {
	answer *api.Answer
	// prefix is the digest that the answer's thinking is bound to, if any.
	prefix    string
	searching bool
	// blocks holds nil for a block that is of no use here.
	blocks map[int]*openBlock
	usage  usage
}

type openBlock struct {
	*api.Part
	// input is set for a call of the provider's own tool, whose deltas are no part of the answer.
	input *strings.Builder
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
	case "message":
		return d.decodeWhole(data)
	case "message_start":
		d.report(event.Message.Usage)
	case "content_block_start":
		d.start(event.Index, &event.Block)
	case "content_block_delta":
		d.extend(event.Index, &event.Delta)
	case "message_delta":
		d.report(event.Usage)
		return d.finish(event.Delta.StopReason, event.Delta.Details)
	case "message_stop":
		d.answer.End()
	}
	return nil
}

// decodeWhole reads the answer of a gateway that doesn't stream.
func (d *decoder) decodeWhole(data []byte) error {
	message, err := api.Unmarshal[struct {
		Content    []piece     `json:"content"`
		StopReason string      `json:"stop_reason"`
		Details    stopDetails `json:"stop_details"`
		Usage      usage       `json:"usage"`
	}](data)
	if err != nil {
		return err
	}
	for i := range message.Content {
		d.start(i, &message.Content[i])
	}
	d.report(message.Usage)
	return d.finish(message.StopReason, message.Details)
}

func (d *decoder) start(index int, block *piece) {
	var open *openBlock
	switch {
	case block.Type == "text":
		open = &openBlock{Part: d.answer.Open(history.BlockText)}
	case block.Type == "thinking":
		open = d.startThinking("")
	case block.Type == "redacted_thinking":
		open = d.startThinking(redactedPrefix + block.Data)
	case block.Type == "tool_use":
		open = &openBlock{Part: d.answer.Open(history.BlockCall)}
		open.ID = block.ID
		open.Name = block.Name
		open.Whole = string(block.Input)
	case block.Type == "server_tool_use" && d.searching:
		open = d.startSearch(block)
	case block.Type == "web_search_tool_result" && d.searching:
		d.addResults(block)
	}
	d.blocks[index] = open
	d.extend(index, block)
}

func (d *decoder) startThinking(state string) *openBlock {
	part := d.answer.Open(history.BlockReasoning)
	part.State = state
	part.LateState = func() string {
		if part.State == "" || d.prefix == "" {
			return part.State
		}
		return part.State + digestMark + d.prefix
	}
	return &openBlock{Part: part}
}

func (d *decoder) extend(index int, delta *piece) {
	open, started := d.blocks[index]
	switch {
	case delta.Citation.URL != "":
		d.answer.Cite(turn.Source(delta.Citation))
	case open != nil && open.input != nil:
		open.input.WriteString(delta.JSON)
	case open != nil:
		d.answer.Write(open.Part, cmp.Or(delta.Text, delta.Thinking, delta.JSON))
		open.State += delta.Signature
	case !started && delta.Text != "": // some gateways leave the start out
		d.start(index, &piece{Type: "text", Text: delta.Text})
	}
}

func (d *decoder) finish(reason string, details stopDetails) error {
	switch reason {
	case "":
		return nil
	case "model_context_window_exceeded":
		return api.WindowFull()
	case "max_tokens":
		d.answer.Finish(turn.FinishLength)
	case "refusal":
		d.answer.Finish(turn.FinishRefusal)
		d.answer.Explain(details.String())
	case "pause_turn":
		d.answer.Finish(turn.FinishPause)
	default:
		d.answer.Finish(turn.FinishStop)
	}
	return nil
}

// report adds up the three kinds of input. A later report replaces the counts that it has, and no others.
func (d *decoder) report(latest usage) {
	u := &d.usage
	u.Input = cmp.Or(latest.Input, u.Input)
	u.CacheRead = cmp.Or(latest.CacheRead, u.CacheRead)
	u.CacheWrite = cmp.Or(latest.CacheWrite, u.CacheWrite)
	d.answer.Report(history.Usage{
		InputTokens:      api.Sum(u.Input, u.CacheRead, u.CacheWrite),
		OutputTokens:     latest.Output,
		CacheReadTokens:  u.CacheRead,
		CacheWriteTokens: u.CacheWrite,
		Searches:         latest.ServerTools.Searches,
		Cost:             api.Dollars(string(latest.Cost)),
	})
}
