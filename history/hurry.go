package history

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

var errStoreTooSlow = errors.New("the store did not answer in time")

// HurryAfter keeps a store that hangs from holding up a cancellation. From the end of ctx until stop is called, a
// write gets one second. If it needs more it fails, as later ones then do at once, and the events wait for a later append.
func (l *Log) HurryAfter(ctx context.Context) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hurry = &hurry{after: ctx}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hurry = nil
	}
}

type hurry struct {
	after  context.Context
	gaveUp atomic.Bool
}

// bound runs write, with a context that ends a grace after h.after has. A nil hurry sets no bound.
func (h *hurry) bound(ctx context.Context, write func(context.Context) error) error {
	if h == nil {
		return write(ctx)
	}
	if h.gaveUp.Load() {
		return errStoreTooSlow
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unwatch := context.AfterFunc(h.after, func() {
		select {
		case <-time.After(storeGrace):
			h.gaveUp.Store(true)
			cancel()
		case <-ctx.Done():
		}
	})
	defer unwatch()
	return write(ctx)
}
