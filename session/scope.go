package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// Scope calls body in one run of a session, in turn with its prompts. Preparation
// calls ([turn.Run.Caller]), hooks and the loop ([turn.Run.Loop]) are then all on one record.
//
// If session id isn't open, it is loaded or created with options for the length
// of the scope, with no client to ask. An empty id makes a new session.
func (r *Registry) Scope(ctx context.Context, id string, options turn.Workspace, body func(ctx context.Context, run *turn.Run) error) (turn.Report, error) {
	if options.SessionID != "" && options.SessionID != id {
		return turn.Report{}, fmt.Errorf("options.session_id must match the scope's session: %q is not %q", options.SessionID, id)
	}
	if s, err := r.Get(id); err == nil {
		return s.scope(ctx, body)
	}
	if options.SessionID = id; id == "" {
		options.SessionID = uuid.NewString()
	}
	s, err := r.Load(ctx, options, nil)
	if errors.Is(err, history.ErrNotFound) {
		s, err = r.open(options, nil, r.created(ctx, options, nil))
	}
	if err != nil {
		return turn.Report{}, err
	}
	report, err := s.scope(ctx, body)
	return report, errors.Join(err, r.Release(s.ID()))
}

func (s *Session) scope(ctx context.Context, body func(ctx context.Context, run *turn.Run) error) (turn.Report, error) {
	return await(func(finished func(turn.Report, error)) error {
		work := func(ctx context.Context) (turn.Report, error) { return s.engine.Run(ctx, body) }
		return s.enqueue(ctx, &pending{Prompt: Prompt{Finished: finished}, work: work})
	})
}
