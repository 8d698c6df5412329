// Package contain keeps code that was plugged in (a model, a tool, a hook, an extension) from bringing the
// process down with a panic or holding up a cancelled turn, and gives every Cancellation one form.
package contain

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/acpagent/acp-agent/internal/stack"
)

// ErrCancelled is wrapped, with the context's cause, by the error of anything that was cancelled.
var ErrCancelled = errors.New("cancelled")

// abandonAfter is how long a cancelled tool may take to return before its turn goes on without it.
const abandonAfter = 1500 * time.Millisecond

// Cancellation returns nil while ctx lasts.
func Cancellation(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrCancelled, context.Cause(ctx))
}

// Result turns a panic in plugged-in code into an error. The log gets the
// stack alone, since the panic's value may hold conversation content.
func Result[T any](logger *slog.Logger, work func() (T, error)) (result T, err error) {
	defer func() {
		if value := recover(); value != nil {
			logger.Error("recovered from a panic", "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	return work()
}

// Error is [Result] for work that returns only an error.
func Error(logger *slog.Logger, work func() error) error {
	_, err := Result(logger, func() (struct{}, error) { return struct{}{}, work() })
	return err
}

// Log is [Result] for work whose failure has nowhere else to go.
func Log(logger *slog.Logger, work func()) {
	_ = Error(logger, func() error {
		work()
		return nil
	})
}

// Await is [Result] for work that may also ignore ctx, such as a read from a hung file system.
func Await[T any](ctx context.Context, logger *slog.Logger, work func() (T, error)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		stack.Grow()
		result, err := Result(logger, work)
		done <- outcome{result, err}
	}()
	var out outcome
	select {
	case out = <-done:
	case <-ctx.Done():
		select {
		case out = <-done:
		case <-time.After(abandonAfter):
			logger.Warn("a cancelled tool did not return, and was abandoned")
			out.err = Cancellation(ctx)
		}
	}
	return out.result, out.err
}
