package session

import (
	"context"
	"errors"
	"sync"
	"time"
)

// acknowledgeWait is how long a new turn waits for the review that it superseded.
const acknowledgeWait = 2 * time.Second

var errSuperseded = errors.New("background review superseded by a new live turn")

// reviewSlot holds a session's one background review.
type reviewSlot struct {
	patience time.Duration

	mu      sync.Mutex
	current *reviewToken
}

// reviewToken stands for one review, from before its worker starts until it acknowledges.
type reviewToken struct {
	ctx          context.Context
	cancel       context.CancelCauseFunc
	acknowledged chan struct{}
}

// reserve returns a token for a new review, or nil if the slot is taken.
func (s *reviewSlot) reserve(ctx context.Context) *reviewToken {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		return nil
	}
	s.current = &reviewToken{acknowledged: make(chan struct{})}
	s.current.ctx, s.current.cancel = context.WithCancelCause(ctx)
	return s.current
}

// acknowledge says that the review is done with the provider. It is called once for each token.
func (s *reviewSlot) acknowledge(token *reviewToken) {
	s.free(token)
	token.cancel(nil)
	close(token.acknowledged)
}

// free empties the slot, unless a newer review has it by now.
func (s *reviewSlot) free(token *reviewToken) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == token {
		s.current = nil
	}
}

// interrupt cancels the current review, if any, which revokes its right to write. It never waits.
func (s *reviewSlot) interrupt() *reviewToken {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		s.current.cancel(errSuperseded)
	}
	return s.current
}

// supersede interrupts the current review and waits for it to acknowledge.
// If it doesn't in time, its slot is freed all the same, and the result is false.
func (s *reviewSlot) supersede(ctx context.Context) bool {
	token := s.interrupt()
	if token == nil {
		return true
	}
	select {
	case <-token.acknowledged:
	case <-ctx.Done():
	case <-time.After(s.patience):
		s.free(token)
		return false
	}
	return true
}
