package session

import (
	"context"

	"github.com/acpagent/acp-agent/turn"
)

// Client is the editor of one session. Its methods may be called concurrently,
// and from the moment that the session starts to open.
type Client interface {
	turn.User
	// Retitled reports the session's title.
	Retitled(title string)
	// TaskChanged reports that a background task has started, or has ended with this result.
	TaskChanged(task turn.Task, result string)
}

// unattended is the client of a session that has none: it sees nothing and allows nothing.
type unattended struct{}

func (unattended) Show(context.Context, turn.Update) {}
func (unattended) Retitled(string)                   {}
func (unattended) TaskChanged(turn.Task, string)     {}
func (unattended) Buffers(string) turn.Buffers       { return turn.Buffers{} }

func (unattended) Permit(context.Context, turn.Permission) (turn.Consent, error) {
	return turn.Reject, nil
}

func (unattended) Ask(context.Context, turn.Question) (string, error) { return "", turn.ErrNoForms }
