package turn

import (
	"context"
	"errors"
	"fmt"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/advice"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/stack"
	"github.com/acpagent/acp-agent/turn/internal/contain"
	"github.com/acpagent/acp-agent/turn/internal/gateway"
	"github.com/acpagent/acp-agent/turn/internal/policy"
)

// errRejected doesn't say who said no, since a client that has nobody to ask answers in the same way.
var errRejected = advice.Errorf("Don't try it another way; ask the user what they want instead", "permission for this call was rejected")

// authorize returns nil if a call may go ahead with all of its accesses, after one question to the user if need be.
func (r *Run) authorize(ctx context.Context, card history.Card, accesses ...Access) error {
	question, err := r.decide(ctx, accesses...)
	if question == nil {
		return err
	}
	return r.ask(ctx, card, question)
}

// ask puts a question of the policy's to the user, and returns nil for a yes.
func (r *Run) ask(ctx context.Context, card history.Card, question *policy.Question) error {
	request := Permission{Subagent: r.subagent, Card: card, Reason: question.Reason, Rules: question.Rules}
	consent, err := r.engine.user.Permit(ctx, request)
	switch {
	case errors.Is(err, errRejected):
		return err
	case err != nil:
		return fmt.Errorf("asking for permission: %w", err)
	case consent == AllowAlways && len(question.Rules) > 0:
		if err := contain.Error(r.logger, func() error { return r.engine.policy.Save(question.Rules) }); err != nil {
			r.Warn(ctx, "Allowed once, since the rule could not be saved: %v", err)
		}
	case consent == Dismissed:
		return dismissal{errRejected}
	case consent != AllowOnce && consent != AllowAlways:
		return errRejected
	}
	r.engine.policy.Approved(question)
	return nil
}

// decide puts the accesses of a call to the policy, and asks nobody. It returns as soon as ctx ends. [Rules] take no
// context, and may need a second for a very long command, so they are then left for [Engine.Close] to wait for.
func (r *Run) decide(ctx context.Context, accesses ...Access) (*policy.Question, error) {
	e := r.engine
	rights := policy.Rights{Effects: r.profile.Effects, Refusal: r.profile.Refusal, Limits: r.profile.limits(), Unattended: r.profile.unattended}
	var question *policy.Question
	done := make(chan error, 1)
	e.ruling.Go(func() {
		stack.Grow()
		done <- contain.Error(r.logger, func() (err error) {
			question, err = e.policy.Decide(e.Settings().Mode, rights, accesses...)
			return err
		})
	})
	select {
	case err := <-done:
		return question, err
	case <-ctx.Done():
		return nil, contain.Cancellation(ctx)
	}
}

// Approve gets permission for something that came up while the call ran, such as a redirect to another host.
// If the question was dismissed and not answered, the error is [ErrDeclined].
func (e *Env) Approve(ctx context.Context, title string, access Access) error {
	if e.card.Command != "" {
		return e.approveApart(ctx, title, access)
	}
	card := e.card
	card.Title = title
	return e.run.authorize(ctx, card, access)
}

// dismissal is a rejection that the user didn't choose.
type dismissal struct{ error }

func (d dismissal) Unwrap() []error { return []error{d.error, ErrDeclined} }

// approveApart asks on a card of its own. An editor would replace the title and the terminal
// of a command's card with the question, and would show that of a job, which has ended, as running again.
func (e *Env) approveApart(ctx context.Context, title string, access Access) error {
	card := history.Card{
		CallID: fmt.Sprintf("%s-question-%d", e.card.CallID, e.questions.Add(1)), Name: e.card.Name, Arguments: e.card.Arguments,
		Title: clip.Line(title, titleBytes), Kind: history.ToolOther, Status: history.CallPending,
	}
	if access.Effect == EffectFetch {
		card.Kind = history.ToolFetch
	}
	return e.run.authorizeOn(ctx, card, access)
}

// Approve gets permission for something that the agent itself means to do, as before a [Run.Call].
func (r *Run) Approve(ctx context.Context, title string, access Access) error {
	title = clip.Line(r.engine.redact(title), titleBytes)
	card := history.Card{CallID: gateway.NewCallID(), Title: title, Kind: history.ToolOther, Status: history.CallPending}
	if access.Effect == EffectExecute {
		card.Kind = history.ToolExecute
	}
	return r.authorizeOn(ctx, card, access)
}

// authorizeOn shows the card only if there is a question, and ends it with the answer.
func (r *Run) authorizeOn(ctx context.Context, card history.Card, access Access) error {
	question, err := r.decide(ctx, access)
	if question == nil {
		return err
	}
	r.show(ctx, Update{Card: new(card)})
	err = r.authorize(ctx, card, access)
	card.Status = history.CallCompleted
	if err != nil {
		card.Status = history.CallFailed
	}
	r.show(ctx, Update{Card: &card})
	return err
}

// Readable reports whether a tool that was allowed to read a tree may show the file
// at this resolved path, which a rule may deny or [Agent.Protected] cover.
func (e *Env) Readable(path string) bool {
	return e.run.engine.policy.Readable(path, e.run.profile.limits()...)
}
