package acp

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// This file has the updates that both versions share. All are sent under the view's lock.

const (
	updateMethod = "session/update"
	// commandListBytes keeps any number of skills within one update.
	commandListBytes = 48 << 10
	// minEntryBytes is the least that an entry of a plan or a list of choices is given when they must share one update.
	minEntryBytes = 128
)

type notification[T any] struct {
	SessionID string `json:"sessionId"`
	Update    T      `json:"update"`
}

func sendUpdate[T any](v *view, target string, update T) {
	if !v.detached {
		v.conn.link.notify(updateMethod, encode(notification[T]{SessionID: target, Update: update}))
	}
}

type chunkUpdate struct {
	Kind      string       `json:"sessionUpdate"`
	MessageID string       `json:"messageId"`
	Content   contentBlock `json:"content"`
}

// textStream keeps the encoded frame of the message that is streaming, so that a delta costs only its own text.
type textStream struct {
	target, messageID string
	reasoning         bool
	prefix            []byte
}

var textSuffix = []byte(`"}}}`)

func (v *view) sendText(target, messageID string, delta turn.Delta) {
	if v.detached {
		return
	}
	s := &v.stream
	if s.prefix == nil || s.target != target || s.messageID != messageID || s.reasoning != delta.Reasoning {
		empty := chunkUpdate{Kind: "agent_message_chunk", MessageID: messageID, Content: textBlock("")}
		if delta.Reasoning {
			empty.Kind, empty.MessageID = "agent_thought_chunk", thoughtID(messageID)
		}
		prefix := bytes.TrimSuffix(encode(notification[chunkUpdate]{SessionID: target, Update: empty}), textSuffix)
		*s = textStream{target: target, messageID: messageID, reasoning: delta.Reasoning, prefix: prefix}
	}
	for text := delta.Text; text != ""; {
		var chunk string
		chunk, text = nextChunk(text)
		v.conn.link.notifyText(updateMethod, s.prefix, escape(chunk), textSuffix)
	}
}

func thoughtID(messageID string) string { return messageID + "-thought" }

// escape returns text as the inside of a JSON string. Most deltas need no escaping.
func escape(text string) []byte {
	for i := range len(text) {
		if b := text[i]; b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted := encode(text)
			return quoted[1 : len(quoted)-1]
		}
	}
	return []byte(text)
}

// messageUpdate replaces a message's content on v2.
type messageUpdate struct {
	Kind      string         `json:"sessionUpdate"`
	MessageID string         `json:"messageId"`
	Content   []contentBlock `json:"content"`
}

// sendMessage sends a whole message. On v2 its first piece replaces whatever
// the client has under that id, so a second replay doubles nothing.
func (v *view) sendMessage(target string, message history.Message) {
	begun := make(map[string]bool)
	for _, block := range message.Blocks {
		kind, id := "agent_message", message.ID
		if message.Role == history.RoleUser {
			kind = "user_message"
		} else if block.Kind == history.BlockReasoning {
			kind, id = "agent_thought", thoughtID(id)
		}
		for _, piece := range writeBlock(block) {
			if v.conn.version == 2 && !begun[id] {
				sendUpdate(v, target, messageUpdate{Kind: kind, MessageID: id, Content: []contentBlock{piece}})
			} else {
				sendUpdate(v, target, chunkUpdate{Kind: kind + "_chunk", MessageID: id, Content: piece})
			}
			begun[id] = true
		}
	}
}

type infoUpdate struct {
	Kind      string `json:"sessionUpdate"`
	Title     string `json:"title"`
	UpdatedAt string `json:"updatedAt"`
}

type noticeUpdate struct {
	Kind        string `json:"sessionUpdate"`
	Severity    string `json:"severity"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
}

func (v *view) sendNotice(target string, notice turn.Notice) {
	update := noticeUpdate{Kind: "notice", Severity: "info", Title: clip.Line(notice.Text, 200)}
	if notice.Warning {
		update.Severity = "warning"
	}
	if update.Title != notice.Text {
		update.Description = clip.Middle(notice.Text, chunkBytes, "")
	}
	if update.Title != "" {
		sendUpdate(v, target, update)
	}
}

type usageUpdate struct {
	Kind string `json:"sessionUpdate"`
	Used int    `json:"used"`
	Size int    `json:"size"`
	Cost *cost  `json:"cost,omitempty"`
}

type cost struct {
	Amount   history.Cost `json:"amount"`
	Currency string       `json:"currency"`
}

// sendContext sends nothing while the window is unknown: the meter would be a guess.
func (v *view) sendContext(target string, usage turn.ContextUsage) {
	update := usageUpdate{Kind: "usage_update", Used: usage.Used, Size: usage.Size}
	if usage.Cost != nil {
		update.Cost = &cost{Amount: *usage.Cost, Currency: "USD"}
	}
	if usage.Size > 0 {
		sendUpdate(v, target, update)
	}
}

type compactionUpdate struct {
	Kind    string         `json:"sessionUpdate"`
	ID      string         `json:"compactionId"`
	Status  string         `json:"status"`
	Summary []contentBlock `json:"summary,omitempty"`
	Error   string         `json:"error,omitempty"`
}

func (v *view) sendCompaction(target string, state turn.CompactionState) {
	update := compactionUpdate{Kind: "compaction_update", ID: state.ID}
	switch {
	case !state.Done:
		update.Status = "in_progress"
	case errors.Is(state.Err, turn.ErrCancelled):
		update.Status = "cancelled"
	case state.Err != nil:
		update.Status, update.Error = "failed", oneLine(state.Err.Error())
	default:
		update.Status, update.Summary = "completed", []contentBlock{textBlock(clip.Middle(state.Summary, chunkBytes, ""))}
	}
	sendUpdate(v, target, update)
}

type planEntry struct {
	Content  string `json:"content"`
	Priority string `json:"priority"`
	Status   string `json:"status"`
}

// planEntries returns as much of a plan as fits in an update.
func planEntries(plan *history.Plan) json.RawMessage {
	return shrink(func(limit int) []planEntry {
		entries := make([]planEntry, min(len(plan.Steps), 2*limit/minEntryBytes))
		for i := range entries {
			step := plan.Steps[i]
			entries[i] = planEntry{Content: clip.Line(step.Text, max(limit/len(entries), minEntryBytes)), Priority: "medium", Status: step.Status}
		}
		return entries
	})
}

const (
	stateIdle           = "idle"
	stateRunning        = "running"
	stateRequiresAction = "requires_action"
)

// state is a session's or a subagent's foreground state.
type state struct {
	Kind       string           `json:"sessionUpdate,omitempty"`
	State      string           `json:"state"`
	StopReason string           `json:"stopReason,omitempty"`
	Error      *Error           `json:"error,omitempty"`
	Background []backgroundWork `json:"background,omitzero"` // v2, where it is never nil
}

func idleState(stop turn.Stop, err error) state {
	idle := state{State: stateIdle, StopReason: stopReason(stop, err)}
	if idle.StopReason == "" && err != nil {
		idle.StopReason, idle.Error = "error", protocolError("", err)
	}
	return idle
}

type command struct {
	Type        string        `json:"type,omitempty"` // v2
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Input       *commandInput `json:"input,omitempty"`
}

type commandInput struct {
	Type string `json:"type,omitempty"` // v2
	Hint string `json:"hint"`
}

type commandsUpdate struct {
	Kind     string          `json:"sessionUpdate"`
	Commands json.RawMessage `json:"availableCommands"`
}

// listCommands calls into extensions, which may notify the user, so it is not called under the view's lock.
func (c *connection) listCommands(s *session.Session) []command {
	var commandType, inputType string
	if c.version == 2 {
		commandType, inputType = "command", "text"
	}
	var listed []command
	room := commandListBytes
	for _, offered := range s.Commands() {
		wire := command{Type: commandType, Name: offered.Name, Description: clip.Line(offered.Description, 160)}
		if offered.Hint != "" {
			wire.Input = &commandInput{Type: inputType, Hint: clip.Line(offered.Hint, 80)}
		}
		if room -= len(encode(wire)) + len(","); room > 0 {
			listed = append(listed, wire)
		}
	}
	return listed
}

// sendCommands sends the list when it has changed, and again at the first prompt in case the editor dropped it.
// It takes the view's lock itself.
func (v *view) sendCommands(inPrompt bool) {
	list := encode(v.conn.listCommands(v.session))
	v.mu.Lock()
	defer v.mu.Unlock()
	if !bytes.Equal(list, v.commands.sent) || inPrompt && !v.commands.prompt {
		sendUpdate(v, v.id, commandsUpdate{Kind: "available_commands_update", Commands: list})
	}
	v.commands.sent, v.commands.prompt = list, v.commands.prompt || inPrompt
}
