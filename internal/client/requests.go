package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
)

// ErrWithdrawn is the cause of a callback's context when the agent has taken its request back.
var ErrWithdrawn = errors.New("the agent withdrew its request")

var errTurnCancelled = errors.New("the turn was cancelled")

// Permission is the agent's question before it acts.
type Permission struct {
	SessionID string
	Title     string
	// ToolCall holds as much as the question itself says of the call.
	ToolCall ToolCall
	Options  []PermissionOption
	// Raw is the request's parameters.
	Raw json.RawMessage
}

// PermissionOption is one possible answer.
type PermissionOption struct {
	ID   string `json:"optionId"`
	Name string `json:"name"`
	// Kind is "allow_once", "allow_always", "reject_once" or "reject_always".
	Kind string `json:"kind"`
}

// Option returns the id of the first option of that kind, or "".
func (p Permission) Option(kind string) string {
	for _, option := range p.Options {
		if option.Kind == kind {
			return option.ID
		}
	}
	return ""
}

// Elicitation is a form that the agent wants filled in.
type Elicitation struct {
	SessionID string          `json:"sessionId"`
	Message   string          `json:"message"`
	Schema    json.RawMessage `json:"requestedSchema"`
}

// ElicitationAnswer answers an [Elicitation].
type ElicitationAnswer struct {
	// Action is "accept", "decline" or "cancel".
	Action  string          `json:"action"`
	Content json.RawMessage `json:"content,omitempty"`
}

// FileRequest reads or writes an editor's buffer.
type FileRequest struct {
	SessionID string `json:"sessionId"`
	Path      string `json:"path"`
	// Line, counted from 1, and Limit narrow a read if they are not zero.
	Line  int `json:"line"`
	Limit int `json:"limit"`
	// Content is what a write stores.
	Content string `json:"content"`
}

// request is one of the agent's that has yet to be answered.
type request struct {
	sessionID string
	cancel    context.CancelCauseFunc
}

// accept registers a request before the next line, which may withdraw it, is read.
func (c *Conn) accept(m message) {
	var session sessionParams
	_ = json.Unmarshal(m.Params, &session) // the handler reports bad parameters
	ctx, cancel := context.WithCancelCause(context.Background())
	c.mu.Lock()
	c.requests[string(m.ID)] = &request{session.ID, cancel}
	c.mu.Unlock()

	c.handlers.Go(func() {
		defer cancel(nil)
		result, err := c.handle(ctx, m)
		c.mu.Lock()
		delete(c.requests, string(m.ID))
		c.mu.Unlock()
		if errors.Is(context.Cause(ctx), ErrDisconnected) {
			return
		}
		_ = c.send(response(m.ID, result, err), nil) // if the agent has gone, the reader reports it
	})
}

func response(id, result json.RawMessage, err error) message {
	if err == nil {
		return message{ID: id, Result: result}
	}
	failure, ok := errors.AsType[*Error](err)
	switch {
	case ok:
	case errors.Is(err, context.Canceled):
		failure = &Error{Code: codeCancelled, Message: "Request cancelled"}
	default:
		failure = &Error{Code: codeInternal, Message: err.Error()}
	}
	return message{ID: id, Error: failure}
}

func (c *Conn) withdraw(params json.RawMessage) error {
	var target struct {
		ID json.RawMessage `json:"requestId"`
	}
	if err := json.Unmarshal(params, &target); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.requests[string(target.ID)]; r != nil {
		r.cancel(ErrWithdrawn)
	}
	return nil
}

func (c *Conn) handle(ctx context.Context, m message) (json.RawMessage, error) {
	switch {
	case m.Method == "session/request_permission" && c.options.Permission != nil:
		return serve(ctx, m.Params, c.askPermission)
	case m.Method == "elicitation/create" && c.options.Elicit != nil:
		return serve(ctx, m.Params, c.options.Elicit)
	case m.Method == "fs/read_text_file" && c.options.ReadFile != nil:
		return serve(ctx, m.Params, c.readFile)
	case m.Method == "fs/write_text_file" && c.options.WriteFile != nil:
		return serve(ctx, m.Params, c.writeFile)
	}
	return nil, &Error{Code: codeMethodNotFound, Message: "Method not found: " + m.Method}
}

func serve[P, R any](ctx context.Context, raw json.RawMessage, handler func(context.Context, P) (R, error)) (json.RawMessage, error) {
	var params P
	if err := json.Unmarshal(raw, &params); err != nil {
		return nil, &Error{Code: codeInvalidParams, Message: err.Error()}
	}
	result, err := handler(ctx, params)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

// UnmarshalJSON reads the question of either protocol version.
func (p *Permission) UnmarshalJSON(data []byte) error {
	var wire struct {
		SessionID string             `json:"sessionId"`
		Title     string             `json:"title"`
		Options   []PermissionOption `json:"options"`
		ToolCall  toolPatch          `json:"toolCall"`
		Subject   struct {
			ToolCallID string    `json:"toolCallId"`
			ToolCall   toolPatch `json:"toolCall"`
		} `json:"subject"`
	}
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	call := ToolCall{ID: cmp.Or(wire.ToolCall.ID, wire.Subject.ToolCall.ID, wire.Subject.ToolCallID)}
	call.apply(wire.ToolCall)
	call.apply(wire.Subject.ToolCall)
	*p = Permission{wire.SessionID, cmp.Or(wire.Title, call.Title), call, wire.Options, append([]byte(nil), data...)}
	return nil
}

type permissionResult struct {
	Outcome struct {
		Outcome  string `json:"outcome"`
		OptionID string `json:"optionId,omitempty"`
	} `json:"outcome"`
}

func (c *Conn) askPermission(ctx context.Context, question Permission) (result permissionResult, err error) {
	option, err := c.options.Permission(ctx, question)
	switch {
	case ctx.Err() != nil || err == nil && option == "":
		result.Outcome.Outcome = "cancelled"
		return result, nil
	case err == nil:
		result.Outcome.Outcome, result.Outcome.OptionID = "selected", option
	}
	return result, err
}

type fileResult struct {
	Content string `json:"content"`
}

func (c *Conn) readFile(ctx context.Context, file FileRequest) (fileResult, error) {
	content, err := c.options.ReadFile(ctx, file)
	return fileResult{content}, err
}

func (c *Conn) writeFile(ctx context.Context, file FileRequest) (struct{}, error) {
	return struct{}{}, c.options.WriteFile(ctx, file)
}
