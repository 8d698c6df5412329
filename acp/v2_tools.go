package acp

import (
	"encoding/json"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

// callV2 is a tool call that the client has been told of, until it ends.
type callV2 struct {
	owner    string
	card     history.Card
	terminal bool
	child    string
}

// openTerminal is a terminal that has been announced, until it exits.
type openTerminal struct{ owner, command string }

// controls is what the client may do to a call or a terminal.
type controls struct {
	Cancel *marker `json:"cancel,omitempty"`
}

// terminalUpdate describes a terminal, whose id is that of its call.
type terminalUpdate struct {
	Kind         string          `json:"sessionUpdate"`
	ID           string          `json:"terminalId"`
	Command      string          `json:"command,omitempty"`
	Cwd          string          `json:"cwd,omitempty"`
	Output       *terminalOutput `json:"output,omitempty"`
	Exit         *exitStatus     `json:"exitStatus,omitempty"`
	Capabilities *controls       `json:"capabilities,omitempty"`
}

type terminalOutput struct {
	Data []byte `json:"data"`
}

type terminalChunk struct {
	Kind string `json:"sessionUpdate"`
	ID   string `json:"terminalId"`
	Data []byte `json:"data"`
}

type exitStatus struct {
	Code   *int   `json:"exitCode,omitempty"`
	Signal string `json:"signal,omitempty"`
}

type permissionParamsV2 struct {
	SessionID   string             `json:"sessionId"`
	Title       string             `json:"title"`
	Description string             `json:"description,omitempty"`
	Subject     permissionSubject  `json:"subject"`
	Options     []permissionOption `json:"options"`
}

type permissionSubject struct {
	Type       string    `json:"type"`
	ToolCall   *toolCall `json:"toolCall,omitempty"`
	Command    string    `json:"command,omitempty"`
	Cwd        string    `json:"cwd,omitempty"`
	ToolCallID string    `json:"toolCallId,omitempty"`
}

func (d *dialectV2) replay(card history.Card) {
	call, live := d.calls[card.CallID]
	switch {
	case live:
		card = call.card
	case d.turns > 0 && card.Status == history.CallCancelled && card.Output == "":
		return // the log has no result for it, and the running turn may yet start it
	default:
		call = &callV2{terminal: card.Command != ""}
	}
	if call.terminal {
		terminal := d.describeTerminal(card)
		if _, open := d.terminals[card.CallID]; !open {
			terminal.Output = &terminalOutput{Data: []byte(clip.Middle(card.Output, chunkBytes, ""))}
			terminal.Exit, terminal.Capabilities = exitOf(card.Exit), nil
		}
		sendUpdate(d.view, d.id, terminal)
	}
	sendUpdate(d.view, d.id, fit(card, call.describe))
}

func (d *dialectV2) showCard(target string, card history.Card) {
	call, known := d.calls[card.CallID]
	if !known {
		call = &callV2{owner: target}
		d.calls[card.CallID] = call
	}
	call.card = card
	if card.Status == history.CallRunning && card.Command != "" {
		call.terminal, d.terminals[card.CallID] = true, openTerminal{owner: target, command: card.Command}
		sendUpdate(d.view, target, d.describeTerminal(card))
	}
	if card.Status.Final() {
		delete(d.calls, card.CallID)
		if !slices.ContainsFunc(d.tasks, func(task ownedTask) bool { return task.Terminal == card.CallID }) {
			d.endTerminal(card.CallID, card.Exit)
		}
	}
	sendUpdate(d.view, target, fit(card, func(card history.Card) toolCall {
		update := call.describe(card)
		if known {
			update = toolCall{Kind: update.Kind, ID: update.ID, Status: update.Status, Content: update.Content, Capabilities: update.Capabilities}
		}
		return update
	}))
}

func (c *callV2) describe(card history.Card) toolCall {
	described := describe(card)
	described.Kind, described.Capabilities = "tool_call_update", &controls{Cancel: markerIf(!card.Status.Final())}
	if c.terminal {
		described.Content = []toolContent{{Type: "terminal", TerminalID: card.CallID}}
		if card.Status == history.CallFailed && card.Exit == nil { // it never ran, so the terminal can't say why
			described.Content = append(described.Content, outputContent(card)...)
		}
		return described
	}
	if c.child != "" {
		described.Content = append(described.Content, toolContent{Type: "session", SessionID: c.child})
	}
	if len(card.Diffs) > 0 {
		described.Content = append(described.Content, structuredDiff(card.Diffs))
	}
	described.Content = append(described.Content, outputContent(card)...)
	return described
}

func (d *dialectV2) linkChild(target string, child *turn.Child) {
	if call := d.calls[child.CallID]; call != nil && !child.Done {
		call.child = child.ID
		sendUpdate(d.view, target, toolCall{Kind: "tool_call_update", ID: child.CallID, Content: []toolContent{{Type: "session", SessionID: child.ID}}})
	}
}

// showTaskAsCall gives a task that is neither a terminal nor a subagent a call of its own to be listed as.
func (d *dialectV2) showTaskAsCall(task turn.Task, result string) {
	card := history.Card{
		CallID: task.ID, Title: clip.Line(task.ID+": "+task.Title, 200), Kind: history.ToolOther,
		Status: history.CallRunning, Arguments: "{}", Output: result,
	}
	if task.Done {
		card.Status = history.CallCompleted
	}
	sendUpdate(d.view, d.id, fit(card, new(callV2).describe))
}

func (d *dialectV2) describeTerminal(card history.Card) terminalUpdate {
	return terminalUpdate{
		Kind: "terminal_update", ID: card.CallID, Command: clip.Middle(card.Command, chunkBytes/2, ""),
		Cwd: d.session.Workspace().Cwd, Capabilities: &controls{Cancel: &marker{}},
	}
}

func (d *dialectV2) showOutput(output turn.Output) {
	if output.Exit != nil {
		d.endTerminal(output.CallID, output.Exit)
	} else if terminal, open := d.terminals[output.CallID]; open {
		sendUpdate(d.view, terminal.owner, terminalChunk{Kind: "terminal_output_chunk", ID: output.CallID, Data: []byte(output.Text)})
	}
}

// endTerminal does nothing for a terminal that isn't open.
func (d *dialectV2) endTerminal(id string, exit *history.Exit) {
	if terminal, open := d.terminals[id]; open {
		delete(d.terminals, id)
		sendUpdate(d.view, terminal.owner, terminalUpdate{Kind: "terminal_update", ID: id, Exit: exitOf(exit), Capabilities: &controls{}})
	}
}

func exitOf(exit *history.Exit) *exitStatus {
	switch {
	case exit == nil:
		return &exitStatus{}
	case exit.Signal != "":
		return &exitStatus{Signal: exit.Signal}
	}
	return &exitStatus{Code: &exit.Code}
}

func (d *dialectV2) permission(target string, request turn.Permission) json.RawMessage {
	return fit(request.Card, func(card history.Card) permissionParamsV2 {
		subject := permissionSubject{Type: "command", Command: card.Command, Cwd: d.session.Workspace().Cwd, ToolCallID: card.CallID}
		if card.Command == "" {
			described := new(callV2).describe(card)
			described.Kind, subject = "", permissionSubject{Type: "tool_call", ToolCall: &described}
		}
		return permissionParamsV2{
			SessionID: target, Title: card.Title, Description: clip.Line(request.Reason, 1000),
			Subject: subject, Options: permissionOptions(request),
		}
	})
}
