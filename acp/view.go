package acp

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/acp/internal/wire"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/stack"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// announceDelay lets the editor register a session before it gets updates for it: Zed drops earlier ones.
const announceDelay = 100 * time.Millisecond

// A view is one session as its editor sees it. It implements [session.Client].
//
// Everything about the session is sent under mu. Sending only appends to the connection's one queue, so the order in
// which the lock is taken is the order on the wire. Nothing waits for the user, or calls an extension, under mu.
//
// A view is paused while the editor can't take updates or questions: until the response that opens the session, and on
// version 1 also between prompts. Updates then collect in backlog, and whoever asks a question waits for unpaused.
type view struct {
	*editor
	dialect dialect

	mu sync.Mutex
	// These three are set once, before the editor learns of the session. A [PromptHandler]'s view has no
	// session, and an [attached] one gets it later.
	session *session.Session
	id      string
	cwd     string
	// unpaused is a closed channel unless the view is paused. Each pause makes a new one.
	unpaused chan struct{}
	backlog  backlog
	// closed is set once the editor has closed the session. The view then sends nothing, and is never paused.
	closed   bool
	commands struct {
		listing sync.Mutex // keeps an older list from being sent after a newer; taken before mu
		sent    commandList
		certain bool // they were sent at a moment when no editor drops them
	}
	stream textStream

	// children are the subagents, parents first. They change under both mu and childrenMu, so either is enough to
	// read them. Requests for other sessions look here, and must not wait for mu, which a replay keeps to its end.
	childrenMu sync.Mutex
	children   []*child
}

// dialect is what differs between the protocol's versions for one session.
// Its methods are called under the view's lock, but for prompt.
type dialect interface {
	// beforeResponse is called before the response that opens the session, and after any replay.
	beforeResponse(o opening)
	// afterResponse is called after that response.
	afterResponse()
	// replay sends a call of an earlier turn.
	replay(card history.Card)

	// prompt returns what to submit to the session, with the signals that the version needs beside Finished.
	prompt(sub *submission) (session.Prompt, error)
	// submitted and finished are each called once for a prompt: before the session has it, and when it has ended.
	submitted()
	finished(sub *submission, result session.Result, err error)

	// attached and detached stand for those two in a turn that goes on elsewhere, and has no prompt here.
	attached()
	detached()

	// show sends an update, as one of the session or subagent target.
	show(target string, update turn.Update)
	// beginMessage sends the first piece of a message that is sent whole.
	beginMessage(target, kind, messageID string, piece wire.ContentBlock)
	// taskChanged reports that a background task has started or ended.
	taskChanged(task turn.Task, result string)
	// permission returns the params of a request for permission.
	permission(target string, request turn.Permission) json.RawMessage
	// asking counts a question of a session or subagent in, and out again.
	asking(owner string, change int)
	// shows reports whether the client has a call that has not ended.
	shows(callID string) bool
	// watches reports whether the client has yet to hear more of a subagent that has ended.
	watches(subagent string) bool
}

func newView(e *editor) *view {
	v := &view{editor: e, unpaused: make(chan struct{})}
	v.dialect = e.protocol.newDialect(v)
	return v
}

func (v *view) locked(f func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	f()
}

// open answers the request that opened the session, after a replay if that was asked for.
// It keeps the lock from the replay's start to the response, so a live update is neither lost nor sent in between.
// ctx bounds the wait for a client that doesn't read the replay.
func (v *view) open(ctx context.Context, o opening) {
	result := v.protocol.setupResult(v.session)
	v.mu.Lock()
	defer v.mu.Unlock()

	var entries []history.Entry
	if o.replay {
		var err error
		entries, err = v.session.Stream().Transcript(context.WithoutCancel(ctx))
		if err != nil {
			text := "The earlier conversation can't be shown: " + err.Error()
			v.dialect.show(v.id, turn.Update{Notice: &turn.Notice{Warning: true, Text: text}})
		}
	}
	for _, entry := range entries {
		_ = v.link.AwaitRoom(ctx) // a load that was received is answered, even after the end of input
		switch {
		case entry.Message != nil:
			v.sendMessage(v.id, *entry.Message)
		case entry.Card != nil:
			v.dialect.replay(*entry.Card)
		case entry.Plan != nil:
			v.dialect.show(v.id, turn.Update{Plan: entry.Plan})
		case entry.Compaction != nil && v.offers.compaction:
			v.sendCompaction(v.id, turn.CompactionState{ID: entry.Compaction.ID, Done: true, Summary: entry.Compaction.Summary})
		}
	}
	v.dialect.beforeResponse(o)

	if !o.resumed {
		result.SessionID = v.id
	}
	result.Options = v.options()
	encoded := wire.Encode(result)
	if len(encoded) > frameBytes {
		result.Commands = nil // they follow as an update
		encoded = wire.Encode(result)
	}
	v.commands.sent = commandList{}
	v.commands.certain = result.Commands != nil
	if v.commands.certain {
		v.commands.sent = listOf(result.Commands)
	}
	o.request.Reply(encoded)
	v.dialect.afterResponse()

	// The commands and the provider's models may be slow to come, so the response doesn't wait for them.
	v.session.Go(func(ctx context.Context) {
		stack.Grow()
		engine := v.session.Engine()
		engine.Prepare()
		select {
		case <-time.After(announceDelay):
		case <-ctx.Done():
			return
		}
		v.sendCommands(false)
		known := len(engine.Models())
		engine.FetchModels(ctx)
		v.mu.Lock()
		defer v.mu.Unlock()
		if len(engine.Models()) != known {
			v.sendOptions()
		}
		if o.resumed {
			v.sendContext(v.id, engine.Context())
		}
	})
}

// close silences the view for good, and lets the questions that wait find that out.
func (v *view) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
	v.unpause()
}

// Show implements [turn.User].
func (v *view) Show(ctx context.Context, update turn.Update) {
	if update.CommandsChanged {
		v.resendCommands()
		return
	}
	if !update.NoWait {
		_ = v.link.AwaitRoom(ctx) // only the wait matters: a cancelled turn's last updates are still due
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.isPaused() {
		v.deliver(update)
		return
	}
	// Of text, only a subagent's in a session of its own still has a place in the next turn.
	if update.MessageID == "" || update.Delta.Text != "" && v.target(update.Subagent) != v.id {
		v.backlog.add(update)
		v.backlog.trim(v.dialect.shows)
	}
}

// deliver sends an update in the dialect of the view, which is locked and not paused.
func (v *view) deliver(update turn.Update) {
	target := v.target(update.Subagent)
	if update.Child != nil && v.offers.subagents {
		v.noteChild(target, *update.Child)
	}
	if update.Message != nil && update.Message.Role == history.RoleUser && target != v.id {
		v.sendTask(v.child(target), *update.Message)
		return
	}
	v.dialect.show(target, update)
}

func (v *view) isPaused() bool {
	select {
	case <-v.unpaused:
		return false
	default:
		return true
	}
}

// pause makes updates and questions wait. The view must not be paused already.
func (v *view) pause() {
	if !v.closed {
		v.unpaused = make(chan struct{})
	}
}

// unpause lets updates and questions through, starting with those that waited.
func (v *view) unpause() {
	if !v.isPaused() {
		return
	}
	for _, update := range v.backlog.take() {
		v.deliver(update)
	}
	close(v.unpaused)
}

// Retitled implements [session.Client].
func (v *view) Retitled(title string) {
	v.locked(func() {
		sendUpdate(v, v.id, infoUpdate(title, time.Now()))
	})
}

func infoUpdate(title string, updated time.Time) wire.InfoUpdate {
	return wire.InfoUpdate{Kind: wire.KindInfo, Title: title, UpdatedAt: timestamp(updated)}
}

// TaskChanged implements [session.Client].
func (v *view) TaskChanged(task turn.Task, result string) {
	v.locked(func() { v.dialect.taskChanged(task, result) })
}
