package acp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// dialectV2 projects a session to version 2, where a prompt is answered when it
// is inserted, state updates tell of the work, and updates may be sent at any time.
type dialectV2 struct {
	*view
	turns     int // prompts that are inserted and not finished
	questions int
	// ending is how a turn ended while a side question kept the session running, or the reverse.
	ending     state
	reported   string
	background []turn.Task
	calls      map[string]*callV2
	terminals  map[string]string // the session that each open terminal was announced in
}

type promptResultV2 struct {
	MessageID string `json:"messageId"`
}

type backgroundWork struct {
	Type       string `json:"type"`
	TerminalID string `json:"terminalId,omitempty"`
	ToolCallID string `json:"toolCallId,omitempty"`
	SessionID  string `json:"sessionId,omitempty"`
}

type bareUpdate struct {
	Kind string `json:"sessionUpdate"`
}

type planUpdateV2 struct {
	Kind string `json:"sessionUpdate"`
	Plan struct {
		Type    string      `json:"type"`
		ID      string      `json:"planId"`
		Entries []planEntry `json:"entries"`
	} `json:"plan"`
}

func (d *dialectV2) attached(resumed, replayed bool) {
	if replayed {
		sendUpdate(d.view, d.id, bareUpdate{Kind: "replay_complete"})
	}
	if resumed {
		d.sendState(state{State: d.current()})
	}
}

func (d *dialectV2) opened()    { d.flow() }
func (d *dialectV2) submitted() {}

func (d *dialectV2) inserted(sub *submission, message history.Message) {
	sub.inserted = true
	sub.request.Reply(encode(promptResultV2{MessageID: message.ID}))
	d.sendMessage(d.id, message)
	d.turns++
	d.reportChange()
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
	if d.ending.StopReason == "" || d.ending.StopReason == string(turn.StopEndTurn) {
		d.ending = idleState(stop, err)
	}
	if d.turns--; d.turns == 0 {
		d.sendState(d.ending)
		d.ending = state{}
	}
}

func (d *dialectV2) asking(waiting bool) {
	if waiting {
		d.questions++
	} else {
		d.questions--
	}
	d.reportChange()
}

// current requires action only if no call is making progress. One that waits for its subagent isn't.
func (d *dialectV2) current() string {
	if d.turns == 0 {
		return "idle"
	}
	unblocked := -d.questions
	for _, call := range d.calls {
		if call.child == "" {
			unblocked++
		}
	}
	if d.questions > 0 && unblocked <= 0 {
		return "requires_action"
	}
	return "running"
}

func (d *dialectV2) reportChange() {
	if current := d.current(); current != cmp.Or(d.reported, "idle") {
		d.sendState(state{State: current})
	}
}

func (d *dialectV2) sendState(s state) {
	work := []backgroundWork{}
	for _, task := range d.background {
		switch {
		case task.Subagent != "":
			work = append(work, backgroundWork{Type: "subagent", SessionID: task.Subagent})
		case task.Terminal != "":
			work = append(work, backgroundWork{Type: "terminal", TerminalID: task.Terminal})
		default:
			work = append(work, backgroundWork{Type: "tool_call", ToolCallID: task.ID})
		}
	}
	s.Kind, s.Background, d.reported = "state_update", &work, s.State
	sendUpdate(d.view, d.id, s)
}

// taskChanged announces a task before it is listed, and ends it before it is taken off the list.
func (d *dialectV2) taskChanged(task turn.Task, result string) {
	if task.Terminal == "" && task.Subagent == "" {
		d.showTaskAsCall(task, result)
	}
	if !task.Done {
		d.background = append(d.background, task)
	} else {
		d.endTerminal(task.Terminal, nil)
		d.background = slices.DeleteFunc(d.background, func(other turn.Task) bool { return other.ID == task.ID })
		d.sendNotice(d.id, turn.Notice{Text: fmt.Sprintf("%s has ended: %s", task.ID, clip.Line(task.Title, 120))})
	}
	d.sendState(state{State: d.current()})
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
		if d.questions > 0 {
			d.reportChange()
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
		own := d.sendChild(target, u.Child)
		own.Kind = "state_update"
		sendUpdate(d.view, u.Child.ID, own)
		d.linkChild(target, u.Child)
	}
}
