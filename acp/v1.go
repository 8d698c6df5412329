package acp

import (
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/acp/internal/wire"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// dialectV1 projects a session to version 1, where a prompt is answered when its
// turn ends, and no message, tool update or question may be sent outside a prompt or a load.
type dialectV1 struct {
	*view
	labels  labels
	prompts int // those that await their response
	// following is set while the session runs elsewhere.
	following bool
	calls     map[string]*callV1
	// speaking is the message that the last thing shown was text of.
	speaking string
	// A changed message id starts a new message, so two that stream at once would shred each other.
	// The first goes on streaming until it ends, and the other waits.
	streaming string
	waiting   backlog
}

// beforeResponse has the next turn announce the subagents at work again: a client forgets them when it loads or resumes.
func (d *dialectV1) beforeResponse(o opening) {
	var again backlog
	for _, c := range d.children {
		if d.isAtWork(c) {
			again = append(again, turn.Update{Subagent: c.parent, Child: new(c.Child)})
		}
	}
	d.backlog = slices.Concat(again, d.backlog)
	d.speaking = ""
	if o.replay && d.prompts == 0 {
		clear(d.calls)
	}
}

func (d *dialectV1) shows(callID string) bool { return d.calls[callID] != nil }

func (d *dialectV1) watches(string) bool           { return false }
func (d *dialectV1) afterResponse()                {}
func (d *dialectV1) taskChanged(turn.Task, string) {}
func (d *dialectV1) asking(string, int)            {}

// prompt doesn't ask to hear of the insertion, which would cost a write to the store.
func (d *dialectV1) prompt(sub *submission) (session.Prompt, error) {
	return session.Prompt{Message: sub.message}, nil
}

func (d *dialectV1) submitted() {
	d.prompts++
	d.unpause()
}

// finished answers the prompt. After the last one nothing more may be sent, so it pauses the view.
func (d *dialectV1) finished(sub *submission, result session.Result, err error) {
	d.flushQueued()
	var meta wire.OutcomeMeta
	if d.session != nil { // a PromptHandler doesn't know what its function did
		meta = d.outcomeMeta(result)
	}
	if reason := stopReason(result.Report.Stop, err); reason != "" {
		sub.request.Reply(wire.Encode(wire.PromptResultV1{StopReason: reason, Usage: usageV1(result.Report.Record), Meta: meta}))
	} else {
		failure := *protocolError(d.id, err)
		// Editors show an error's data to the user, so only a client that asked gets the outcome there.
		if worked := len(result.Runs)+len(result.Changed) > 0; worked && d.offers.outcomes {
			failure.Data = wire.Encode(wire.OutcomeData{ResetsAt: resetsAt(err), Meta: meta})
		}
		sub.request.Fail(&failure)
	}
	d.release()
}

// attached lets updates through without a prompt. The protocol doesn't forbid that, and there is no other way to show them.
func (d *dialectV1) attached() {
	d.following = true
	d.submitted()
}

func (d *dialectV1) detached() {
	d.following = false
	d.release()
}

// release undoes one call of submitted.
func (d *dialectV1) release() {
	if !d.following { // or else more text may come with no prompt before it
		d.speaking = ""
	}
	d.prompts--
	if d.prompts == 0 {
		d.pause()
	}
}

// usageV1 returns nil if no provider reported any. The record counts cached tokens as input, and the protocol counts them apart.
func usageV1(run history.Run) *wire.Usage {
	usage := wire.Usage{Total: run.InputTokens + run.OutputTokens, Output: run.OutputTokens, CacheRead: run.CacheReadTokens}
	if usage.Total == 0 {
		return nil
	}
	for _, attempt := range run.Receipts {
		if attempt.CacheWriteTokens != nil {
			usage.CacheWrite += *attempt.CacheWriteTokens
		}
	}
	usage.Input = max(run.InputTokens-usage.CacheRead-usage.CacheWrite, 0)
	return &usage
}

func (d *dialectV1) show(target string, u turn.Update) {
	// A client that knows no subagents sees their calls and notices among the session's own, and nothing else.
	inParent := u.Subagent != "" && !d.offers.subagents
	if u.Subagent == "" && u.Delta.Text == "" && u.Output == nil {
		d.flushQueued()
	}
	switch {
	case u.Card != nil:
		d.showCard(target, *u.Card, d.labels.of(u.Subagent))
	case u.Child != nil && !d.offers.subagents:
		d.labels.note(*u.Child)
	case u.Output != nil:
		d.showOutput(target, *u.Output)
	case u.Notice != nil:
		d.showNotice(target, *u.Notice)
	case inParent:
	case u.Delta.Text != "" && target == d.id:
		d.streamOrQueue(u)
	case u.Delta.Text != "":
		d.speak(target, u.MessageID, u.Delta)
	case u.Message != nil && u.Message.Role == history.RoleAssistant:
		d.speak(target, u.Message.ID, turn.Delta{Text: u.Message.Text()})
	case u.Plan != nil:
		d.sendPlan(target, u.Plan)
	case u.Mode != "":
		sendUpdate(d.view, d.id, wire.ModeUpdate{Kind: wire.KindMode, Current: string(u.Mode)})
		d.sendOptions()
	case u.Context != nil:
		d.sendContext(target, *u.Context)
	case u.Compaction != nil:
		d.showCompaction(target, *u.Compaction)
	case u.Child != nil && d.offers.subagents:
		c := d.child(u.Child.ID)
		d.sendChild(c, c.state())
		d.showChildInCall(target, u.Child)
	}
}

func (d *dialectV1) beginMessage(target, kind, messageID string, piece wire.ContentBlock) {
	d.sendChunk(target, kind, messageID, piece)
}

func (d *dialectV1) streamOrQueue(u turn.Update) {
	if d.prompts > 1 && d.streaming != "" && d.streaming != u.MessageID {
		d.waiting.add(u)
		return
	}
	d.streaming = u.MessageID
	d.speak(d.id, u.MessageID, u.Delta)
}

func (d *dialectV1) flushQueued() {
	for _, u := range d.waiting.take() {
		d.speak(d.id, u.MessageID, u.Delta)
	}
	d.streaming = ""
}

// speak parts one message from the next with a blank line, for clients that run chunks together.
func (d *dialectV1) speak(target, messageID string, delta turn.Delta) {
	if target == d.id && delta.Reasoning {
		d.speaking = ""
	} else if target == d.id {
		if d.speaking != "" && d.speaking != messageID {
			delta.Text = "\n\n" + delta.Text
		}
		d.speaking = messageID
	}
	d.sendText(target, messageID, delta)
}

func (d *dialectV1) showNotice(target string, notice turn.Notice) {
	if d.offers.notices {
		d.sendNotice(target, notice)
		return
	}
	d.speak(target, uuid.NewString(), turn.Delta{Text: "> " + strings.ReplaceAll(notice.Text, "\n", "\n> ")})
}

func (d *dialectV1) showCompaction(target string, state turn.CompactionState) {
	switch {
	case d.offers.compaction:
		d.sendCompaction(target, state)
	case !state.Done:
		d.showNotice(target, turn.Notice{Text: "Compacting the conversation…"})
	case state.Err != nil && !state.Requested && !errors.Is(state.Err, turn.ErrCancelled):
		d.showNotice(target, turn.Notice{Warning: true, Text: "Not compacted: " + state.Err.Error()})
	}
}
