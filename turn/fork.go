package turn

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
)

const (
	reviewCalls       = 16
	sideQuestionCalls = 6
)

// fork is what sets a run on a snapshot apart. It sends its parent's exact
// system prompt, tools, effort and cache key, so that the provider's cache pays
// for most of it. What it may do is therefore checked per call, not by hiding tools.
type fork struct {
	effects []Effect
	refusal error
	// speaks lets the user see the answer.
	speaks bool
}

func (f *fork) permits(effect Effect) bool { return slices.Contains(f.effects, effect) }

// ReviewOptions says how a review is to run.
type ReviewOptions struct {
	// Requested is set if the user asked for the review. Only then may it replace or remove what was learned.
	Requested bool
	// Focus is what the user wants it to look at.
	Focus string
}

// Review has a fork reread the conversation and save memories and skills.
// It may run beside a turn. Cancelling ctx revokes its right to write at once.
func (e *Engine) Review(ctx context.Context, options ReviewOptions) (Report, error) {
	return e.newFork(history.OriginReview, e.main).review(ctx, options)
}

// Review is [Engine.Review] for this run's conversation, which may be a subagent's, and under its budget.
func (r *Run) Review(ctx context.Context, options ReviewOptions) (Report, error) {
	if r.fork != nil {
		return Report{}, errInFork
	}
	review := r.engine.newFork(history.OriginReview, r.thread)
	review.parent, review.subagent, review.meter = r.id, r.subagent, r.meter
	return review.review(ctx, options)
}

func (r *Run) review(ctx context.Context, options ReviewOptions) (Report, error) {
	r.maxCalls, r.fork = reviewCalls, &fork{
		effects: []Effect{EffectNone, EffectRead, EffectLearn},
		refusal: errors.New("a review can't do that; it can only read, search, add to memory, and create or patch its own skills"),
	}
	if options.Requested {
		r.fork.effects = append(r.fork.effects, EffectForget)
	}
	r.engine.mu.Lock()
	if model := r.engine.models.source.Review.Model; model != nil {
		r.model = model
	}
	r.engine.mu.Unlock()
	prompt := strings.TrimSpace(reviewPrompt)
	if options.Focus != "" {
		prompt += "\n\nThe user asked for this review, with this focus: " + options.Focus
	}
	return r.answer(ctx, history.UserMessage(prompt))
}

// SideQuestion has a read-only fork answer a question. It may run beside a
// turn, and the conversation keeps no trace of it.
func (e *Engine) SideQuestion(ctx context.Context, question history.Message) (Report, error) {
	r := e.newFork(history.OriginSideQuestion, e.main)
	r.maxCalls, r.fork = sideQuestionCalls, &fork{
		effects: []Effect{EffectNone, EffectRead},
		refusal: errors.New("a side question can't do that; it can only read and search"),
		speaks:  true,
	}
	question.Blocks = slices.Concat([]history.Block{hiddenText(strings.TrimSpace(sideQuestionPrompt))}, question.Blocks)
	return r.answer(ctx, question)
}

// newFork projects the snapshot afresh from the events, so it shares no message with its parent.
func (e *Engine) newFork(origin history.Origin, parent *thread) *Run {
	snapshot := newThread(parent.log.Events())
	snapshot.gauge.follow(&parent.gauge)
	return e.newRun(origin, snapshot)
}

// answer is the whole life of a run that is one loop.
func (r *Run) answer(ctx context.Context, prompt history.Message) (Report, error) {
	return r.execute(ctx, func(ctx context.Context, r *Run) error {
		_, err := r.Loop(ctx, prompt)
		return err
	})
}
