package turn

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
)

// The roles of the agent's own calls, as receipts show them.
const (
	roleMain       = "agent.main"
	roleCompaction = "agent.compaction"
)

// maxOverflows is how often one step compacts after the provider refused its size.
const maxOverflows = 3

// step gets the model's next message, streaming it to the user, and adds it to the conversation.
func (r *Run) step(ctx context.Context) (history.Message, Finish, error) {
	if err := r.compactIfFull(ctx); err != nil {
		return history.Message{}, 0, err
	}
	r.note(func(report *Report) { report.Steps++ })
	draft := &draft{run: r, ctx: ctx, id: uuid.NewString()}
	call := &exchange{run: r, role: roleMain, gauge: &r.thread.gauge, emit: draft.add}
	call.restart = draft.withdraw
	var remedied []FailureKind
	for {
		call.model = r.currentModel()
		response, err := call.send(ctx, r.request())
		if err == nil {
			return r.accept(ctx, draft.id, call.model, response)
		}
		failure, classified := errors.AsType[*ModelError](err)
		if classified {
			if err = r.remedy(ctx, failure, remedied); err == nil {
				remedied = append(remedied, failure.Kind)
				draft.withdraw()
				continue
			}
		}
		draft.keep()
		return history.Message{}, 0, err
	}
}

func (r *Run) request() Request {
	return Request{
		System: r.system, Messages: r.thread.log.Messages(), Tools: r.tools.Load().specs,
		Effort: r.effort, SessionID: r.cacheKey(),
	}
}

// cacheKey is the session's for a fork, which shares its prefix, and a subagent's own.
func (r *Run) cacheKey() string {
	if r.subagent != "" {
		return r.subagent
	}
	return r.SessionID()
}

func (r *Run) accept(ctx context.Context, id string, model Model, response Response) (history.Message, Finish, error) {
	answer := history.Message{ID: id, Role: history.RoleAssistant, Source: model.Info().ID(), Blocks: response.Blocks}
	r.note(func(report *Report) { report.Answer = answer.Text() })
	if err := r.thread.log.Stage(history.Event{Run: r.id, Message: &answer}); err != nil {
		return answer, 0, err
	}
	if r.thread == r.engine.main {
		r.engine.showContext(ctx, model)
	}
	return answer, response.Finish, nil
}

// remedy tries to remove the cause of a failure. It returns nil if the call is worth making again.
func (r *Run) remedy(ctx context.Context, failure *ModelError, tried []FailureKind) error {
	times := len(slices.DeleteFunc(slices.Clone(tried), func(kind FailureKind) bool { return kind != failure.Kind }))
	switch {
	case failure.Kind == FailureOverflow && times < maxOverflows:
		return r.compactAfterOverflow(ctx, failure, times)
	case failure.Kind == FailureReasoning && times == 0:
		r.warn(ctx, "The provider refused the model's earlier reasoning, so that was dropped: %s", failure.Message)
		return r.thread.log.Stage(history.Event{Drop: history.BlockReasoning})
	case failure.Kind == FailureImage && times == 0:
		r.warn(ctx, "The provider refused an image, so the conversation's images were dropped: %s", failure.Message)
		return r.thread.log.Stage(history.Event{Drop: history.BlockImage})
	case failure.Kind != FailureAuth && r.fallBack():
		r.warn(ctx, "This turn goes on with the fallback model %s: %s", r.currentModel().Info().ID(), failure.Message)
		return nil
	}
	return failure
}

func (r *Run) fallBack() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fallback == nil {
		return false
	}
	r.model, r.fallback = r.fallback, nil
	return true
}

// draft is an answer that is still arriving.
type draft struct {
	run   *Run
	ctx   context.Context
	id    string
	text  strings.Builder
	shown bool
}

func (d *draft) add(delta Delta) {
	if !delta.Reasoning {
		d.text.WriteString(delta.Text)
	}
	d.shown = true
	d.run.show(d.ctx, Update{MessageID: d.id, Delta: delta})
}

// withdraw takes back a failed attempt's text. The next attempt is a new message.
func (d *draft) withdraw() {
	if d.shown {
		d.run.show(d.ctx, Update{MessageID: d.id, Withdrawn: true})
		d.id, d.shown = uuid.NewString(), false
		d.text.Reset()
	}
}

// keep stores the text of an answer that will never be finished, since the user has read it.
func (d *draft) keep() {
	if d.text.Len() > 0 {
		partial := history.Message{ID: d.id, Role: history.RoleAssistant, Blocks: []history.Block{history.Text(d.text.String())}}
		_ = d.run.thread.log.Stage(history.Event{Run: d.run.id, Message: &partial}) // fails only once the session is gone
	}
}
