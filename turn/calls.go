package turn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/advice"
	"github.com/acpagent/acp-agent/internal/stack"
	"github.com/acpagent/acp-agent/turn/internal/contain"
	"github.com/acpagent/acp-agent/turn/internal/repeats"
)

const maxConcurrentCalls = 8

// What the model reads for a call that never had its turn.
const (
	notRunNote        = "Not run: the turn ended first."
	afterRejectedNote = "Skipped, since an earlier call of this batch was rejected."
)

var (
	errCallCancelled   = errors.New("the user cancelled this call")
	errAfterFailedEdit = advice.Errorf("Mend that, and then make this call again", "skipped, since an earlier edit of this batch failed")
)

// batch is the calls of one reply. They are approved in order, and adjacent concurrent ones run together.
//
// A model writes a batch expecting each call to succeed. So after an edit has failed, the later calls
// may only look, and after the user has rejected a call none runs.
type batch struct {
	run     *Run
	running errgroup.Group
	// err is the first failure of the store.
	err        error
	rejected   bool
	editFailed atomic.Bool
	// ending is the result of the last call that asked to end the turn, and anyFailed is set if another failed.
	ending    atomic.Pointer[Result]
	anyFailed atomic.Bool
	waited    atomic.Bool
}

// runCalls gives each call a result, and returns the one that ends the turn, if any. It fails only if the turn can't go on.
func (l *loop) runCalls(ctx context.Context, calls []history.ToolCall) (ending *Result, err error) {
	// The calls are stored before any has an effect, so that a kill can't hide one.
	b := &batch{run: l.Run, err: l.engine.log.Flush()}
	b.running.SetLimit(maxConcurrentCalls)
	started := 0
	for started < len(calls) && b.start(ctx, calls[started]) {
		started++
	}
	b.wait()
	if b.waited.Load() {
		l.slips.repeats = repeats.Watcher{}
	}
	l.previews.handOver(calls[:started])
	err = cmp.Or(b.err, contain.Cancellation(ctx))
	note := afterRejectedNote
	if err != nil {
		note = notRunNote
	}
	if !b.anyFailed.Load() {
		ending = b.ending.Load()
	}
	return ending, cmp.Or(err, l.skipCalls(calls[started:], note))
}

// start takes up one call, and reports whether it did. If not, the batch is over.
func (b *batch) start(ctx context.Context, asked history.ToolCall) bool {
	_, spec := b.run.tools.Load().find(asked.Name)
	alone := !spec.Concurrent
	if alone {
		b.wait()
	}
	if b.err != nil || b.rejected || ctx.Err() != nil {
		return false
	}
	call := b.run.openCall(ctx, asked)
	if refusal := call.approve(b.editFailed.Load()); refusal != nil {
		b.rejected = errors.Is(refusal, errRejected)
		b.err = call.refuse(ctx, refusal)
		b.noteEnd(call)
		return true
	}
	b.running.Go(func() error {
		stack.Grow()
		defer b.noteEnd(call)
		return call.perform(ctx)
	})
	if alone {
		b.wait()
		b.rejected = call.action.Kind == history.ToolSwitchMode && call.env.Mode() == ModePlan // a proposal that wasn't approved
	}
	return true
}

func (b *batch) noteEnd(call *toolCall) {
	if call.ending != nil {
		b.ending.Store(call.ending)
	} else if call.failed {
		b.anyFailed.Store(true)
	}
	if call.failed && call.isEdit() {
		b.editFailed.Store(true)
	}
	if call.waited {
		b.waited.Store(true)
	}
}

func (b *batch) wait() { b.err = cmp.Or(b.running.Wait(), b.err) }

func (l *loop) skipCalls(calls []history.ToolCall, note string) error {
	if len(calls) == 0 {
		return nil
	}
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
