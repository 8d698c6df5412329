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
	role    string
	model   Model
	request Request
	// gauge measures the conversation that the request's messages are a revision of.
	gauge    *gauge
	revision int
	emit     func(Delta)
	restart  func() // called before a retry
	attempts int
}

// send makes attempts until one succeeds, or none can. It ends with the run as well as with ctx.
func (g *gateway) send(ctx context.Context, x *exchange) (Response, error) {
	if !g.enter() {
		return Response{}, errRunEnded
	}
	defer g.inFlight.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	unwatch := context.AfterFunc(g.ctx, func() { cancel(context.Cause(g.ctx)) })
	defer unwatch()

	retries, changes := 0, 0
	for {
		response, err := g.attempt(ctx, x)
		failure, classified := errors.AsType[*ModelError](err)
		switch {
		case !classified:
			return response, err
		case failure.Kind == FailureParameter && changes < maxParameterChanges:
			changes++
			g.run.warn(ctx, "The provider refused part of the request, so it was changed: %s", failure.Change)
		case failure.Kind == FailureTransient && retries < g.limits.Retries:
			retries++
			if err := g.backOff(ctx, failure, retries); err != nil {
				return Response{}, err
			}
		default:
			return response, err
		}
		x.restart()
	}
}

func (g *gateway) backOff(ctx context.Context, failure *ModelError, retry int) error {
	limits := g.limits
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
	g.run.warn(ctx, "Retrying in %s (%d of %d): %s", wait.Round(100*time.Millisecond), retry, limits.Retries, failure.Message)
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return cancellation(ctx)
	}
}
