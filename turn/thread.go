package turn

import (
	"math"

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
	mentions     mentions
}

// newThread starts a conversation that lives in memory, from a snapshot of another or from nothing.
func newThread(past []history.Event) *thread {
	return &thread{id: uuid.NewString(), log: history.NewLog(nil, past)}
}

// fork projects a snapshot afresh from the events, so it shares no message with its parent.
func (t *thread) fork() *thread {
	snapshot := newThread(t.log.Recent())
	snapshot.gauge.follow(&t.gauge)
	return snapshot
}

// endOf returns the last event that belongs to older, the start of the conversation.
// That is past its last message's Seq, since a message of results has the Seq of their calls.
func (t *thread) endOf(older []history.Message) int64 {
	if messages := t.log.Messages(); len(older) < len(messages) {
		return messages[len(older)].Seq - 1
	}
	return math.MaxInt64
}
