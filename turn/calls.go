package turn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/acpagent/acp-agent/history"
)

const (
	maxConcurrentCalls = 8

	cutShortNote = "Not run: your reply hit the output limit, so the call may be incomplete. Do the work in smaller calls."
	notRunNote   = "Not run: the turn ended first."
)

var errCallCancelled = errors.New("the user cancelled this call")

// runCalls approves calls in order, and runs adjacent concurrent ones together.
// It fails only if the turn can't go on.
func (l *loop) runCalls(ctx context.Context, calls []history.ToolCall) error {
	// The calls are stored before any has an effect, so that a kill can't hide one.
	if err := l.engine.log.Flush(); err != nil {
		return errors.Join(err, l.skipCalls(calls, notRunNote))
	}
	var batch errgroup.Group
	batch.SetLimit(maxConcurrentCalls)
	var err error
	for i, asked := range calls {
		tool := l.tools.Load().find(asked.Name)
		alone := tool == nil || !tool.spec.Concurrent
		if alone {
			err = cmp.Or(batch.Wait(), err)
		}
		if err := cmp.Or(err, cancellation(ctx)); err != nil {
			return errors.Join(cmp.Or(batch.Wait(), err), l.skipCalls(calls[i:], notRunNote))
		}
		call := l.openCall(ctx, asked)
		if refusal := call.approve(); refusal != nil {
			err = call.refuse(ctx, refusal)
			continue
		}
		batch.Go(func() error { return call.perform(ctx) })
		if alone {
			err = batch.Wait()
		}
	}
	return cmp.Or(batch.Wait(), err, cancellation(ctx))
}

func (l *loop) skipCalls(calls []history.ToolCall, note string) error {
	events := make([]history.Event, len(calls))
	for i, call := range calls {
		events[i] = history.Event{Run: l.id, Result: &history.ToolResult{CallID: call.ID, Text: note, Failed: true}}
	}
	return l.thread.log.Stage(events...)
}

// activeCalls are the tool calls of a session that a client may cancel, those of its subagents too.
type activeCalls struct {
	mu    sync.Mutex
	calls []*toolCall
}

func (a *activeCalls) add(call *toolCall) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = append(a.calls, call)
}

func (a *activeCalls) remove(call *toolCall) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = slices.DeleteFunc(a.calls, func(other *toolCall) bool { return other == call })
}

func (a *activeCalls) cancel(id string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.calls, func(call *toolCall) bool { return call.ID == id })
	if i >= 0 {
		a.calls[i].cancel(errCallCancelled)
	}
	return i >= 0
}
