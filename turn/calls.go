package turn

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
)

const (
	maxConcurrentCalls = 8
	titleBytes         = 300
	displayBytes       = 6 << 10

	cutShortNote = "Not run: your reply hit the output limit, so the call may be incomplete. Do the work in smaller calls."
	notRunNote   = "Not run: the turn ended first."
)

var errCallCancelled = errors.New("the user cancelled this call")

// toolCall is one call on its way from the model's request to a result.
type toolCall struct {
	history.ToolCall
	env     *Env
	ctx     context.Context
	cancel  context.CancelCauseFunc
	action  Action
	context string // from hooks
}

// runCalls approves calls in order, and runs adjacent concurrent ones together.
// It fails only if the turn can't go on.
func (r *Run) runCalls(ctx context.Context, calls []history.ToolCall) error {
	// The calls are stored before any has an effect, so that a kill can't hide one.
	if err := r.engine.log.Append(); err != nil {
		return errors.Join(err, r.skipCalls(calls, notRunNote))
	}
	var batch errgroup.Group
	batch.SetLimit(maxConcurrentCalls)
	var err error
	for i, asked := range calls {
		_, spec, _ := r.tools.Load().find(asked.Name)
		if !spec.Concurrent {
			err = cmp.Or(batch.Wait(), err)
		}
		if err = cmp.Or(err, cancellation(ctx)); err != nil {
			return errors.Join(cmp.Or(batch.Wait(), err), r.skipCalls(calls[i:], notRunNote))
		}
		call := r.openCall(ctx, asked)
		if refusal := r.approve(call); refusal != nil {
			err = r.settle(ctx, call, Result{}, refusal)
			continue
		}
		batch.Go(func() error { return r.perform(ctx, call) })
		if !spec.Concurrent {
			err = batch.Wait()
		}
	}
	return cmp.Or(batch.Wait(), err, cancellation(ctx))
}

func (r *Run) skipCalls(calls []history.ToolCall, note string) error {
	events := make([]history.Event, len(calls))
	for i, call := range calls {
		events[i] = history.Event{Run: r.id, Result: &history.ToolResult{CallID: call.ID, Text: note, Failed: true}}
	}
	return r.thread.log.Stage(events...)
}

func (r *Run) openCall(ctx context.Context, asked history.ToolCall) *toolCall {
	call := &toolCall{ToolCall: asked, env: &Env{run: r, terminal: &Terminal{run: r, callID: asked.ID}}}
	call.env.card = history.Card{
		CallID: asked.ID, Name: asked.Name, Arguments: asked.Arguments,
		Title: cmp.Or(clip.Line(asked.Name, titleBytes), "Unnamed tool"), Kind: history.ToolOther, Status: history.CallPending,
	}
	call.ctx, call.cancel = context.WithCancelCause(ctx)
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	r.engine.running = append(r.engine.running, call)
	return call
}

// CancelCall cancels one tool call and lets its turn go on. It reports whether that call was under way.
func (e *Engine) CancelCall(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	i := slices.IndexFunc(e.running, func(call *toolCall) bool { return call.ID == id })
	if i >= 0 {
		e.running[i].cancel(errCallCancelled)
	}
	return i >= 0
}

// approve prepares the call, shows it, and returns the reason if it may not run.
func (r *Run) approve(call *toolCall) error {
	err := r.prepare(call)
	r.show(call.ctx, Update{Card: new(call.env.card)})
	if err != nil {
		return err
	}
	verdict, err := r.beforeTool(call.ctx, call.ToolCall)
	if err != nil {
		return err
	}
	if call.context = verdict.Context; verdict.Block != "" {
		return fmt.Errorf("a hook blocked this call: %s", verdict.Block)
	}
	return r.authorize(call.ctx, call.action.Access, call.env.card)
}

func (r *Run) prepare(call *toolCall) error {
	tools := r.tools.Load()
	tool, _, known := tools.find(call.Name)
	if !known {
		return tools.unknown(call.Name)
	}
	if !json.Valid([]byte(call.Arguments)) || !strings.HasPrefix(strings.TrimSpace(call.Arguments), "{") {
		return fmt.Errorf("the arguments are not a valid JSON object: %s", clip.Middle(call.Arguments, 400, ""))
	}
	action, err := contained(call.ctx, r.logger, func() (Action, error) {
		return tool.Prepare(call.ctx, call.env, json.RawMessage(call.Arguments))
	})
	if err != nil {
		return err
	}
	card := &call.env.card
	card.Title = cmp.Or(clip.Line(action.Title, titleBytes), card.Title)
	card.Kind, card.Locations = cmp.Or(action.Kind, card.Kind), action.Locations
	if action.Diff != nil {
		whole := *action.Diff
		whole.Old, whole.New = r.engine.redact(whole.Old), r.engine.redact(whole.New)
		card.Diffs = displayDiffs(whole)
	}
	if action.Access = action.Access.targeted(call.Name); action.Access.Effect == EffectExecute {
		card.Command = action.Access.Target
	}
	call.action = action
	return nil
}

func (r *Run) perform(ctx context.Context, call *toolCall) error {
	// This check is also what revokes a superseded review's right to write.
	if err := cancellation(call.ctx); err != nil {
		return r.settle(ctx, call, Result{}, err)
	}
	call.env.card.Status = history.CallRunning
	r.show(call.ctx, Update{Card: new(call.env.card)})
	result, err := contained(call.ctx, r.logger, func() (Result, error) { return call.action.Run(call.ctx) })
	if err != nil {
		result = Result{Text: paragraphs(result.Text, "Error: "+err.Error()), Failed: true}
	}
	return r.settle(ctx, call, r.afterTool(call.ctx, call.ToolCall, result), nil)
}

// settle stores the call's result, or the reason that it never ran, and then shows it.
func (r *Run) settle(ctx context.Context, call *toolCall, result Result, refusal error) error {
	card := call.env.card
	if refusal != nil {
		result, card.Command = Result{Text: "Error: " + refusal.Error(), Failed: true}, ""
	}
	card.Status, card.Exit = history.CallCompleted, call.env.terminal.finish()
	if result.Failed && call.ctx.Err() != nil {
		card.Status = history.CallCancelled
	} else if result.Failed {
		card.Status = history.CallFailed
	}
	card.Output = strings.ToValidUTF8(clip.Middle(r.engine.redact(cmp.Or(result.Display, result.Text)), displayBytes, ""), "\uFFFD")
	if result.Lesson != nil {
		r.note(func(report *Report) { report.Lessons = append(report.Lessons, *result.Lesson) })
	}
	r.closeCall(call)

	text := r.engine.forModel(paragraphs(result.Text, call.context))
	logged := &history.ToolResult{CallID: call.ID, Text: text, Images: result.Images, Failed: result.Failed}
	err := r.thread.log.Append(history.Event{Run: r.id, Result: logged, Card: &card})
	if err == nil && r.thread != r.engine.main && card.Command != "" {
		// The turn's undo must be able to say that a subagent's command ran.
		err = r.engine.log.Append(history.Event{Run: r.turn, Card: &history.Card{CallID: card.CallID, Command: card.Command}})
	}
	r.show(ctx, Update{Card: &card})
	return err
}

func (r *Run) closeCall(call *toolCall) {
	call.cancel(nil)
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	r.engine.running = slices.DeleteFunc(r.engine.running, func(other *toolCall) bool { return other == call })
}
