package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/sourcegraph/jsonrpc2"
)

// admit is back-pressure for producers: it waits while more than 1 MiB of output
// is queued. ctx bounds only that wait, so a cancelled turn's last updates still
// pass. Once the handler's context is cancelled, admit fails with its cause.
func (l *link) admit(ctx context.Context) error {
	for {
		if err := l.usable(ctx); err != nil {
			return err
		}
		retry := l.out.full()
		if retry == nil {
			return nil
		}
		select {
		case <-retry:
		case <-l.ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// notify queues a notification, in order with replies and calls, and never blocks.
// method must need no escaping, and params must be compact JSON: both are copied as they are.
func (l *link) notify(method string, params json.RawMessage) {
	l.post(&frame{method: method, member: "params", text: params})
}

// notifyText is notify with the params prefix+escapedText+suffix. If the last
// message is still queued and differs only in its text, the two are merged, up
// to 32 KiB. So streamed deltas merge only while the client is behind.
func (l *link) notifyText(method string, prefix, escapedText, suffix []byte) {
	l.post(&frame{method: method, member: "params", prefix: prefix, text: escapedText, suffix: suffix, mergeable: true})
}

func (l *link) post(f *frame) {
	if !l.hasStarted() {
		l.out.put(f)
		return
	}
	// It fails only after the connection has closed, when there is nobody to tell.
	_ = l.conn.Notify(context.Background(), f.method, nil, carry(f))
}

// An outgoingCall is a request of ours that has been queued.
type outgoingCall struct {
	link   *link
	id     uint64
	waiter jsonrpc2.Waiter
}

// start queues a request, as notify would. The caller must then wait for it.
func (l *link) start(ctx context.Context, method string, params json.RawMessage) (*outgoingCall, error) {
	if err := cmp.Or(l.usable(ctx), ctx.Err()); err != nil {
		return nil, err
	}
	id := l.calls.begin()
	waiter, err := l.conn.DispatchCall(ctx, method, nil,
		jsonrpc2.PickID(jsonrpc2.ID{Num: id}), carry(&frame{method: method, member: "params", text: params}))
	if err != nil {
		l.calls.finish(id)
		return nil, cmp.Or(context.Cause(l.ctx), err)
	}
	return &outgoingCall{link: l, id: id, waiter: waiter}, nil
}

// wait returns the result. The client's error is an *Error. If ctx ends, wait withdraws
// the request and returns ctx.Err(); if the handler's context does, it returns the cause.
// Calling it from Handle would block the loop that reads the answer.
func (c *outgoingCall) wait(ctx context.Context) (json.RawMessage, error) {
	l := c.link
	defer l.calls.finish(c.id)
	waitCtx, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	defer context.AfterFunc(l.ctx, stopWaiting)()

	var result json.RawMessage
	err := c.waiter.Wait(waitCtx, &result)
	if refusal, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return nil, &Error{Code: int(refusal.Code), Message: refusal.Message, Data: *refusal.Data}
	}
	switch {
	case err == nil:
		return result, nil
	case l.ctx.Err() != nil:
		return nil, context.Cause(l.ctx)
	case ctx.Err() != nil:
		l.notify(cancelMethod, fmt.Appendf(nil, `{"requestId":%d}`, c.id))
		return nil, ctx.Err()
	default:
		return nil, err
	}
}

// usable waits for serve to begin, and returns why the link has ended, if it has.
func (l *link) usable(ctx context.Context) error {
	if !l.hasStarted() {
		select {
		case <-l.started:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return context.Cause(l.ctx)
}

func (l *link) hasStarted() bool {
	select {
	case <-l.started:
		return true
	default:
		return false
	}
}

// callTable numbers our own requests from 1, and knows which await an answer.
type callTable struct {
	mu      sync.Mutex
	last    uint64
	awaited map[uint64]bool
}

func (c *callTable) begin() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	c.awaited[c.last] = true
	return c.last
}

func (c *callTable) finish(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.awaited, id)
}

func (c *callTable) awaits(id uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.awaited[id]
}
