package acp

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/acp/internal/rpc"
	"github.com/acpagent/acp-agent/acp/internal/wire"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// An Attachment follows a turn that goes on in another process: see [Server.Attach].
type Attachment interface {
	// Wait shows the turn from where the replay ended, and asks its questions.
	// When the other process has let go of the session, it returns what to tell the user.
	Wait(ctx context.Context) (ending string, err error)
	// Steer gives the turn a message. It reports false if the turn is over.
	Steer(ctx context.Context, message history.Message) (bool, error)
	// Stop cancels the turn.
	Stop(ctx context.Context) error
	// Close leaves the turn alone. Nothing is shown after it.
	Close()
}

var errDetached = errors.New("the session runs detached; wait for that, or end it with /stop")

// attached is a session that the client has opened while it runs elsewhere. Its view has no session
// until that run ends. Then the session is loaded here, and the client goes on as with any other.
type attached struct {
	Attachment
	view  *view
	leave context.CancelFunc
	// over is set when the run has ended, and done is closed when the session is loaded, or the client has left it.
	over atomic.Bool
	done chan struct{}
}

// watcher is the user as an [Attachment] has them. It shows their own messages too, since they were sent elsewhere.
type watcher struct {
	*view
	muted atomic.Bool
}

func (w *watcher) Show(ctx context.Context, update turn.Update) {
	switch {
	case w.muted.Load():
	case update.Message != nil:
		w.locked(func() { w.sendMessage(w.id, *update.Message) })
	default:
		w.view.Show(ctx, update)
	}
}

// attach serves a request to open a session, and reports whether it has. It does only if the session runs elsewhere.
func (c *connection) attach(o opening) (bool, error) {
	if c.server.Attach == nil || !c.server.RetainHistory || c.checkLogin() != nil {
		return false, nil
	}
	workspace, err := readWorkspace(o.params)
	if err != nil {
		return false, err
	}
	changes, err := c.protocol.readSetup(o.params, workspace)
	if err != nil {
		return false, err
	}
	id := workspace.SessionID
	v := newView(&c.editor)
	v.locked(func() {
		v.id, v.cwd = id, workspace.Cwd
		v.dialect.attached()
	})
	ctx, stop := c.contextOf(o.request)
	defer stop()
	user := &watcher{view: v}
	user.muted.Store(!o.replay)
	attachment, err := c.server.Attach(ctx, id, user)
	if attachment == nil {
		return false, err
	}
	user.muted.Store(false)
	_ = c.registry.Release(id) // it was idle, or nobody else could have run it

	var result wire.SetupResult
	if settings, models, err := c.registry.Settings(ctx, id); err == nil {
		result.Options = listOptions(c.protocol, settings, models)
	}
	o.info, _ = c.server.sessionOptions().Store.Stat(ctx, id) // it gives only the title
	v.locked(func() {
		v.dialect.beforeResponse(o)
		o.request.Reply(wire.Encode(result))
	})

	following, leave := context.WithCancel(c.work)
	a := &attached{Attachment: attachment, view: v, leave: leave, done: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.attached[id] = a
	c.attaching.Go(func() { c.follow(following, a, workspace, changes) })
	return true, nil
}

// follow shows the turn to its end, and then loads the session in its place, with the settings that the client asked for.
func (c *connection) follow(ctx context.Context, a *attached, workspace turn.Workspace, changes []turn.Settings) {
	v := a.view
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.attached, workspace.SessionID)
		close(a.done)
	}()
	defer a.leave()
	select {
	case <-time.After(announceDelay):
	case <-ctx.Done():
	}
	c.offerStop(a)
	ending, err := a.Wait(ctx)
	a.over.Store(true)
	a.Close()
	var s *session.Session
	if err == nil {
		v.Show(ctx, turn.Update{MessageID: uuid.NewString(), Delta: turn.Delta{Text: ending}})
		s, err = c.registry.Load(ctx, workspace, v)
	}
	if err == nil {
		if err = pickAll(ctx, s, changes); err != nil {
			_ = c.registry.Release(s.ID()) // it must not go on in a mode that the client didn't ask for
		}
	}
	switch {
	case err == nil:
		c.adopt(s, v)
		v.sendCommands(false)
		v.locked(v.sendOptions)
	case ctx.Err() != nil:
		v.close()
		return
	default:
		v.Show(ctx, turn.Update{Notice: &turn.Notice{Warning: true, Text: "Open this thread again to go on: " + err.Error()}})
	}
	v.locked(v.dialect.detached)
}

// offerStop sends the one command that there is until the run is over.
func (c *connection) offerStop(a *attached) {
	v := a.view
	v.locked(func() {
		if !a.over.Load() {
			stop := c.protocol.command(wire.Command{Name: "stop", Description: "Stop the detached run"})
			sendUpdate(v, v.id, wire.CommandsUpdate{Kind: wire.KindCommands, Commands: []wire.Command{stop}})
		}
	})
}

// serveAttached serves a request for a session that runs elsewhere, and reports whether it has.
// It is called in the session's queue.
func (c *connection) serveAttached(request *rpc.Request, sessionID string) (bool, error) {
	c.mu.Lock()
	a := c.attached[sessionID]
	c.mu.Unlock()
	if a == nil {
		return false, nil
	}
	if a.over.Load() {
		<-a.done
		return false, nil
	}
	switch request.Method {
	case wire.MethodClose, wire.MethodLoad, wire.MethodResume:
		a.leave()
	case wire.MethodPrompt, wire.MethodSteer:
		if taken, err := c.steerAttached(request, a); taken || err != nil {
			return true, err
		}
	case wire.MethodCancel: // an editor also cancels when the user only leaves, or types
		a.view.Show(c.work, turn.Update{Notice: &turn.Notice{Text: "The detached run goes on. `/stop` ends it."}})
		request.Reply(nil)
		return true, nil
	case wire.MethodFork, wire.MethodOptions:
		return false, nil
	default:
		return true, errDetached
	}
	<-a.done
	return false, nil
}

// steerAttached reports false if the turn is over, so that the message is for the session once that is loaded.
func (c *connection) steerAttached(request *rpc.Request, a *attached) (bool, error) {
	v := a.view
	sub, err := readSubmission(request, func(string) (*view, error) { return v, nil })
	if err != nil {
		return false, err
	}
	ctx, stop := c.contextOf(request)
	defer stop()
	words := strings.Fields(sub.message.Text())
	reply := "The detached run has your message."
	switch {
	case len(sub.message.Blocks) == 0:
		return false, session.ErrEmptyPrompt
	case len(words) == 1 && words[0] == "/stop":
		reply = "Stopping the detached run."
		err = a.Stop(ctx)
	case len(words) > 0 && strings.LastIndex(words[0], "/") == 0:
		return false, errDetached
	default:
		var taken bool
		if taken, err = a.Steer(ctx, sub.message); !taken {
			return false, err
		}
	}
	if err != nil {
		return false, err
	}
	if request.Method == wire.MethodSteer {
		request.Reply(wire.Encode(wire.SteerResult{Outcome: "injected"}))
		return true, nil
	}

	// To the client this is a short turn of its own, beside the one that goes on.
	prompt, err := v.dialect.prompt(sub)
	if err != nil {
		return false, err
	}
	v.locked(v.dialect.submitted)
	if prompt.Inserted != nil {
		sub.message.ID = uuid.NewString()
		sub.message.Role = history.RoleUser
		prompt.Inserted(sub.message)
	}
	v.Show(ctx, turn.Update{Notice: &turn.Notice{Text: reply}})
	v.locked(func() { v.dialect.finished(sub, session.Result{Report: turn.Report{Stop: turn.StopEndTurn}}, nil) })
	return true, nil
}
