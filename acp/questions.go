package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/session"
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
	answer, err := ask[permissionResult](ctx, v, "session/request_permission", func() (string, json.RawMessage) {
		target := v.target(request.Subagent)
		return target, v.dialect.permission(target, request)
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

func elicitation(sessionID string, question turn.Question, limit int) elicitationParams {
	params := elicitationParams{Mode: "form", SessionID: sessionID, Message: clip.Middle(question.Text, limit, "")}
	fields := &params.Schema.Properties
	params.Schema.Type, fields.Answer = "object", formField{Type: "string", Title: "Answer"}
	if choices := question.Choices[:min(len(question.Choices), limit/minEntryBytes)]; len(choices) > 0 {
		fields.Choice, fields.Answer.Title = &formField{Type: "string", Title: "Choice"}, "Or in your own words"
		for _, choice := range choices {
			fields.Choice.Enum = append(fields.Choice.Enum, clip.Middle(choice, limit/len(choices), ""))
		}
	}
	return params
}

// Ask implements [turn.User].
func (v *view) Ask(ctx context.Context, question turn.Question) (string, error) {
	if !v.conn.offers.forms {
		return "", turn.ErrNoForms
	}
	result, err := ask[elicitationResult](ctx, v, "elicitation/create", func() (string, json.RawMessage) {
		target := v.target(question.Subagent)
		return target, shrink(func(limit int) elicitationParams { return elicitation(target, question, limit) })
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

// ask waits until the user may be asked, which on v1 is during a prompt, and then for their answer.
// The question is written and queued under the view's lock, so it can't slip out behind a response.
func ask[T any](ctx context.Context, v *view, method string, write func() (owner string, params json.RawMessage)) (T, error) {
	var owner string
	var sent *outgoingCall
	err := v.whileFlowing(ctx, func() (err error) {
		var params json.RawMessage
		owner, params = write()
		v.dialect.asking(owner, +1)
		if sent, err = v.request(ctx, method, params); err != nil {
			v.dialect.asking(owner, -1)
		}
		return err
	})
	if err != nil {
		return *new(T), v.conn.explain(ctx, err)
	}
	defer v.locked(func() { v.dialect.asking(owner, -1) })
	return answerTo[T](ctx, v.conn, method, sent)
}

// whileFlowing calls f under the view's lock, as soon as questions may be sent.
func (v *view) whileFlowing(ctx context.Context, f func() error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	for !v.isFlowing() && ctx.Err() == nil {
		flowing := v.flowing
		v.mu.Unlock()
		select {
		case <-flowing:
		case <-ctx.Done():
		}
		v.mu.Lock()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return f()
}

// request is called under the view's lock.
func (v *view) request(ctx context.Context, method string, params json.RawMessage) (*outgoingCall, error) {
	if v.detached {
		return nil, session.ErrClosed
	}
	return v.conn.link.start(ctx, method, params)
}

// call makes a request that the user doesn't see, and so needs no turn.
func call[T any](ctx context.Context, v *view, method string, params json.RawMessage) (T, error) {
	var sent *outgoingCall
	var err error
	if v.locked(func() { sent, err = v.request(ctx, method, params) }); err != nil {
		return *new(T), v.conn.explain(ctx, err)
	}
	return answerTo[T](ctx, v.conn, method, sent)
}

func answerTo[T any](ctx context.Context, c *connection, method string, sent *outgoingCall) (T, error) {
	var result T
	raw, err := sent.wait(ctx)
	if err != nil {
		return result, c.explain(ctx, err)
	}
	if len(raw) > 0 && json.Unmarshal(raw, &result) != nil {
		err = fmt.Errorf("the editor's answer to %s is malformed", method)
	}
	return result, err
}

// explain returns the cause of the cancellation that made a request fail, and else err.
func (c *connection) explain(ctx context.Context, err error) error {
	if c.ended() && !errors.Is(err, session.ErrClosed) {
		// Teardown is about to cancel ctx. To return first would let the turn take another step.
		<-ctx.Done()
	}
	return cmp.Or(context.Cause(ctx), err)
}
