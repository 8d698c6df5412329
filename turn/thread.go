package turn

import (
	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
)

// thread is one conversation with a model: the session's, a subagent's or a fork's.
// One loop at a time works on it; only its log and its gauge may be used beside that.
type thread struct {
	id    string
	log   *history.Log
	gauge gauge
	// compactAbove keeps a compaction that failed from being tried again before the conversation has grown.
	compactAbove int
	told         situation
}

// newThread starts a conversation that lives in memory, from a snapshot of another or from nothing.
func newThread(past []history.Event) *thread {
	return &thread{id: uuid.NewString(), log: history.NewLog(nil, past)}
}

// fork projects a snapshot afresh from the events, so it shares no message with its parent.
func (t *thread) fork() *thread {
	snapshot := newThread(t.log.Events())
	snapshot.gauge.follow(&t.gauge)
	return snapshot
}
