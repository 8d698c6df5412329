package turn

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
)

// ticket is an attempt that has passed the gateway's checks and has its receipt.
type ticket struct {
	model   ModelInfo
	receipt history.Receipt
	input   history.Evidence
	reading reading
}

// attempt is the gateway: the one place where a request is sent to a model.
func (x *exchange) attempt(ctx context.Context, request Request) (Response, error) {
	r := x.run
	if err := cmp.Or(cancellation(ctx), cancellation(r.ctx)); err != nil {
		return Response{}, err
	}
	call, err := recovered(r.logger, func() (Call, error) { return x.model.Prepare(request) })
	if err != nil {
		return Response{}, r.engine.classify(err)
	}
	t := x.newTicket(request, call)
	if err := r.reserve(ctx, t); err != nil {
		return Response{}, err
	}
	if err := r.announce(ctx, t); err != nil {
		r.release(ctx, t, history.Outcome{CallID: t.receipt.CallID, Result: history.AttemptNotSent})
		return Response{}, err
	}
	if err := r.engine.log.Append(); err != nil {
		_ = r.conclude(ctx, t, history.Outcome{Result: history.AttemptNotSent}) // the store's error says more
		return Response{}, err
	}

	response, outcome, err := x.dispatch(ctx, call, t)
	if err = cmp.Or(r.conclude(ctx, t, outcome), err); err != nil {
		return Response{}, err
	}
	x.gauge.calibrate(t.reading, response.Usage)
	return response, nil
}

func (x *exchange) newTicket(request Request, call Call) *ticket {
	x.attempts++
	t := &ticket{model: x.run.engine.describe(x.model)}
	t.reading = x.gauge.read(x.run.engine.digestKey, t.model.ID(), request)
	t.receipt = history.Receipt{
		CallID: uuid.NewString(), Attempt: x.attempts, Role: x.role,
		Provider: t.model.Provider, Model: t.model.Name, EstimatedTokens: t.reading.input.EstimatedTokens,
	}
	t.receipt.EstimatedCost = t.model.Price.of(history.Usage{InputTokens: &t.receipt.EstimatedTokens})
	if call.Effort != "" {
		t.receipt.Effort = &call.Effort
	}
	return t
}

// dispatch sends the request, and works out what to charge for it however it ends.
func (x *exchange) dispatch(ctx context.Context, call Call, t *ticket) (Response, history.Outcome, error) {
	streamed, start := 0, time.Now()
	response, err := recovered(x.run.logger, func() (Response, error) {
		return call.Send(ctx, func(delta Delta) {
			if streamed += len(delta.Text); delta.Text != "" && ctx.Err() == nil {
				x.emit(delta)
			}
		})
	})
	outcome := history.Outcome{Result: history.AttemptOK, DurationMS: time.Since(start).Milliseconds(), Usage: t.model.Price.priced(response.Usage)}
	refused := false
	if cancelled := cancellation(ctx); cancelled != nil {
		outcome.Result, err = history.AttemptCancelled, cancelled
	} else if err != nil {
		failure := x.run.engine.classify(err)
		outcome.Result, refused, err = string(failure.Kind), failure.Refused, failure
	}
	if !refused {
		owed := t.owed(outcome.Usage, tokensIn(streamed), err == nil)
		outcome.ChargedTokens, outcome.ChargedCost = owed.tokens, owed.cost
	}
	response.Usage, response.Blocks = outcome.Usage, withCallIDs(response.Blocks)
	return response, outcome, err
}

// conclude settles the budget, and only then emits the usage, which an observer may hold up.
func (r *Run) conclude(ctx context.Context, t *ticket, outcome history.Outcome) error {
	outcome.CallID = t.receipt.CallID
	r.release(ctx, t, outcome)
	usage := t.usageEvidence(outcome.Usage)
	staged := r.engine.log.Stage(history.Event{Run: r.id, Outcome: &outcome, Evidence: []history.Evidence{usage}})
	return cmp.Or(r.observe(ctx, usage), staged)
}

// classify gives every error of a model a kind, and takes the keys out of it.
func (e *Engine) classify(err error) *ModelError {
	failure := ModelError{Kind: FailureFatal}
	if classified, ok := errors.AsType[*ModelError](err); ok {
		failure = *classified
	}
	failure.Message = e.redact(cmp.Or(err.Error(), fmt.Sprintf("the model failed (%s)", failure.Kind)))
	return &failure
}

// withCallIDs gives each call an id of the session's own, since providers reuse theirs or send none.
func withCallIDs(blocks []history.Block) []history.Block {
	blocks = slices.Clone(blocks)
	for i, b := range blocks {
		if b.Call != nil {
			call := *b.Call
			call.ID = strings.ToLower(rand.Text()[:9])
			if strings.TrimSpace(call.Arguments) == "" {
				call.Arguments = "{}"
			}
			blocks[i].Call = &call
		}
	}
	return blocks
}
