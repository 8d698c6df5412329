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
func (l *loop) step(ctx context.Context) (history.Message, Finish, error) {
	if err := l.compactIfFull(ctx); err != nil {
		return history.Message{}, 0, err
	}
	l.note(func(report *Report) { report.Steps++ })
	draft := &draft{run: l.Run, ctx: ctx, id: uuid.NewString()}
	call := &exchange{role: roleMain, gauge: &l.thread.gauge, emit: draft.add, restart: draft.withdraw}
	var remedied []FailureKind
	for {
		call.model = l.currentModel()
		call.request, call.revision = l.request()
		response, err := l.gateway.send(ctx, call)
		if err == nil {
			return l.accept(ctx, draft.id, call.model, response)
		}
		failure, classified := errors.AsType[*ModelError](err)
		if classified {
			err = l.remedy(ctx, failure, remedied)
		}
		if err != nil {
			draft.keep()
			return history.Message{}, 0, err
		}
		remedied = append(remedied, failure.Kind)
		draft.withdraw()
	}
}

// request returns the next request, and the revision of the conversation in it.
func (l *loop) request() (Request, int) {
	conversation := l.thread.log.Conversation()
	return Request{
		System: l.system, Messages: conversation.Messages, Tools: l.tools.Load().specs,
		Effort: l.effort, SessionID: l.cacheKey(),
	}, conversation.Revision
}

func (l *loop) accept(ctx context.Context, id string, model Model, response Response) (history.Message, Finish, error) {
	blocks, _ := l.tools.Load().mendCalls(response.Blocks)
	answer := history.Message{ID: id, Role: history.RoleAssistant, Source: model.Info().ID(), Blocks: blocks}
	l.note(func(report *Report) { report.Answer = answer.Text() })
	if err := l.thread.log.Stage(history.Event{Run: l.id, Message: &answer}); err != nil {
		return answer, 0, err
	}
	if l.role.leads {
		l.engine.showContext(ctx, model)
	}
	return answer, response.Finish, nil
}

// remedy tries to remove the cause of a failure. It returns nil if the call is worth making again.
func (l *loop) remedy(ctx context.Context, failure *ModelError, tried []FailureKind) error {
	times := len(slices.DeleteFunc(slices.Clone(tried), func(kind FailureKind) bool { return kind != failure.Kind }))
	switch {
	case failure.Kind == FailureOverflow && times < maxOverflows:
		return l.compactAfterOverflow(ctx, failure, times)
	case failure.Kind == FailureReasoning && times == 0:
		l.warn(ctx, "The provider refused the model's earlier reasoning, so that was dropped: %s", failure.Message)
		return l.thread.log.Stage(history.Event{Drop: history.BlockReasoning})
	case failure.Kind == FailureImage && times == 0:
		l.warn(ctx, "The provider refused an image, so the conversation's images were dropped: %s", failure.Message)
		return l.thread.log.Stage(history.Event{Drop: history.BlockImage})
	case failure.Kind != FailureAuth && l.fallBack():
		l.warn(ctx, "This turn goes on with the fallback model %s: %s", l.currentModel().Info().ID(), failure.Message)
		return nil
	}
	return failure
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
