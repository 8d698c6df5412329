package acp

import (
	"encoding/json"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

// callV1 is a tool call that the client has been told of, until it ends.
type callV1 struct {
	// terminal is set if the call is shown in a terminal, by Zed's extension.
	terminal bool
	// output is the latest of a command's output: version 1 resends content whole.
	output string
	exited bool
	child  string
}

// terminalMeta is Zed's extension for a terminal that only displays.
type terminalMeta struct {
	Info   *terminalEvent `json:"terminal_info,omitempty"`
	Output *terminalEvent `json:"terminal_output,omitempty"`
	Exit   *terminalEvent `json:"terminal_exit,omitempty"`
}

type terminalEvent struct {
	ID     string `json:"terminal_id"`
	Cwd    string `json:"cwd,omitempty"`
	Data   string `json:"data,omitempty"`
	Code   *int   `json:"exit_code,omitempty"`
	Signal string `json:"signal,omitempty"`
}

type permissionParamsV1 struct {
	SessionID string             `json:"sessionId"`
	ToolCall  toolCall           `json:"toolCall"`
	Options   []permissionOption `json:"options"`
}

func (d *dialectV1) replay(card history.Card) { d.showCard(d.id, card, false) }

func (d *dialectV1) showCard(target string, card history.Card, folded bool) {
	d.speaking = ""
	call, known := d.calls[card.CallID]
	if !known {
		call = &callV1{terminal: card.Command != "" && d.conn.offers.terminalOutput}
		d.calls[card.CallID] = call
		sendUpdate(d.view, target, fit(card, func(card history.Card) toolCall {
			first := d.describe(card, call, folded)
			if first.Kind = "tool_call"; call.terminal {
				first.Meta = &terminalMeta{Info: &terminalEvent{ID: card.CallID, Cwd: d.session.Workspace().Cwd}}
			}
			return first
		}))
	}
	if card.Status.Final() {
		delete(d.calls, card.CallID)
		d.endTerminal(target, card, call)
	}
	if known {
		sendUpdate(d.view, target, fit(card, func(card history.Card) toolCall {
			update := toolCall{Kind: "tool_call_update", ID: card.CallID, Status: statusV1(card.Status)}
			if card.Status.Final() {
				update.Content = call.content(card)
			}
			return update
		}))
	}
}

func (d *dialectV1) describe(card history.Card, call *callV1, folded bool) toolCall {
	described := describe(card)
	described.Status, described.Content = statusV1(card.Status), call.content(card)
	if folded {
		described.Title = "Subagent: " + card.Title
	}
	return described
}

func statusV1(status history.CallStatus) string {
	if status == history.CallCancelled {
		return string(history.CallFailed)
	}
	return string(status)
}

func (c *callV1) content(card history.Card) []toolContent {
	if c.terminal {
		return []toolContent{{Type: "terminal", TerminalID: card.CallID}}
	}
	var content []toolContent
	if c.child != "" {
		content = append(content, toolContent{Type: "session", SessionID: c.child})
	}
	for _, diff := range card.Diffs {
		item := toolContent{Type: "diff", Path: diff.Path, NewText: &diff.New}
		if !diff.Created {
			item.OldText = &diff.Old
		}
		content = append(content, item)
	}
	return append(content, outputContent(card)...)
}

func (d *dialectV1) linkChild(target string, child *turn.Child) {
	if call := d.calls[child.CallID]; call != nil && !child.Done {
		call.child = child.ID
		sendUpdate(d.view, target, toolCall{Kind: "tool_call_update", ID: child.CallID, Content: call.content(history.Card{})})
	}
}

// showOutput drops the output of a call that has ended, such as a background job's.
func (d *dialectV1) showOutput(target string, output turn.Output) {
	call := d.calls[output.CallID]
	if call == nil {
		return
	}
	call.output = clip.Tail(call.output+output.Text, chunkBytes)
	update := toolCall{Kind: "tool_call_update", ID: output.CallID}
	switch {
	case call.terminal && output.Exit != nil:
		call.exited, update.Meta = true, &terminalMeta{Exit: exitEvent(output.CallID, output.Exit)}
	case call.terminal:
		update.Meta = &terminalMeta{Output: &terminalEvent{ID: output.CallID, Data: output.Text}}
	case output.Exit == nil:
		update.Content = []toolContent{textContent(fenced("", call.output))}
	default:
		return
	}
	sendUpdate(d.view, target, update)
}

// endTerminal gives a terminal what it didn't get live: after a replay, a refusal or the start of a job.
func (d *dialectV1) endTerminal(target string, card history.Card, call *callV1) {
	if !call.terminal || call.exited {
		return
	}
	meta := &terminalMeta{Exit: exitEvent(card.CallID, card.Exit)}
	if call.output == "" && card.Output != "" {
		meta.Output = &terminalEvent{ID: card.CallID, Data: clip.Middle(card.Output, chunkBytes, "")}
	}
	sendUpdate(d.view, target, toolCall{Kind: "tool_call_update", ID: card.CallID, Meta: meta})
}

func exitEvent(callID string, exit *history.Exit) *terminalEvent {
	event := &terminalEvent{ID: callID}
	if exit != nil && exit.Signal != "" {
		event.Signal = exit.Signal
	} else if exit != nil {
		event.Code = &exit.Code
	}
	return event
}

// permission repeats the whole card, since some clients show nothing else.
func (d *dialectV1) permission(target string, request turn.Permission) json.RawMessage {
	call := d.calls[request.Card.CallID]
	if call == nil {
		call = &callV1{}
	}
	return fit(request.Card, func(card history.Card) permissionParamsV1 {
		described := d.describe(card, call, request.Subagent != "" && target == d.id)
		if card.Command != "" && strings.TrimSpace(card.Command) != card.Title {
			described.Content = append(described.Content, textContent(fenced("sh", card.Command)))
		}
		if request.Reason != "" {
			described.Content = append(described.Content, textContent(clip.Line(request.Reason, 1000)))
		}
		return permissionParamsV1{SessionID: target, ToolCall: described, Options: permissionOptions(request)}
	})
}
