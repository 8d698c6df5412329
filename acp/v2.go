package acp

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// dialectV2 projects a session to version 2, where a prompt is answered when it
// is inserted, state updates tell of the work, and updates may be sent at any time.
type dialectV2 struct {
	*view
	turns     int            // prompts that are inserted and not finished
	questions map[string]int // those that are open, by owner
	// reported has the summary of the last state of the session, and of each subagent that isn't at rest.
	reported  map[string]string
	tasks     []ownedTask
	calls     map[string]*callV2
	terminals map[string]openTerminal
}

func newDialectV2(v *view) *dialectV2 {
	return &dialectV2{
		view: v, questions: make(map[string]int), reported: make(map[string]string),
		calls: make(map[string]*callV2), terminals: make(map[string]openTerminal),
	}
}

type promptResultV2 struct {
	MessageID string `json:"messageId"`
}

var replayComplete = json.RawMessage(`{"sessionUpdate":"replay_complete"}`)

type planUpdateV2 struct {
	Kind string `json:"sessionUpdate"`
	Plan struct {
		Type    string          `json:"type"`
		ID      string          `json:"planId"`
		Entries json.RawMessage `json:"entries"`
	} `json:"plan"`
}

func (d *dialectV2) attached(resumed, replayed bool) {
	if replayed {
		sendUpdate(d.view, d.id, replayComplete)
	}
	if resumed {
		d.announceWork(replayed)
	} else {
		d.reported[d.id] = d.ownState().summary()
	}
}

func (d *dialectV2) shows(callID string) bool { return d.calls[callID] != nil }

func (d *dialectV2) opened()    { d.flow() }
func (d *dialectV2) submitted() {}

func (d *dialectV2) inserted(sub *submission, message history.Message) {
	sub.inserted = true
	sub.request.Reply(encode(promptResultV2{MessageID: message.ID}))
	d.sendMessage(d.id, message)
	d.turns++
	d.reportChanges()
}

func (d *dialectV2) finished(sub *submission, stop turn.Stop, err error) {
	if repeated, ok := errors.AsType[*session.RepeatedError](err); ok {
		sub.request.Reply(encode(promptResultV2{MessageID: repeated.MessageID}))
		return
	}
	if !sub.inserted {
		fail(sub.request, d.id, cmp.Or(err, errors.New("the prompt was not inserted")))
		return
	}
	ending := idleState(stop, err)
	if d.turns--; d.turns == 0 {
		d.sendState(d.id, d.complete(d.id, ending))
		return
	}
	// A side question ran beside the turn. Only the last to end has an idle state to say how.
	if ending.Error != nil {
		d.sendNotice(d.id, turn.Notice{Warning: true, Text: "An answer failed: " + ending.Error.Message})
	} else if err == nil && stop != turn.StopEndTurn {
		d.sendNotice(d.id, turn.Notice{Warning: true, Text: "An answer stopped early: " + ending.StopReason})
	}
	d.reportChanges()
}

func (d *dialectV2) show(target string, u turn.Update) {
	switch {
	case u.Delta.Text != "":
		d.sendText(target, u.MessageID, u.Delta)
	case u.Withdrawn:
		sendUpdate(d.view, target, messageUpdate{Kind: "agent_message", MessageID: u.MessageID, Content: []contentBlock{}})
		sendUpdate(d.view, target, messageUpdate{Kind: "agent_thought", MessageID: thoughtID(u.MessageID), Content: []contentBlock{}})
	case u.Message != nil:
		d.sendMessage(target, *u.Message)
	case u.Card != nil:
		d.showCard(target, *u.Card)
		if len(d.questions) > 0 {
			d.reportChanges()
		}
	case u.Output != nil:
		d.showOutput(*u.Output)
	case u.Plan != nil:
		update := planUpdateV2{Kind: "plan_update"}
		update.Plan.Type, update.Plan.ID, update.Plan.Entries = "items", "plan", planEntries(u.Plan)
		sendUpdate(d.view, target, update)
	case u.Notice != nil:
		d.sendNotice(target, *u.Notice)
	case u.Context != nil:
		d.sendContext(target, *u.Context)
	case u.Compaction != nil:
		d.sendCompaction(target, *u.Compaction)
	case u.Child != nil:
		d.reported[u.Child.ID] = ""
		d.reportChanges()
		d.linkChild(target, u.Child)
	}
}
