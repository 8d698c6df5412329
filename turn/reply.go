package turn

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/internal/mend"
)

// reply is a model's answer once it has come through the door.
type reply struct {
	history.Message
	finish Finish
	// reason is the provider's own word on how the answer ended.
	reason string
	// mends counts the calls that had to be put right.
	mends int
	// textFault is why a call that the text holds was not taken as one.
	textFault error
	// hasTextCalls is set if calls were taken out of the text.
	hasTextCalls bool
}

// readReply is the door: it parts thoughts from the answer, takes calls out of its text, and makes each call canonical.
// Only the calls of a reply that has no real ones, and that ended as the model meant it to, are looked for in the text.
func (l *loop) readReply(response Response) reply {
	r := reply{finish: response.Finish, reason: response.Reason}
	r.Role = history.RoleAssistant
	r.Blocks = withThoughtsApart(response.Blocks)
	tools := l.tools.Load()
	if r.finish == FinishStop && len(r.Calls()) == 0 && len(tools.tools) > 0 {
		r.takeTextCalls(tools, l.thread.log)
	}
	r.Blocks, r.mends = tools.mendCalls(r.Blocks)
	if r.hasTextCalls {
		r.mends = len(r.Calls())
	}
	return r
}

// withThoughtsApart makes a reasoning block of a <think> element that opens the text.
func withThoughtsApart(blocks []history.Block) []history.Block {
	i := slices.IndexFunc(blocks, isText)
	if i < 0 {
		return blocks
	}
	thought, answer := mend.Thoughts(blocks[i].Text)
	if answer == blocks[i].Text {
		return blocks
	}
	blocks = slices.Clone(blocks)
	blocks[i].Text = answer
	return slices.Insert(blocks, i, history.Block{Kind: history.BlockReasoning, Text: thought})
}

func isText(b history.Block) bool { return b.Kind == history.BlockText }

func (r *reply) takeTextCalls(tools *toolset, log *history.Log) {
	prose, calls, err := mend.Calls(r.Text(), tools.names())
	if len(calls) > 0 && wasGiven(log.Messages(), calls) {
		err = mend.ErrUnclear
	}
	r.textFault = err
	if err != nil || len(calls) == 0 {
		return
	}
	r.hasTextCalls = true
	r.Blocks = slices.DeleteFunc(slices.Clone(r.Blocks), isText)
	if !isBlank(prose) {
		r.Blocks = append(r.Blocks, history.Text(prose))
	}
	for _, call := range calls {
		r.Blocks = append(r.Blocks, history.Block{Kind: history.BlockCall, Call: &history.ToolCall{ID: newCallID(), Name: call.Name, Arguments: call.Arguments}})
	}
}

// wasGiven reports whether the model was given the text of any of the calls, by the user or a tool. Then it may only be repeating it.
func wasGiven(messages []history.Message, calls []mend.Call) bool {
	for _, m := range messages {
		for _, b := range m.Blocks {
			if m.Role == history.RoleUser && mend.Repeats(calls, b.Text) || b.Result != nil && mend.Repeats(calls, b.Result.Text) {
				return true
			}
		}
	}
	return false
}

// isCutInTextCall reports whether the output limit came after the reply had begun to write calls as text.
func (r *reply) isCutInTextCall(tools *toolset) bool {
	if len(tools.tools) == 0 {
		return false
	}
	_, calls, err := mend.Calls(r.Text(), tools.names())
	return len(calls) > 0 || err != nil && !errors.Is(err, mend.ErrUnclear)
}

// isUnclear reports whether the text has a call that may be only an example.
func (r *reply) isUnclear() bool { return errors.Is(r.textFault, mend.ErrUnclear) }

// draft is an answer that is still arriving.
type draft struct {
	run      *Run
	previews *previews
	ctx      context.Context
	id       string
	stream   mend.Stream
	text     strings.Builder // the answer as far as it was shown
	shown    bool
}

func (d *draft) add(delta Delta) {
	switch {
	case delta.Call.Name != "":
		d.previews.show(d.ctx, d.run, delta.Call)
	case delta.Reasoning:
		d.show(delta.Text, "")
	default:
		d.show(d.stream.Write(delta.Text))
	}
}

func (d *draft) show(thought, answer string) {
	if thought != "" {
		d.shown = true
		d.run.show(d.ctx, Update{MessageID: d.id, Delta: Delta{Text: thought, Reasoning: true}})
	}
	if answer != "" {
		d.shown = true
		d.text.WriteString(answer)
		d.run.show(d.ctx, Update{MessageID: d.id, Delta: Delta{Text: answer}})
	}
}

// finish shows the rest. Text that was held as a call is left out if it became one.
func (d *draft) finish(r reply) {
	thought, answer, held := d.stream.Close()
	if !r.hasTextCalls {
		answer += held
	}
	d.show(thought, answer)
}

// withdraw takes back a failed attempt's text. The next attempt is a new message.
func (d *draft) withdraw() {
	d.stream = mend.Stream{}
	d.previews.abandon(d.ctx, d.run)
	if !d.shown {
		return
	}
	d.run.show(d.ctx, Update{MessageID: d.id, Withdrawn: true})
	d.id = uuid.NewString()
	d.shown = false
	d.text.Reset()
}

// keep stores the text of an answer that will never be finished, since the user has read it.
func (d *draft) keep() {
	if d.text.Len() > 0 {
		partial := history.Message{ID: d.id, Role: history.RoleAssistant, Blocks: []history.Block{history.Text(d.text.String())}}
		_ = d.run.thread.log.Stage(history.Event{Run: d.run.id, Message: &partial}) // fails only once the session is gone
	}
}
