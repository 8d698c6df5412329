package acptest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/acpagent/acp-agent/internal/client"
)

// ErrDisconnected is the error of a request or turn that was open when the connection ended.
var ErrDisconnected = client.ErrDisconnected

// Error is the agent's JSON-RPC error.
type Error struct {
	Code    int
	Message string
	// Data is JSON, or empty.
	Data string
}

func (e *Error) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%s (%d) %s", e.Message, e.Code, e.Data))
}

// Request is a request that has been sent.
type Request struct {
	// ID is its JSON-RPC id. An editor's ids count up from 0.
	ID int

	editor *Editor
	method string
	call   *client.Call
}

// Start sends any request without waiting. Params is JSON, or empty for none.
func (e *Editor) Start(method, params string) *Request {
	e.t.Helper()
	if params == "" {
		return e.request(method, e.conn.Start(method, nil))
	}
	return e.request(method, e.conn.Start(method, e.raw(params)))
}

func (e *Editor) request(method string, call *client.Call) *Request {
	return &Request{ID: call.ID, editor: e, method: method, call: call}
}

// Call sends any request, and returns the JSON of its result. An error fails the test.
func (e *Editor) Call(method, params string) string {
	e.t.Helper()
	return e.Start(method, params).Wait()
}

// Notify sends any notification. Params is JSON.
func (e *Editor) Notify(method, params string) {
	e.t.Helper()
	e.must(method, e.conn.Notify(method, e.raw(params)))
}

// Result waits for the JSON of the result, or for an [*Error] or [ErrDisconnected].
func (r *Request) Result() (string, error) {
	r.editor.t.Helper()
	return r.editor.within(r.method, r.call.Wait)
}

// Wait waits for the JSON of the result. An error fails the test.
func (r *Request) Wait() string {
	r.editor.t.Helper()
	result, err := r.Result()
	r.editor.must(r.method, err)
	return result
}

// Failure waits for the agent's error. Any other outcome fails the test.
func (r *Request) Failure() *Error {
	r.editor.t.Helper()
	return r.editor.failure(r.Result())
}

// Cancel sends $/cancel_request for the request.
func (r *Request) Cancel() {
	r.editor.t.Helper()
	r.editor.must("$/cancel_request", r.editor.conn.CancelRequest(r.ID))
}

func (e *Editor) failure(result string, err error) *Error {
	e.t.Helper()
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		if err != nil {
			result = err.Error()
		}
		e.t.Fatalf("acptest: expected an error from the agent, but got: %s", result)
	}
	return failure
}

// raw checks JSON that a test wrote.
func (e *Editor) raw(text string) json.RawMessage {
	e.t.Helper()
	if text == "" {
		return nil
	}
	if !json.Valid([]byte(text)) {
		e.t.Fatalf("acptest: not JSON: %s", text)
	}
	return json.RawMessage(text)
}

func (e *Editor) raws(texts []string) []json.RawMessage {
	e.t.Helper()
	var raws []json.RawMessage
	for _, text := range texts {
		raws = append(raws, e.raw(text))
	}
	return raws
}

// Send writes a line as it is, valid or not, and a newline.
func (e *Editor) Send(line string) {
	e.t.Helper()
	e.must("sending a line", e.conn.SendLine([]byte(line)))
}

// Exchange sends a line as [Editor.Send] does, and returns the next line that is a response.
func (e *Editor) Exchange(line string) (response string) {
	e.t.Helper()
	seen := len(e.lines())
	e.Send(line)
	e.Await(fmt.Sprintf("a response to %.200s", line), func() bool {
		for _, line := range e.lines()[seen:] {
			seen++
			var message struct{ Method string }
			if !line.sent && json.Unmarshal(line.text, &message) == nil && message.Method == "" {
				response = string(line.text)
				return true
			}
		}
		return false
	})
	return response
}

// Line is one line of the connection.
type Line struct {
	// Sent is true for the editor's lines, and false for the agent's.
	Sent bool
	Text string
}

type wireLine struct {
	sent bool
	text []byte
}

// Wire returns every line so far, in order.
func (e *Editor) Wire() []Line {
	var lines []Line
	for _, line := range e.lines() {
		lines = append(lines, Line{line.sent, string(line.text)})
	}
	return lines
}

func (e *Editor) lines() []wireLine { return read(e, func() []wireLine { return e.wire }) }

func (e *Editor) recordLine(sent bool, text []byte) {
	e.change(func() { e.wire = append(e.wire, wireLine{sent, text}) })
}

// wireLog is as much of the wire as a person will read.
func (e *Editor) wireLog() string {
	const maxLines, maxBytes = 100, 1000
	var log strings.Builder
	lines := e.lines()
	if skipped := len(lines) - maxLines; skipped > 0 {
		fmt.Fprintf(&log, "(%d earlier lines)\n", skipped)
		lines = lines[skipped:]
	}
	for _, line := range lines {
		arrow, more := "<-", ""
		if line.sent {
			arrow = "->"
		}
		if over := len(line.text) - maxBytes; over > 0 {
			line.text, more = line.text[:maxBytes], fmt.Sprintf(" (%d more bytes)", over)
		}
		fmt.Fprintf(&log, "%s %s%s\n", arrow, line.text, more)
	}
	return log.String()
}
