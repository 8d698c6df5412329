package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/stack"
	"github.com/acpagent/acp-agent/turn"
)

// pending is a prompt or a scope, from its admission to its Finished signal.
type pending struct {
	Prompt
	ctx     context.Context
	cancel  context.CancelCauseFunc
	unwatch func() bool
	work    func(ctx context.Context) (turn.Report, error)
	// beside is set for work that doesn't wait for the session's turn.
	beside bool
	// reads is set for a command that needs no hold on the session.
	reads bool
}

// turnOf is the context key that marks work as part of a session's turn.
type turnOf struct{ session *Session }

// enqueue admits p. Its Finished signal follows exactly once, unless enqueue fails.
func (s *Session) enqueue(ctx context.Context, p *pending) error {
	if err := s.registry.admit(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refusal(p); err != nil {
		s.registry.dismiss()
		return err
	}
	p.ctx, p.cancel = context.WithCancelCause(context.WithValue(s.ctx, turnOf{s}, true))
	if ctx.Err() != nil {
		p.cancel(context.Cause(ctx))
	}
	p.unwatch = context.AfterFunc(ctx, func() { s.withdraw(p, context.Cause(ctx)) })
	if p.beside {
		s.running = append(s.running, p)
		s.workers.Go(func() {
			result, err := s.perform(p)
			s.finish(p, result, err)
		})
		return nil
	}
	s.reviews.interrupt()
	s.waiting = append(s.waiting, p)
	if !s.working {
		s.working = true
		first := s.takeNext()
		s.workers.Go(func() {
			stack.Grow()
			s.work(first)
		})
	}
	return nil
}

func (s *Session) refusal(p *pending) error {
	if s.closed {
		return notFound(s.ID())
	}
	if limit := s.registry.options.Limits.WaitingPrompts; !p.beside && len(s.waiting) >= limit {
		return &LimitError{What: "prompts waiting per session", Limit: limit}
	}
	return nil
}

// takeNext moves the first waiting prompt to running. The caller holds mu.
func (s *Session) takeNext() *pending {
	if len(s.waiting) == 0 {
		s.working = false
		return nil
	}
	p := s.waiting[0]
	s.waiting = slices.Delete(s.waiting, 0, 1)
	s.running = append(s.running, p)
	return p
}

// work runs the session's prompts one at a time, in arrival order, until none is left.
func (s *Session) work(p *pending) {
	for p != nil {
		result, err := s.takeTurn(p)
		s.finish(p, result, err)
		if err == nil && result.Report.Stop == turn.StopEndTurn {
			s.reviewIfDue()
		}
		s.mu.Lock()
		p = s.takeNext()
		s.mu.Unlock()
	}
}

func (s *Session) takeTurn(p *pending) (Result, error) {
	if !s.reviews.supersede(p.ctx) {
		s.logger.Warn("a superseded review did not acknowledge in time")
	}
	select {
	case s.registry.turns <- struct{}{}:
		defer func() { <-s.registry.turns }()
	case <-p.ctx.Done():
	}
	// A context's children are cancelled one by one, so the turn that made room may have heard of the end before this one.
	if cause := cmp.Or(context.Cause(s.registry.ctx), context.Cause(s.ctx)); cause != nil {
		p.cancel(cause)
	}
	if p.ctx.Err() != nil {
		return Result{}, p.ctx.Err()
	}
	if err := s.refreshCredentials(); err != nil {
		return Result{}, err
	}
	if s.needsModels.Swap(false) {
		s.engine.FetchModels(p.ctx)
	}
	defer s.stream.log.LimitWritesAfter(p.ctx)()
	result, err := s.perform(p)
	if failure, ok := errors.AsType[*turn.ModelError](err); ok && failure.Kind == turn.FailureAuth {
		s.staleCredentials.Store(true)
		s.registry.refusal.Store(failure)
	} else {
		s.registry.refusal.Store(nil)
	}
	return result, err
}

func (s *Session) perform(p *pending) (Result, error) {
	hold := s.hold
	if p.reads {
		hold = s.holdOrRead
	}
	if err := hold(p.ctx); err != nil {
		return Result{}, err
	}
	start := s.stream.log.Last()
	report, err := p.work(p.ctx)
	if p.beside { // what happened meanwhile is the turn's
		return Result{Report: report, Runs: []history.Run{report.Record}}, err
	}
	// Only a turn that succeeded leaves a checkpoint, so a store that has just failed or hung is not asked again.
	result, unknown := s.resultOf(s.ctx, start, report)
	return result, cmp.Or(err, unknown)
}

// refreshCredentials lets a key that was stored by another process take effect without a restart.
func (s *Session) refreshCredentials() error {
	if !s.staleCredentials.Swap(false) {
		return nil
	}
	agent, err := s.registry.options.Agent()
	if err == nil {
		err = s.engine.Reauthorize(agent)
	}
	if err != nil {
		s.staleCredentials.Store(true)
	}
	return err
}

// finish frees the prompt's place before it signals, so that the client may send the next at once.
func (s *Session) finish(p *pending, result Result, err error) {
	if p.ctx.Err() != nil && !errors.Is(err, turn.ErrCancelled) {
		err = fmt.Errorf("%w: %w", turn.ErrCancelled, context.Cause(p.ctx))
	}
	s.mu.Lock()
	s.running = slices.DeleteFunc(s.running, func(other *pending) bool { return other == p })
	s.mu.Unlock()
	p.unwatch()
	p.cancel(nil)
	s.registry.dismiss()
	if p.Finished != nil {
		p.Finished(result, err)
	}
}

// withdraw cancels one prompt. If that was still waiting, it finishes now.
func (s *Session) withdraw(p *pending, cause error) {
	s.mu.Lock()
	p.cancel(cause)
	i := slices.Index(s.waiting, p)
	if i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
	}
	s.mu.Unlock()
	if i >= 0 {
		s.finish(p, Result{}, nil)
	}
}

// Cancel stops the running turn and every waiting prompt. Background tasks go on.
func (s *Session) Cancel() { s.cancelPrompts(errUserCancelled) }

func (s *Session) cancelPrompts(cause error) {
	s.mu.Lock()
	waiting := s.waiting
	running := slices.Clone(s.running)
	s.waiting = nil
	s.mu.Unlock()
	for _, p := range waiting {
		p.cancel(cause)
		s.finish(p, Result{}, nil)
	}
	for _, p := range running {
		p.cancel(cause)
	}
}

// Busy reports whether a prompt is running or waiting.
func (s *Session) Busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.running)+len(s.waiting) > 0
}

// inserted gives a prompt's Inserted signal, and takes up its idempotency key.
func (s *Session) inserted(prompt Prompt) {
	message := prompt.Message
	if message.Key != "" {
		s.mu.Lock()
		s.keys[message.Key] = message.ID
		s.mu.Unlock()
	}
	if prompt.Inserted != nil {
		// The signal promises that the message is stored. If the store fails, the log
		// keeps the message for the next append, which reports the failure.
		_ = s.stream.log.Flush()
		prompt.Inserted(message)
	}
}
