package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/acpagent/acp-agent/turn"
)

const (
	allowOnce   = "allow_once"
	allowAlways = "allow_always"
	rejectOnce  = "reject_once"
	// maxRuleBytes is the most that can be read on a button. Longer rules aren't offered, since they must be shown whole.
	maxRuleBytes = 1000
)

type permissionOption struct {
	ID   string `json:"optionId"`
	Name string `json:"name"`
	Kind string `json:"kind"`
}

type permissionResult struct {
	Outcome struct {
		Outcome  string `json:"outcome"`
		OptionID string `json:"optionId"`
	} `json:"outcome"`
}

func offersAlways(request turn.Permission) bool {
	rules := strings.Join(request.Rules, ", ")
	return rules != "" && len(rules) <= maxRuleBytes
}

func permissionOptions(request turn.Permission) []permissionOption {
	options := []permissionOption{{ID: allowOnce, Name: "Allow", Kind: allowOnce}}
	if offersAlways(request) {
		options = append(options, permissionOption{ID: allowAlways, Name: "Always allow " + strings.Join(request.Rules, ", "), Kind: allowAlways})
	}
	return append(options, permissionOption{ID: rejectOnce, Name: "Reject", Kind: rejectOnce})
}

// Permit implements [turn.User]. Only an option that was offered approves.
func (v *view) Permit(ctx context.Context, request turn.Permission) (turn.Consent, error) {
	answer, err := ask[permissionResult](ctx, v, "session/request_permission", func() json.RawMessage {
		return v.dialect.permission(v.target(request.Subagent), request)
	})
	switch outcome := answer.Outcome; {
	case err != nil || outcome.Outcome != "selected":
		return turn.Reject, err
	case outcome.OptionID == allowOnce:
		return turn.AllowOnce, nil
	case outcome.OptionID == allowAlways && offersAlways(request):
		return turn.AllowAlways, nil
	}
	return turn.Reject, nil
}

type elicitationParams struct {
	Mode      string `json:"mode"`
	SessionID string `json:"sessionId"`
	Message   string `json:"message"`
	Schema    struct {
		Type       string `json:"type"`
		Properties struct {
			Choice *formField `json:"choice,omitempty"`
			Answer formField  `json:"answer"`
		} `json:"properties"`
	} `json:"requestedSchema"`
}

type formField struct {
	Type  string   `json:"type"`
	Title string   `json:"title"`
	Enum  []string `json:"enum,omitempty"`
}

type elicitationResult struct {
	Action  string `json:"action"`
	Content struct {
		Choice string `json:"choice"`
		Answer string `json:"answer"`
	} `json:"content"`
}

// Ask implements [turn.User].
func (v *view) Ask(ctx context.Context, question turn.Question) (string, error) {
	if !v.conn.offers.forms {
		return "", turn.ErrNoForms
	}
	result, err := ask[elicitationResult](ctx, v, "elicitation/create", func() json.RawMessage {
		params := elicitationParams{Mode: "form", SessionID: v.id, Message: question.Text}
		fields := &params.Schema.Properties
		params.Schema.Type, fields.Answer = "object", formField{Type: "string", Title: "Answer"}
		if len(question.Choices) > 0 {
			fields.Choice, fields.Answer.Title = &formField{Type: "string", Title: "Choice", Enum: question.Choices}, "Or in your own words"
		}
		return encode(params)
	})
	if err != nil {
		return "", err
	}
	answer := strings.TrimSpace(result.Content.Choice + "\n" + result.Content.Answer)
	if result.Action != "accept" || answer == "" {
		return "", turn.ErrDeclined
	}
	return answer, nil
}

// ask waits until the user may be asked, which on v1 is during a prompt, and then
// for their answer. It calls params under the view's lock.
func ask[T any](ctx context.Context, v *view, method string, params func() json.RawMessage) (T, error) {
	v.mu.Lock()
	for !v.isFlowing() {
		flowing := v.flowing
		v.mu.Unlock()
		select {
		case <-flowing:
		case <-ctx.Done():
			return *new(T), context.Cause(ctx)
		}
		v.mu.Lock()
	}
	encoded := params()
	v.dialect.asking(true)
	v.mu.Unlock()
	defer v.locked(func() { v.dialect.asking(false) })
	return call[T](ctx, v.conn, method, encoded)
}

func call[T any](ctx context.Context, c *connection, method string, params json.RawMessage) (T, error) {
	var result T
	raw, err := c.link.call(ctx, method, params)
	if err != nil && c.ended() {
		// Teardown is about to cancel ctx. To return first would let the turn take another step.
		<-ctx.Done()
	}
	if err != nil && ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	if err == nil && len(raw) > 0 && json.Unmarshal(raw, &result) != nil {
		err = fmt.Errorf("the editor's answer to %s is malformed", method)
	}
	return result, err
}

type fileParams struct {
	SessionID string  `json:"sessionId"`
	Path      string  `json:"path"`
	Content   *string `json:"content,omitempty"`
}

// Buffers implements [turn.User].
func (v *view) Buffers() turn.Buffers {
	var buffers turn.Buffers
	if v.conn.offers.readFiles {
		buffers.Read = v.readBuffer
	}
	if v.conn.offers.writeFiles {
		buffers.Write = v.writeBuffer
	}
	return buffers
}

func (v *view) readBuffer(ctx context.Context, path string) (string, error) {
	result, err := call[fileParams](ctx, v.conn, "fs/read_text_file", encode(fileParams{SessionID: v.id, Path: path}))
	if err == nil && result.Content == nil {
		err = errors.New("the editor's answer has no content")
	}
	if err != nil {
		return "", fileError(path, err)
	}
	return *result.Content, nil
}

func (v *view) writeBuffer(ctx context.Context, path, text string) error {
	_, err := call[marker](ctx, v.conn, "fs/write_text_file", encode(fileParams{SessionID: v.id, Path: path, Content: &text}))
	return fileError(path, err)
}

func fileError(path string, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == codeNotFound {
		return fmt.Errorf("the editor doesn't have %s: %w", path, fs.ErrNotExist)
	}
	return err
}
