package acp

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/acpagent/acp-agent/acp/internal/wire"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// This file derives the state of a session and of its subagents from their calls, questions and tasks.
// An owner is the id of one of those sessions: the client knows a call or a terminal only within its owner.

// ownedTask is a running background task.
type ownedTask struct {
	turn.Task
	owner string
}

// summary tells one state from another, leaving aside how work ended.
func summary(s wire.State) string { return fmt.Sprint(s.State, s.Background) }

// isAtRest reports whether there is no work of any kind.
func isAtRest(s wire.State) bool { return s.State == wire.StateIdle && len(s.Background) == 0 }

func (d *dialectV2) asking(owner string, change int) {
	d.questions[owner] += change
	if d.questions[owner] == 0 {
		delete(d.questions, owner)
	}
	d.reportChanges()
}

// isBlocked reports whether all of owner's calls wait for the user, themselves or through their subagents.
func (d *dialectV2) isBlocked(owner string) bool {
	calls := 0
	unasked := -d.questions[owner]
	for _, call := range d.calls {
		if call.owner != owner {
			continue
		}
		calls++
		if call.child == "" {
			unasked++
		} else if !d.isBlocked(call.child) {
			return false
		}
	}
	return calls > 0 && unasked <= 0
}

// backgroundOf lists owner's tasks, and its subagents that have ended but left some running.
func (d *dialectV2) backgroundOf(owner string) []wire.BackgroundWork {
	work := []wire.BackgroundWork{}
	for _, task := range d.tasks {
		item := task.item()
		at := task.owner
		for c := d.child(at); at != owner && c != nil && c.Done; c = d.child(at) {
			item = wire.BackgroundWork{Type: "subagent", SessionID: c.ID}
			at = c.parent
		}
		if at == owner && !slices.Contains(work, item) {
			work = append(work, item)
		}
	}
	return work
}

func (t ownedTask) item() wire.BackgroundWork {
	switch {
	case t.Subagent != "":
		return wire.BackgroundWork{Type: "subagent", SessionID: t.Subagent}
	case t.Terminal != "":
		return wire.BackgroundWork{Type: "terminal", TerminalID: t.Terminal}
	}
	return wire.BackgroundWork{Type: "tool_call", ToolCallID: t.ID}
}

// reportChanges sends each state that differs from the last, a subagent's before that of the session that lists it.
func (d *dialectV2) reportChanges() {
	for _, c := range slices.Backward(d.children) {
		if !d.watches(c.ID) {
			continue
		}
		current := d.complete(c.ID, c.state())
		if summary(current) != d.reported[c.ID] {
			d.sendChild(c, current)
			d.sendState(c.ID, current)
		}
		if isAtRest(current) {
			delete(d.reported, c.ID)
		}
	}
	if current := d.ownState(); summary(current) != d.reported[d.id] {
		d.sendState(d.id, current)
	}
}

func (d *dialectV2) ownState() wire.State {
	switch d.turns {
	case 0:
		return d.complete(d.id, wire.State{State: wire.StateIdle})
	case 1:
		return d.complete(d.id, wire.State{State: wire.StateRunning})
	}
	return wire.State{State: wire.StateRunning, Background: d.backgroundOf(d.id)} // a side question never waits for the user
}

// complete adds what owner waits for to its state.
func (d *dialectV2) complete(owner string, s wire.State) wire.State {
	if s.State == wire.StateRunning && d.isBlocked(owner) {
		s.State = wire.StateRequiresAction
	}
	s.Background = d.backgroundOf(owner)
	return s
}

func (d *dialectV2) sendState(owner string, s wire.State) {
	d.reported[owner] = summary(s)
	s.Kind = wire.KindState
	sendUpdate(d.view, owner, s)
}

// taskChanged announces a task before it is listed, and ends it before it is taken off the list.
func (d *dialectV2) taskChanged(task turn.Task, result string) {
	if task.Terminal == "" && task.Subagent == "" {
		d.showTaskAsCall(task, result)
	}
	if task.Done {
		d.endTerminal(task.Terminal, nil)
		d.tasks = slices.DeleteFunc(d.tasks, func(other ownedTask) bool { return other.ID == task.ID })
	} else if c := d.child(task.Subagent); c != nil {
		d.tasks = append(d.tasks, ownedTask{Task: task, owner: c.parent})
	} else {
		d.tasks = append(d.tasks, ownedTask{Task: task, owner: cmp.Or(d.terminals[task.Terminal].owner, d.id)})
	}
	d.reportChanges()
}

// announceWork tells a client that resumes of all that is under way, since it may have kept none of it.
func (d *dialectV2) announceWork(replayed bool) {
	for _, c := range d.children {
		if d.watches(c.ID) {
			d.reported[c.ID] = ""
			d.sendChild(c, wire.State{})
			if replayed {
				sendUpdate(d.view, c.ID, replayComplete)
			}
		}
	}
	for id, terminal := range d.terminals {
		sendUpdate(d.view, terminal.owner, d.describeTerminal(history.Card{CallID: id, Command: terminal.command}))
	}
	for _, call := range d.calls {
		sendUpdate(d.view, call.owner, fit(call.card, call.describe))
	}
	for _, task := range d.tasks {
		if task.Terminal == "" && task.Subagent == "" {
			d.showTaskAsCall(task.Task, "")
		}
	}
	d.reported[d.id] = ""
	d.reportChanges()
}
