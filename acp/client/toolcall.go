package client

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/acp/internal/wire"
)

// ToolCall is the state of one tool call.
type ToolCall struct {
	ID, Name, Title string
	// Kind is "read", "edit", "execute" or another of the protocol's.
	Kind string
	// Status is "pending", "in_progress", "completed" or "failed", or on version 2 "cancelled".
	Status string
	// Input and Output are the tool's own JSON, if the agent shows it.
	Input, Output json.RawMessage
	Locations     []Location
	// Text joins the call's text content, and the output of a terminal that the agent owns.
	Text  string
	Diffs []Diff

	content []wire.ToolContent
}

// Location is a place that a call works on. Line counts from 1, and is zero if the agent gave none.
type Location struct {
	Path string
	Line int
}

// Diff is a change to a file. Version 1 gives the texts, and version 2 a patch.
type Diff struct {
	Path, OldText, NewText, Patch string
}

// readToolCall keeps a list that was sent empty apart from one that was left out, which is nil.
func readToolCall(sent wire.ToolCall) ToolCall {
	call := ToolCall{
		ID: sent.ID, Name: sent.Name, Title: sent.Title, Kind: sent.ToolKind, Status: sent.Status,
		Input: sent.RawInput, Output: sent.RawOutput, content: sent.Content,
	}
	if sent.Locations != nil {
		call.Locations = make([]Location, len(sent.Locations))
		for i, location := range sent.Locations {
			call.Locations[i] = Location(location)
		}
	}
	call.render(nil)
	return call
}

// render derives Text and Diffs from the content.
func (c *ToolCall) render(terminals map[string][]byte) {
	var text strings.Builder
	c.Diffs = nil
	for _, item := range c.content {
		switch {
		case item.Content != nil:
			text.WriteString(textOf(*item.Content))
		case item.Type == "terminal":
			text.Write(terminals[item.TerminalID])
		case item.Path != "":
			c.Diffs = append(c.Diffs, Diff{Path: item.Path, OldText: orEmpty(item.OldText), NewText: orEmpty(item.NewText)})
		}
		for _, change := range item.Changes {
			c.Diffs = append(c.Diffs, Diff{Path: change.Path, Patch: cmp.Or(item.Patch, &wire.Patch{}).Text})
		}
	}
	c.Text = text.String()
}

// merge takes what an update says, and leaves alone what it omits.
func (c *ToolCall) merge(update ToolCall) {
	c.Name = cmp.Or(update.Name, c.Name)
	c.Title = cmp.Or(update.Title, c.Title)
	c.Kind = cmp.Or(update.Kind, c.Kind)
	c.Status = cmp.Or(update.Status, c.Status)
	replace(&c.Input, update.Input)
	replace(&c.Output, update.Output)
	replace(&c.Locations, update.Locations)
	replace(&c.content, slices.Clip(update.content))
}

func replace[S ~[]E, E any](field *S, value S) {
	if value != nil {
		*field = value
	}
}

// ToolCalls puts one session's updates together into the latest state of each call. It keeps every call,
// so use a new one for each turn. The zero value is ready. It is not safe for concurrent use.
type ToolCalls struct {
	calls     []ToolCall
	index     map[string]int
	terminals map[string][]byte
}

// Apply takes any update, and ignores those that aren't about calls or their terminals.
func (t *ToolCalls) Apply(u Update) {
	if t.index == nil {
		t.index = make(map[string]int)
		t.terminals = make(map[string][]byte)
	}
	switch {
	case u.Kind == KindTerminal && u.Replaces:
		t.terminals[u.TerminalID] = []byte(u.Text)
	case u.Kind == KindTerminal:
		t.terminals[u.TerminalID] = append(t.terminals[u.TerminalID], u.Text...)
	case u.ToolCall == nil:
	case u.Name == wire.KindToolContentChunk:
		call := t.call(u.ToolCall.ID)
		call.content = append(call.content, u.ToolCall.content...)
	default:
		t.call(u.ToolCall.ID).merge(*u.ToolCall)
	}
}

func (t *ToolCalls) call(id string) *ToolCall {
	i, known := t.index[id]
	if !known {
		i = len(t.calls)
		t.index[id] = i
		t.calls = append(t.calls, ToolCall{ID: id, Status: "pending"})
	}
	return &t.calls[i]
}

// Get returns the call with that id, if there is one.
func (t *ToolCalls) Get(id string) (ToolCall, bool) {
	i, known := t.index[id]
	if !known {
		return ToolCall{}, false
	}
	call := t.calls[i]
	call.render(t.terminals)
	return call, true
}

// List returns the calls in the order in which they first appeared.
func (t *ToolCalls) List() []ToolCall {
	calls := slices.Clone(t.calls)
	for i := range calls {
		calls[i].render(t.terminals)
	}
	return calls
}
