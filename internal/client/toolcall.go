package client

import (
	"encoding/json"
	"slices"
	"strings"
)

// ToolCall is the state of one tool call.
type ToolCall struct {
	ID, Name, Title, Kind, Status string
	// Input and Output are rawInput and rawOutput.
	Input, Output json.RawMessage
	Locations     []Location
	// Text joins the call's text content, and the output of a terminal that the agent owns.
	Text  string
	Diffs []Diff

	content []toolContent
}

// Location is a place that a call works on.
type Location struct {
	Path string `json:"path"`
	Line int    `json:"line"`
}

// Diff is a change to a file. Version 1 gives the texts, and version 2 a patch.
type Diff struct {
	Path    string
	OldText string
	NewText string
	Patch   string
}

type toolContent struct {
	Type       string       `json:"type"`
	Content    contentBlock `json:"content"`
	TerminalID string       `json:"terminalId"`
	Path       string       `json:"path"`
	OldText    string       `json:"oldText"`
	NewText    string       `json:"newText"`
	Changes    []Location   `json:"changes"`
	Patch      contentBlock `json:"patch"`
}

// toolPatch leaves alone the fields that it omits.
type toolPatch struct {
	ID        string          `json:"toolCallId"`
	Name      *string         `json:"name"`
	Title     *string         `json:"title"`
	Kind      *string         `json:"kind"`
	Status    *string         `json:"status"`
	Input     json.RawMessage `json:"rawInput"`
	Output    json.RawMessage `json:"rawOutput"`
	Locations *[]Location     `json:"locations"`
	Content   *[]toolContent  `json:"content"`
}

func (c *ToolCall) apply(patch toolPatch) {
	set(&c.Name, patch.Name)
	set(&c.Title, patch.Title)
	set(&c.Kind, patch.Kind)
	set(&c.Status, patch.Status)
	set(&c.Locations, patch.Locations)
	set(&c.content, patch.Content)
	if patch.Input != nil {
		c.Input = patch.Input
	}
	if patch.Output != nil {
		c.Output = patch.Output
	}
	c.render(nil)
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// render derives Text and Diffs from the content.
func (c *ToolCall) render(terminals map[string][]byte) {
	var text strings.Builder
	c.Diffs = nil
	for _, item := range c.content {
		switch item.Type {
		case "content":
			text.WriteString(item.Content.Text)
		case "terminal":
			text.Write(terminals[item.TerminalID])
		case "diff":
			if item.Path != "" {
				c.Diffs = append(c.Diffs, Diff{Path: item.Path, OldText: item.OldText, NewText: item.NewText})
			}
			for _, change := range item.Changes {
				c.Diffs = append(c.Diffs, Diff{Path: change.Path, Patch: item.Patch.Text})
			}
		}
	}
	c.Text = text.String()
}

// ToolCalls folds one session's updates into the latest state of each call.
// The zero value is ready to use. It is not safe for concurrent use.
type ToolCalls struct {
	calls     []ToolCall
	index     map[string]int
	terminals map[string][]byte
}

// Apply takes any update, and returns the id of the call that it names, or "".
func (t *ToolCalls) Apply(update Update) string {
	switch update.Kind {
	case "tool_call", "tool_call_update":
		var patch toolPatch
		if json.Unmarshal(update.Raw, &patch) == nil {
			t.call(patch.ID).apply(patch)
			return patch.ID
		}
	case "tool_call_content_chunk":
		var chunk struct {
			ID      string      `json:"toolCallId"`
			Content toolContent `json:"content"`
		}
		if json.Unmarshal(update.Raw, &chunk) == nil {
			call := t.call(chunk.ID)
			call.content = append(call.content, chunk.Content)
			return chunk.ID
		}
	case "terminal_update", "terminal_output_chunk":
		t.applyTerminal(update.Raw)
	}
	return ""
}

func (t *ToolCalls) applyTerminal(raw json.RawMessage) {
	var terminal struct {
		ID     string `json:"terminalId"`
		Data   []byte `json:"data"`
		Output *struct {
			Data []byte `json:"data"`
		} `json:"output"`
	}
	if json.Unmarshal(raw, &terminal) != nil {
		return
	}
	if t.terminals == nil {
		t.terminals = map[string][]byte{}
	}
	if terminal.Output != nil {
		t.terminals[terminal.ID] = terminal.Output.Data
	}
	t.terminals[terminal.ID] = append(t.terminals[terminal.ID], terminal.Data...)
}

func (t *ToolCalls) call(id string) *ToolCall {
	i, ok := t.index[id]
	if !ok {
		if t.index == nil {
			t.index = map[string]int{}
		}
		i = len(t.calls)
		t.index[id] = i
		t.calls = append(t.calls, ToolCall{ID: id, Status: "pending"})
	}
	return &t.calls[i]
}

// Get returns the call with that id, if there is one.
func (t *ToolCalls) Get(id string) (ToolCall, bool) {
	i, ok := t.index[id]
	if !ok {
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
