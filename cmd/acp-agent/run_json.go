package main

import (
	"encoding/json"
	"io"
	"sync"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/report"
	"github.com/acpagent/acp-agent/history"
)

// runResult is the output of `run --json`, and the last line of `run --stream-json`.
type runResult struct {
	SessionID string `json:"session_id,omitempty"`
	// Retained is set if the session can be resumed.
	Retained   bool   `json:"retained"`
	StopReason string `json:"stop_reason,omitempty"`
	// Text is the last of Messages that the model wrote.
	Text         string       `json:"text"`
	Messages     []string     `json:"messages"`
	ToolCalls    []runCall    `json:"tool_calls"`
	Usage        report.Usage `json:"usage"`
	ChangedFiles []string     `json:"changed_files"`
	// Check is nil if none is set.
	Check    *history.Check `json:"check,omitempty"`
	Error    string         `json:"error,omitempty"`
	ExitCode int            `json:"exit_code"`
}

type runCall struct {
	Title  string          `json:"title"`
	Kind   string          `json:"kind"`
	Status string          `json:"status"`
	Input  json.RawMessage `json:"input,omitempty"`
}

// newRunResult has empty lists in place of nulls, whatever becomes of the turn.
func newRunResult() *runResult {
	return &runResult{Messages: []string{}, ToolCalls: []runCall{}, ChangedFiles: []string{}}
}

func (r *runResult) collect(view *console.View) error {
	messages, calls, err := view.Close()
	for _, message := range messages {
		r.Messages = append(r.Messages, message)
		r.Text = message
	}
	for _, call := range calls {
		r.ToolCalls = append(r.ToolCalls, runCall{Title: call.Title, Kind: call.Kind, Status: call.Status, Input: call.Input})
	}
	return err
}

// addCheck comes after collect. verdict is nil if the turn needed none, and command is empty if none is set.
func (r *runResult) addCheck(verdict *history.Check, command string) {
	r.Check = verdict
	if verdict == nil && command != "" {
		r.Check = &history.Check{Command: command, Status: history.CheckNotRun}
	}
	if verdict == nil || r.StopReason == "" || r.StopReason == client.StopCancelled {
		return
	}
	// The last message is the agent's line on the verdict.
	r.Text = ""
	if len(r.Messages) > 1 {
		r.Text = r.Messages[len(r.Messages)-2]
	}
}

// jsonLines is the output of `run --stream-json`. Its methods may be called concurrently.
type jsonLines struct {
	mu      sync.Mutex
	encoder *json.Encoder // which repeats its first error, and writes nothing after it
}

// streamedUpdate is the parameters of a session/update notification.
type streamedUpdate struct {
	SessionID string          `json:"sessionId"`
	Update    json.RawMessage `json:"update"`
}

func (l *jsonLines) update(update client.Update) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.encoder.Encode(streamedUpdate{update.SessionID, update.Raw}) // end reports it
}

func (l *jsonLines) end(result *runResult) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.encoder.Encode(result)
}

func newEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}

func printJSON[T any](a *app, value T) error {
	encoder := newEncoder(a.stdout)
	if console.IsTerminal(a.stdout) {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
}
