package acptest

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/acpagent/acp-agent/acp/client"
)

// Await waits until met returns true. It is asked again whenever the editor has
// recorded something, so it must depend on nothing else. A failure says "waiting for" what.
func (e *Editor) Await(what string, met func() bool) {
	e.t.Helper()
	e.await(what, nil, met)
}

// await also returns when done is closed.
func (e *Editor) await(what string, done <-chan struct{}, met func() bool) {
	e.t.Helper()
	deadline := time.NewTimer(e.options.Timeout)
	defer deadline.Stop()
	for {
		changed := e.nextChange()
		ended := isClosed(e.conn.Done())
		if isClosed(done) || met() {
			return
		}
		if ended {
			e.t.Fatalf("acptest: the connection ended while waiting for %s", what)
		}
		select {
		case <-changed:
		case <-done:
		case <-e.conn.Done():
		case <-deadline.C:
			e.timedOut(what)
		}
	}
}

func (e *Editor) nextChange() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.changed == nil {
		e.changed = make(chan struct{})
	}
	return e.changed
}

func (e *Editor) awaitClosed(what string, done <-chan struct{}) {
	e.t.Helper()
	if !closesWithin(done, e.options.Timeout) {
		e.timedOut(what)
	}
}

// within waits for one answer of the agent's, and gives its result and error their public form.
func (e *Editor) within(method string, wait func(context.Context) (json.RawMessage, error)) (string, error) {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), e.options.Timeout)
	defer cancel()
	result, err := wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		e.timedOut("the answer to " + method)
	}
	return string(result), publicError(err)
}

func (e *Editor) timedOut(what string) {
	e.t.Helper()
	e.t.Fatalf("acptest: gave up after %v of waiting for %s", e.options.Timeout, what)
}

func (e *Editor) must(what string, err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("acptest: %s failed: %v", what, err)
	}
}

func publicError(err error) error {
	if failure, ok := errors.AsType[*client.Error](err); ok {
		return &Error{Code: failure.Code, Message: failure.Message, Data: string(failure.Data)}
	}
	return err
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func closesWithin(done <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}
