package scripted

import (
	"context"
	"strconv"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// output receives an answer block by block. A call's arguments are its one delta.
type output interface {
	begin(index int, block history.Block)
	delta(index int, block history.Block, text string)
	end(index int, block history.Block)
	// flush makes sure that the agent has everything so far.
	flush()
}

// player is the state of one answer.
type player struct {
	ctx    context.Context
	model  *Model
	record Record
	out    output

	response turn.Response
	status   int             // of a scripted HTTP error
	open     bool            // the last block takes more deltas
	text     strings.Builder // of the open block
	owesText bool            // a stall was released, and nothing has been said
}

// answer plays a step to its end.
func (p *player) answer(step Step) error {
	if err := p.play(step); err != nil {
		return err
	}
	if p.owesText && p.response.Finish == turn.FinishStop {
		p.write(history.BlockText, defaultAnswer)
	}
	p.endBlock()
	return nil
}

func (p *player) play(step Step) error {
	if err := p.ctx.Err(); err != nil || step.play == nil {
		return err
	}
	return step.play(p)
}

func (p *player) write(kind history.BlockKind, text string) {
	if !p.open || p.response.Blocks[len(p.response.Blocks)-1].Kind != kind {
		p.beginBlock(history.Block{Kind: kind})
	}
	last := len(p.response.Blocks) - 1
	p.text.WriteString(text)
	p.response.Blocks[last].Text = p.text.String()
	p.out.delta(last, p.response.Blocks[last], text)
}

func (p *player) call(tool, arguments string) {
	id := "call_" + strconv.FormatInt(p.model.callIDs.Add(1), 10)
	block := history.Block{Kind: history.BlockCall, Call: &history.ToolCall{ProviderID: id, Name: tool, Arguments: arguments}}
	p.beginBlock(block)
	p.out.delta(len(p.response.Blocks)-1, block, arguments)
	p.endBlock()
}

func (p *player) beginBlock(block history.Block) {
	p.endBlock()
	p.text.Reset()
	p.open = true
	p.owesText = false
	p.response.Blocks = append(p.response.Blocks, block)
	p.out.begin(len(p.response.Blocks)-1, block)
}

func (p *player) endBlock() {
	if p.open {
		p.open = false
		last := len(p.response.Blocks) - 1
		p.out.end(last, p.response.Blocks[last])
	}
}
