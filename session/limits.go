package session

import (
	"cmp"
	"fmt"
)

// Limits bound what one connection can hold. A field of zero or less takes its default.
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
		Sessions:        cmp.Or(max(l.Sessions, 0), 1024),
		WaitingPrompts:  cmp.Or(max(l.WaitingPrompts, 0), 8),
		RunningPrompts:  cmp.Or(max(l.RunningPrompts, 0), 8),
		AdmittedPrompts: cmp.Or(max(l.AdmittedPrompts, 0), 64),
		Inbox:           cmp.Or(max(l.Inbox, 0), 256),
		Tasks:           cmp.Or(max(l.Tasks, 0), 64),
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
