package acp

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/acp/internal/wire"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

// maxAskedBytes bounds a form or a URL, neither of which can be cut to fit a message.
const maxAskedBytes = frameBytes / 2

// askToFill shows a form that the asker has described, and returns its content.
func (v *view) askToFill(ctx context.Context, question turn.Question) (string, error) {
	if len(question.Form) > maxAskedBytes || !json.Valid(question.Form) {
		return "", errors.New("the form is too large to show, or is not JSON")
	}
	result, err := ask[wire.FormResult[json.RawMessage]](ctx, v, wire.MethodForm, question.Subagent, func(target string) json.RawMessage {
		return shrink(func(limit int) wire.FormParams {
			return wire.FormParams{Mode: "form", SessionID: target, Message: clip.Middle(question.Text, limit, ""), Schema: question.Form}
		})
	})
	switch {
	case err != nil:
		return "", err
	case result.Action != "accept":
		return "", turn.ErrDeclined
	case len(result.Content) == 0 || string(result.Content) == "null":
		return "{}", nil
	}
	return string(result.Content), nil
}

// askToVisit has the editor offer to open a page. If the asker can tell when the user has finished there, so is the editor told.
func (v *view) askToVisit(ctx context.Context, question turn.Question) error {
	if !v.offers.visits {
		return turn.ErrNoForms
	}
	if len(question.URL) > maxAskedBytes {
		return errors.New("the URL is too long to show")
	}
	id := uuid.NewString()
	result, err := ask[wire.FormResult[json.RawMessage]](ctx, v, wire.MethodForm, question.Subagent, func(target string) json.RawMessage {
		return shrink(func(limit int) wire.FormParams {
			return wire.FormParams{Mode: "url", SessionID: target, Message: clip.Middle(question.Text, limit, ""), ID: id, URL: question.URL}
		})
	})
	switch {
	case err != nil:
		return err
	case result.Action != "accept":
		return turn.ErrDeclined
	case question.Visited == nil:
		return nil
	}
	// However the wait ends, the editor can stop showing that it goes on.
	defer v.link.Notify(wire.MethodVisited, wire.Encode(wire.VisitedParams{ID: id}))
	select {
	case <-question.Visited:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
