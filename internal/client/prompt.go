package client

import (
	"context"
	"encoding/json"
	"fmt"
)

// Text returns a prompt's text block.
func Text(text string) json.RawMessage {
	block, _ := json.Marshal(contentBlock{Type: "text", Text: text}) // plain data, which can't fail
	return block
}

// Turn is a prompt and the work that follows from it. On version 1 it ends with
// the prompt's response, and on version 2 with the first idle state after that.
type Turn struct {
	// Call is the session/prompt request.
	Call *Call

	done       chan struct{}
	stopReason string
	err        error
}

// Done is closed when the turn has ended.
func (t *Turn) Done() <-chan struct{} { return t.done }

// Wait returns the stop reason. A turn that failed gives an [*Error] on either version.
// If ctx ends first the turn goes on: see [Conn.Cancel].
func (t *Turn) Wait(ctx context.Context) (string, error) {
	select {
	case <-t.done:
		return t.stopReason, t.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func (t *Turn) finish(stopReason string, err error) {
	t.stopReason, t.err = stopReason, err
	close(t.done)
}

// Prompt sends a prompt of content blocks, and doesn't wait.
func (c *Conn) Prompt(sessionID string, blocks ...json.RawMessage) *Turn {
	params := struct {
		sessionParams
		Prompt []json.RawMessage `json:"prompt"`
	}{sessionParams{sessionID}, append([]json.RawMessage{}, blocks...)}
	turn := &Turn{done: make(chan struct{})}
	turn.Call = c.start("session/prompt", params, func(call *Call) {
		switch {
		case call.err != nil:
			turn.finish("", call.err)
		case c.Version() < 2:
			turn.finish(stopReason(call.result))
		default:
			c.mu.Lock()
			defer c.mu.Unlock()
			c.turns[sessionID] = append(c.turns[sessionID], turn)
		}
	})
	return turn
}

func stopReason(result json.RawMessage) (string, error) {
	var response struct {
		StopReason string `json:"stopReason"`
	}
	if json.Unmarshal(result, &response) != nil || response.StopReason == "" {
		return "", fmt.Errorf("the result of session/prompt has no stop reason: %.200s", result)
	}
	return response.StopReason, nil
}

func (c *Conn) finishTurns(idle Update) {
	c.mu.Lock()
	turns := c.turns[idle.SessionID]
	delete(c.turns, idle.SessionID)
	c.mu.Unlock()
	for _, turn := range turns {
		if idle.Error != nil {
			turn.finish("", idle.Error)
		} else {
			turn.finish(idle.StopReason, nil)
		}
	}
}

// Cancel stops a session's turn. As the protocol requires, its open questions are answered as cancelled.
func (c *Conn) Cancel(sessionID string) error {
	err := c.Notify("session/cancel", sessionParams{sessionID})
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.requests {
		if r.sessionID == sessionID {
			r.cancel(errTurnCancelled)
		}
	}
	return err
}
