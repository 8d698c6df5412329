package turn

import (
	"cmp"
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

	var tried retries
	for {
		response, err := g.attempt(ctx, x)
		failure, classified := errors.AsType[*ModelError](err)
		switch {
		case !classified:
			return response, err
		case failure.Kind == FailureParameter && tried.changes < maxParameterChanges:
			tried.changes++
			g.run.warn(ctx, "The provider refused part of the request, so it was changed: %s", failure.Change)
		case failure.Kind == FailureAuth && failure.Renewable && !tried.renewed:
			tried.renewed = true
		case failure.Kind == FailureTransient && (tried.count < g.limits.Retries || g.waitsOut(x, failure, tried)):
			if err := g.backOff(ctx, failure, &tried); err != nil {
				return Response{}, err
			}
		default:
			return response, err
		}
		x.restart()
	}
}

// retries is what has been tried so far to get one call through.
type retries struct {
	count   int // after transient failures
	waited  time.Duration
	changes int
	renewed bool
}

// waitsOut reports whether a failure is tried again although the retries are used up.
func (g *gateway) waitsOut(x *exchange, failure *ModelError, tried retries) bool {
	fallsBack := x.role == roleMain && g.run.hasFallback()
	return failure.Overloaded && tried.waited < g.limits.OverloadWait && !fallsBack
}

// backOff tells the user of the next retry, and waits until it is due.
func (g *gateway) backOff(ctx context.Context, failure *ModelError, tried *retries) error {
	limits := g.limits
	if failure.RetryAfter > limits.RetryWait {
		tooLong := *failure
		tooLong.Message = fmt.Sprintf("%s (the limit resets in %s, at %s)", failure.Message,
			failure.RetryAfter.Round(time.Second), time.Now().Add(failure.RetryAfter).Format("2006-01-02 15:04 MST"))
		return &tooLong
	}
	usual := min(firstBackoff<<min(tried.count, 10), limits.RetryWait)
	usual -= rand.N(usual/4 + 1) // so that sessions that failed together don't retry together
	wait := cmp.Or(max(failure.RetryAfter, 0), usual)
	tried.count++
	progress := fmt.Sprintf("%d of %d", tried.count, limits.Retries)
	if tried.count > limits.Retries {
		// The provider's word is now only a minimum: one that keeps asking for a moment would be hammered.
		left := limits.OverloadWait - tried.waited
		wait = max(failure.RetryAfter, min(usual, left))
		progress = fmt.Sprintf("waiting up to %s more", max(left, wait).Round(time.Second))
	}
	tried.waited += wait
	g.run.warn(ctx, "Retrying in %s (%s): %s", wait.Round(100*time.Millisecond), progress, failure.Message)
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return cancellation(ctx)
	}
}
