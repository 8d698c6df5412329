package turn

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	firstBackoff = 500 * time.Millisecond
	// maxParameterChanges bounds a provider that refuses one parameter after another.
	maxParameterChanges = 4
)

// exchange is one logical model call: its attempts, and where their output goes.
type exchange struct {
	run      *Run
	role     string
	model    Model
	gauge    *gauge
	emit     func(Delta)
	restart  func() // called before a retry
	attempts int
}

// send makes attempts until one succeeds, or none can. It ends with the run as well as with ctx.
func (x *exchange) send(ctx context.Context, request Request) (Response, error) {
	r := x.run
	if !r.enter() {
		return Response{}, errRunEnded
	}
	defer r.calls.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.ctx, func() { cancel(context.Cause(r.ctx)) })()

	for retries, changes := 0, 0; ; x.restart() {
		response, err := x.attempt(ctx, request)
		failure, classified := errors.AsType[*ModelError](err)
		switch {
		case !classified:
			return response, err
		case failure.Kind == FailureParameter && changes < maxParameterChanges:
			changes++
			r.warn(ctx, "The provider refused part of the request, so it was changed: %s", failure.Change)
		case failure.Kind == FailureTransient && retries < r.engine.limits.Retries:
			retries++
			if err := r.backOff(ctx, failure, retries); err != nil {
				return Response{}, err
			}
		default:
			return response, err
		}
	}
}

func (r *Run) enter() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		r.calls.Add(1)
	}
	return !r.ended
}

func (r *Run) backOff(ctx context.Context, failure *ModelError, retry int) error {
	limits := r.engine.limits
	if failure.RetryAfter > limits.RetryWait {
		tooLong := *failure
		tooLong.Message = fmt.Sprintf("%s (the limit resets in %s, at %s)", failure.Message,
			failure.RetryAfter.Round(time.Second), time.Now().Add(failure.RetryAfter).Format("2006-01-02 15:04 MST"))
		return &tooLong
	}
	wait := failure.RetryAfter
	if wait <= 0 {
		wait = min(firstBackoff<<min(retry-1, 10), limits.RetryWait)
		wait -= rand.N(wait/4 + 1) // so that sessions that failed together don't retry together
	}
	r.warn(ctx, "Retrying in %s (%d of %d): %s", wait.Round(100*time.Millisecond), retry, limits.Retries, failure.Message)
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return cancellation(ctx)
	}
}
