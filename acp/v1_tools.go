package acp

import (
	"encoding/json"
	"strings"

	"github.com/acpagent/acp-agent/acp/internal/wire"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/markdown"
	"github.com/acpagent/acp-agent/turn"
)

// callV1 is a tool call that the client has been told of, until it ends.
type callV1 struct {
	// title changes when a call that was shown while it was being written becomes whole.
	title string
	// label goes before the title.
	label string
	// terminal is set if the call is shown in a terminal, by Zed's extension.
	terminal bool
	// output is the latest of a command's output: version 1 resends content whole.
	output string
	exited bool
	child  string
}

func (d *dialectV1) replay(card history.Card) { d.showCard(d.id, card, "") }

// showCard sends a call's new state. The first time, that is a tool_call with all of it, and from then on an update with
// what has changed. label marks a subagent's call that is shown among its parent's, to a client without subagents.
func (d *dialectV1) showCard(target string, card history.Card, label string) {
	card = d.adaptCard(card)
	call, known := d.calls[card.CallID]
	if !known {
		d.speaking = "" // only a new card comes between two messages
		call = &callV1{label: label, title: card.Title, terminal: card.Command != "" && d.offers.terminalOutput}
		d.calls[card.CallID] = call
		sendUpdate(d.view, target, fit(card, func(card history.Card) wire.ToolCall {
			first := d.describe(card, call)
			first.Kind = wire.KindToolCall
			first.Title = d.adaptTitle(first.Title)
			if call.terminal {
				first.Meta = &wire.TerminalMeta{Info: &wire.TerminalEvent{ID: card.CallID, Cwd: d.cwd}}
			}
			return first
		}))
	}
	if card.Status.Final() {
		delete(d.calls, card.CallID)
		d.endTerminal(target, card, call)
	}
	if known && card.Title != call.title {
		call.title = card.Title
		sendUpdate(d.view, target, fit(card, func(card history.Card) wire.ToolCall {
			update := d.describe(card, call)
			update.Kind = wire.KindToolCallUpdate
			update.Title = d.adaptTitle(update.Title)
			return update
		}))
	} else if known {
		sendUpdate(d.view, target, fit(card, func(card history.Card) wire.ToolCall {
			update := wire.ToolCall{Kind: wire.KindToolCallUpdate, ID: card.CallID, Status: statusV1(card.Status)}
			if card.Status.Final() {
				update.Content = call.content(card)
				update.Locations = changedLocations(card)
			}
			return update
		}))
	}
}

func (d *dialectV1) describe(card history.Card, call *callV1) wire.ToolCall {
	described := describe(card)
	described.Status = statusV1(card.Status)
	described.Content = call.content(card)
	described.Title = call.label + card.Title
	return described
}

func statusV1(status history.CallStatus) string {
	if status == history.CallCancelled {
		return string(history.CallFailed)
	}
	return string(status)
}

func (c *callV1) content(card history.Card) []wire.ToolContent {
	var content []wire.ToolContent
	if c.terminal {
		content = append(content, wire.ToolContent{Type: "terminal", TerminalID: card.CallID})
	}
	if c.child != "" {
		content = append(content, wire.ToolContent{Type: "session", SessionID: c.child})
	}
	for _, diff := range card.Diffs {
		item := wire.ToolContent{Type: "diff", Path: diff.Path, NewText: &diff.New}
		if !diff.Created {
			item.OldText = &diff.Old
		}
		content = append(content, item)
	}
	if c.terminal {
		return content
	}
	return append(content, outputContent(card)...)
}

func (d *dialectV1) showChildInCall(target string, child *turn.Child) {
	if call := d.calls[child.CallID]; call != nil && !child.Done {
		call.child = child.ID
		sendUpdate(d.view, target, wire.ToolCall{Kind: wire.KindToolCallUpdate, ID: child.CallID, Content: call.content(history.Card{})})
	}
}

// showOutput drops the output of a call that has ended, such as a background job's.
func (d *dialectV1) showOutput(target string, output turn.Output) {
	call := d.calls[output.CallID]
	if call == nil {
		return
	}
	call.output = clip.Tail(call.output+output.Text, chunkBytes)
	update := wire.ToolCall{Kind: wire.KindToolCallUpdate, ID: output.CallID}
	switch {
	case call.terminal && output.Exit != nil:
		call.exited = true
		update.Meta = &wire.TerminalMeta{Exit: exitEvent(output.CallID, output.Exit)}
	case call.terminal:
		update.Meta = &wire.TerminalMeta{Output: &wire.TerminalEvent{ID: output.CallID, Data: output.Text}}
	case output.Exit == nil:
		update.Content = []wire.ToolContent{textContent(markdown.Block("", call.output))}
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
	meta := &wire.TerminalMeta{Exit: exitEvent(card.CallID, card.Exit)}
	if call.output == "" && card.Output != "" {
		meta.Output = &wire.TerminalEvent{ID: card.CallID, Data: clip.Middle(card.Output, chunkBytes, "")}
	}
	sendUpdate(d.view, target, wire.ToolCall{Kind: wire.KindToolCallUpdate, ID: card.CallID, Meta: meta})
}

func exitEvent(callID string, exit *history.Exit) *wire.TerminalEvent {
	event := &wire.TerminalEvent{ID: callID}
	if exit != nil && exit.Signal != "" {
		event.Signal = exit.Signal
	} else if exit != nil {
		event.Code = &exit.Code
	}
	return event
}

// permission repeats the whole call, since some clients show nothing else.
func (d *dialectV1) permission(target string, request turn.Permission) json.RawMessage {
	call := d.calls[request.Card.CallID]
	if call == nil {
		call = &callV1{label: d.labels.of(request.Subagent)}
	}
	d.spellOut(target, request)
	return fit(request.Card, func(card history.Card) wire.PermissionParams {
		described := d.describe(card, call)
		for _, text := range questionDetails(card, request.Reason) {
			described.Content = append(described.Content, textContent(text))
		}
		return wire.PermissionParams{SessionID: target, ToolCall: &described, Options: d.adaptOptions(request)}
	})
}

// questionDetails returns what the user must read before they answer, and the call's title and content don't say.
func questionDetails(card history.Card, reason string) []string {
	var details []string
	if card.Command != "" && strings.TrimSpace(card.Command) != card.Title {
		details = append(details, markdown.Block("sh", card.Command))
	}
	if arguments, ok := argumentsOf(card); ok {
		details = append(details, arguments)
	}
	if reason != "" {
		details = append(details, clip.Line(reason, 1000))
	}
	return details
}
