package client

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
)

// Call is a request that was sent to the agent.
type Call struct {
	// ID is the request's id. Ids count up from 0.
	ID int

	done   chan struct{}
	then   func(*Call) // runs before the next line is read
	result json.RawMessage
	err    error
}

// Done is closed when the call has been answered, or has failed.
func (c *Call) Done() <-chan struct{} { return c.done }

// Wait returns the result. The agent's own error is an [*Error].
// If ctx ends first the request stays open: see [Conn.CancelRequest].
func (c *Call) Wait(ctx context.Context) (json.RawMessage, error) {
	select {
	case <-c.done:
		return c.result, c.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Call) finish(result json.RawMessage, err error) {
	c.result, c.err = result, err
	if c.then != nil {
		c.then(c)
	}
	close(c.done)
}

// Start sends a request and doesn't wait for its answer. A failure to send is the call's error.
func (c *Conn) Start(method string, params any) *Call { return c.start(method, params, nil) }

func (c *Conn) start(method string, params any, then func(*Call)) *Call {
	c.mu.Lock()
	call := &Call{ID: c.nextID, done: make(chan struct{}), then: then}
	c.nextID++
	ended := c.err
	if ended == nil {
		c.calls[call.ID] = call
	}
	c.mu.Unlock()

	if ended != nil {
		call.finish(nil, ended)
	} else if err := c.send(message{ID: strconv.AppendInt(nil, int64(call.ID), 10), Method: method}, params); err != nil {
		c.settle(call.ID, nil, err)
	}
	return call
}

func (c *Conn) settle(id int, result json.RawMessage, err error) {
	c.mu.Lock()
	call := c.calls[id]
	delete(c.calls, id)
	c.mu.Unlock()
	if call != nil {
		call.finish(result, err)
	}
}

// Call sends a request, waits, and decodes its result into result, unless that is nil.
func (c *Conn) Call(ctx context.Context, method string, params, result any) error {
	raw, err := c.Start(method, params).Wait(ctx)
	if err != nil || result == nil {
		return err
	}
	if err := json.Unmarshal(raw, result); err != nil {
		return fmt.Errorf("decode the result of %s: %w", method, err)
	}
	return nil
}

// Notify sends a notification.
func (c *Conn) Notify(method string, params any) error {
	return c.send(message{Method: method}, params)
}

// CancelRequest asks the agent to give up a call, which it must still answer.
func (c *Conn) CancelRequest(id int) error {
	return c.Notify("$/cancel_request", struct {
		ID int `json:"requestId"`
	}{id})
}
