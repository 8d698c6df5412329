package session

import (
	"cmp"
	"fmt"
)

// Limits bound what one connection can hold. A zero field takes its default.
type Limits struct {
	// Sessions is the most open sessions: 1,024. Past it an idle retained one is released.
	Sessions int
	// WaitingPrompts is the most prompts behind a session's running one: 8.
	WaitingPrompts int
	// RunningPrompts is the most turns at once: 8. Others wait.
	RunningPrompts int
	// AdmittedPrompts is the most prompts, running or waiting: 64.
	AdmittedPrompts int
	// Inbox is the most messages in a session's inbox: 256.
	Inbox int
	// Tasks is the most background tasks running in a session: 64.
	Tasks int
}

func (l Limits) withDefaults() Limits {
	return Limits{
		Sessions:        cmp.Or(l.Sessions, 1024),
		WaitingPrompts:  cmp.Or(l.WaitingPrompts, 8),
		RunningPrompts:  cmp.Or(l.RunningPrompts, 8),
		AdmittedPrompts: cmp.Or(l.AdmittedPrompts, 64),
		Inbox:           cmp.Or(l.Inbox, 256),
		Tasks:           cmp.Or(l.Tasks, 64),
	}
}

// LimitError is the refusal of something that would pass one of the [Limits].
type LimitError struct {
	// What names the limit, such as "sessions per connection".
	What  string
	Limit int
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the limit of %d %s is reached", e.Limit, e.What)
}
