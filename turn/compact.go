package turn

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
)

// Shares of the context window, in percent.
const (
	compactAtPercent = 85 // a request this large is compacted first
	keepPercent      = 20 // the latest messages that stay as they are
	worthPercent     = 10 // an automatic compaction must have this much to work on
)

var (
	errNothingToCompact = errors.New("there is nothing to compact yet")
	errNoShrinkage      = errors.New("the summary was no shorter than the conversation, which was left as it is")
)

// Compact replaces the whole conversation with a summary, in a run of its own. The log keeps everything.
func (e *Engine) Compact(ctx context.Context, focus string) (Report, error) {
	messages := e.log.Messages()
	if len(messages) < 2 {
		return Report{}, errNothingToCompact
	}
	return e.Run(ctx, func(ctx context.Context, r *Run) error {
		if err := r.compact(ctx, messages, compactRequest{byUser: true, focus: focus}); err != nil {
			return err
		}
		e.showContext(ctx, r.currentModel())
		return nil
	})
}

// makeRoom prunes, and then compacts, ahead of the limit. A failed compaction doesn't end the turn,
// since the request may still fit. A fork leaves its prefix alone until the provider refuses it.
func (l *loop) makeRoom(ctx context.Context) error {
	window, t := l.window(), l.thread
	if window == 0 || l.role.fork != nil || t.gauge.estimate(l.request()) < window*pruneAtPercent/100 {
		return nil
	}
	if _, err := t.prune(t.gauge.rawFor(window*keepPercent/100), t.gauge.rawFor(window*pruneWorthPercent/100)); err != nil {
		return err
	}
	request, revision := l.request()
	size := t.gauge.estimate(request, revision)
	if size < max(window*compactAtPercent/100, t.compactAbove) {
		return nil
	}
	older := olderPart(request.Messages, t.gauge.rawFor(window*keepPercent/100))
	if estimateMessages(older) < t.gauge.rawFor(window*worthPercent/100) {
		return nil
	}
	err := l.compact(ctx, older, compactRequest{})
	if _, overBudget := errors.AsType[*BudgetError](err); overBudget || errors.Is(err, ErrCancelled) {
		return err
	}
	if err != nil {
		t.compactAbove = size + window*worthPercent/100
	}
	return nil
}

// compactAfterOverflow learns the real window, and prunes if that frees half, or else compacts, keeping less with each earlier try.
func (r *Run) compactAfterOverflow(ctx context.Context, failure *ModelError, earlier int) error {
	if failure.ContextWindow > 0 {
		r.engine.choices.learnWindow(r.currentModel(), failure.ContextWindow)
	}
	messages := r.thread.log.Messages()
	keep := estimateMessages(messages) / 4
	if window := r.window(); window > 0 {
		keep = min(keep, r.thread.gauge.rawFor(window*keepPercent/100))
	}
	if pruned, err := r.thread.prune(keep, estimateMessages(messages)/2); pruned || err != nil {
		return err
	}
	older := olderPart(messages, keep>>(2*earlier))
	err := errNothingToCompact
	if len(older) > 0 {
		err = r.compact(ctx, older, compactRequest{})
	}
	if errors.Is(err, errNothingToCompact) || errors.Is(err, errNoShrinkage) {
		return fmt.Errorf("the request is too large for the model even when compacted: %w", failure)
	}
	return err
}

// olderPart returns the messages to summarize so that about keep tokens remain.
// It never parts calls from their results, and never takes a prompt that is still unanswered.
func olderPart(messages []history.Message, keep int) []history.Message {
	cut, kept := len(messages), 0
	for i := len(messages) - 1; i >= 0; i-- {
		kept += estimateMessage(messages[i])
		isPrompt := i == len(messages)-1 && messages[i].Role == history.RoleUser
		if kept > keep && !isPrompt {
			break
		}
		if messages[i].Role != history.RoleTool {
			cut = i
		}
	}
	return messages[:cut]
}

// compactRequest is what the user asked for. It is zero for a compaction of the agent's own.
type compactRequest struct {
	byUser bool
	focus  string
}

func (r *Run) compact(ctx context.Context, older []history.Message, request compactRequest) error {
	id := uuid.NewString()
	r.show(ctx, Update{Compaction: &CompactionState{ID: id}})
	compaction, err := r.writeCompaction(ctx, older, request.focus)
	if err == nil {
		compaction.ID = id
		err = r.thread.log.Append(history.Event{Compaction: &compaction})
	}
	state := &CompactionState{ID: id, Done: true, Err: err, Requested: request.byUser}
	if err == nil {
		state.Summary = compaction.Summary
		r.thread.compactAbove = 0
	}
	r.show(ctx, Update{Compaction: state})
	return err
}

// writeCompaction returns what is to stand in for the older messages. It fails unless that is shorter.
func (r *Run) writeCompaction(ctx context.Context, older []history.Message, focus string) (history.Compaction, error) {
	summary, err := r.summarize(ctx, older, focus)
	if err != nil {
		return history.Compaction{}, err
	}
	size := estimateMessages(older)
	room := size / 2
	if window := r.window(); window > 0 {
		room = min(room, r.thread.gauge.rawFor(window*worthPercent/100))
	}
	kept := r.keptState(r.thread.endOf(older), room*bytesPerToken)
	if tokensIn(len(summary)+len(kept))+summaryOverhead >= size*9/10 {
		return history.Compaction{}, errNoShrinkage
	}
	return history.Compaction{Through: older[len(older)-1].Seq, Summary: summary, Kept: kept}, nil
}

// Context returns how full the session's context window is.
func (e *Engine) Context() ContextUsage { return e.contextUsage(e.choices.model()) }

func (e *Engine) contextUsage(model Model) ContextUsage {
	messages, revision := e.log.Conversation()
	request := Request{System: e.system.current().Prompt, Tools: e.extensions.shownTools(), Messages: messages}
	used := e.main.gauge.estimate(request, revision)
	return ContextUsage{Used: used, Size: e.choices.describe(model).ContextWindow, Cost: e.account.cost()}
}

// window returns the context window of the run's model, or zero if that is unknown.
func (r *Run) window() int { return r.engine.choices.describe(r.currentModel()).ContextWindow }

func (e *Engine) showContext(ctx context.Context, model Model) {
	e.user.Show(ctx, Update{Context: new(e.contextUsage(model))})
}
