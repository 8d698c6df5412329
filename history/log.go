package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// ErrSealed is the error of an append to a sealed [Log].
var ErrSealed = errors.New("the session is closed")

// sealGrace is how long Seal lets a slow store finish.
const sealGrace = time.Second

// Log is the events of one open session. It is safe for concurrent use.
//
// An append ignores cancellation, since a cancelled turn still owes its record.
// Events that the store refused stay in the log and go out again with the next
// append, so a full disk or a lost database costs nothing once it is back.
type Log struct {
	writer Writer
	ctx    context.Context // of writes; ends only when Seal gives up on the store
	abort  context.CancelFunc

	writing sync.Mutex // held across a write to the store; taken before mu
	stored  int        // how many events the store has

	mu           sync.Mutex
	events       []Event
	conversation *conversation // nil when it must be projected afresh
	revision     int
	sealed       bool
}

// NewLog returns a log that continues past, which writer has stored already.
// With a nil writer the log lives in memory alone.
func NewLog(writer Writer, past []Event) *Log {
	ctx, abort := context.WithCancel(context.Background())
	return &Log{writer: writer, ctx: ctx, abort: abort, events: slices.Clip(past), stored: len(past)}
}

// Stage adds events, giving each its Seq and Time, and leaves them for the next
// [Log.Append] or [Log.Flush] to store. It lets the events of one step share a transaction.
func (l *Log) Stage(events ...Event) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.sealed {
		return ErrSealed
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	for _, e := range events {
		e.Time = now
		e.Seq = 1
		if n := len(l.events); n > 0 {
			e.Seq = l.events[n-1].Seq + 1
		}
		l.events = append(l.events, e)
		if rewritesPast(e) {
			l.conversation = nil
			l.revision++
		} else if l.conversation != nil {
			l.conversation.apply(e)
		}
	}
	return nil
}

// Append adds events, and returns once they and all before them are stored.
func (l *Log) Append(events ...Event) error {
	if err := l.Stage(events...); err != nil {
		return err
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.flush()
}

// Flush returns once all that was staged is stored.
func (l *Log) Flush() error { return l.Append() }

func (l *Log) flush() error {
	events := l.Events()
	if l.writer == nil || l.stored == len(events) {
		return nil
	}
	if err := l.writer.Append(l.ctx, events[l.stored:]); err != nil {
		return fmt.Errorf("saving the session's history: %w", err)
	}
	l.stored = len(events)
	return nil
}

// Events returns the events so far. The caller must not change them.
func (l *Log) Events() []Event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.events)
}

// Messages returns the conversation as a model is sent it. Whatever the log
// holds, the result is well-formed: it starts with the user, every tool call has
// a unique id, object arguments and a result, and nothing is blank.
// The caller must not change the messages; see [Message.Clone].
func (l *Log) Messages() []Message { return l.Conversation().Messages }

// Conversation is a log's messages at one moment.
type Conversation struct {
	Messages []Message
	// Revision rises when earlier messages change, as they do by compaction or undo.
	// Within one revision the messages only grow at the end.
	Revision int
	// Pruned is the last event that a Prune covers.
	Pruned int64
}

// Conversation returns [Log.Messages] with their revision.
func (l *Log) Conversation() Conversation {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conversation == nil {
		l.conversation = project(l.events)
	}
	return Conversation{Messages: l.conversation.snapshot(), Revision: l.revision, Pruned: l.conversation.pruned}
}

// Seal stores what is staged and gives up the writer. Later appends fail, so
// work that outlives its session can't bring deleted history back.
func (l *Log) Seal() error {
	l.mu.Lock()
	again := l.sealed
	l.sealed = true
	l.mu.Unlock()
	if again {
		return nil
	}
	defer l.abort()
	if l.writer == nil {
		return nil
	}
	defer time.AfterFunc(sealGrace, l.abort).Stop()
	l.writing.Lock()
	defer l.writing.Unlock()
	return errors.Join(l.flush(), l.writer.Close())
}
