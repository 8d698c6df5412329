package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/acpagent/acp-agent/session"
)

// lastRequestsWait is how long the requests that came before the end of input have to be answered.
const lastRequestsWait = time.Second

// connection is the [Handler] of one client, and the owner of its sessions.
type connection struct {
	server   *Server
	link     *link
	registry *session.Registry
	lanes    lanes
	// work outlives the end of input, so that requests already received can be answered.
	work    context.Context
	endWork context.CancelFunc

	// These are written on the read loop, and never once another request has arrived.
	version int // zero before initialize
	offers  offers
	inUse   bool

	loggedOut atomic.Bool
}

func newConnection(ctx context.Context, server *Server, l *link) *connection {
	c := &connection{server: server, link: l}
	c.registry = session.NewRegistry(context.WithoutCancel(ctx), server.sessionOptions())
	c.work, c.endWork = context.WithCancel(context.WithoutCancel(ctx))
	return c
}

// method serves one request. It replies itself, or returns the error to reply with.
type method func(request *Request) error

// Handle runs each message in its session's lane: those of one session are
// served in arrival order, so a cancel never overtakes its prompt, and a slow load holds up no other session.
func (c *connection) Handle(_ context.Context, request *Request) {
	if request.Method == "initialize" && !request.isNotification() {
		fail(request, "", c.initialize(request))
		return
	}
	serve, err := c.route(request)
	if err != nil {
		request.Fail(err)
		return
	}
	c.inUse = true
	var target sessionParams
	_ = json.Unmarshal(request.Params, &target) // the method reports bad params
	c.lanes.run(target.SessionID, func() {
		defer containPanic(request)
		err := c.checkRestrictions(request.Method, target.SessionID)
		if err == nil {
			err = serve(request)
		}
		fail(request, target.SessionID, err)
	})
}

func (c *connection) route(request *Request) (method, *Error) {
	if c.version == 0 {
		return nil, &Error{Code: codeInvalidRequest, Message: "send initialize first"}
	}
	if c.version == 2 && request.hasNullID() {
		return nil, &Error{Code: codeInvalidRequest, Message: "a request's id may not be null"}
	}
	serve := c.method(request.Method)
	if serve == nil || request.isNotification() && request.Method != "session/cancel" {
		return nil, &Error{Code: codeMethodNotFound, Message: fmt.Sprintf("there is no method %.80q", request.Method)}
	}
	return serve, nil
}

// method returns nil for what isn't advertised.
func (c *connection) method(name string) method {
	v1, v2, retains := c.version == 1, c.version == 2, c.server.RetainHistory
	switch {
	case name == "session/prompt":
		return c.prompt
	case name == "session/cancel":
		return c.cancel
	case name == "_session/steering":
		return c.steer
	case name == "session/new":
		return c.newSession
	case name == "session/close":
		return c.closeSession
	case name == "session/set_config_option":
		return c.setConfigOption
	case name == "session/set_mode" && v1:
		return c.setMode
	case name == "session/fork" && v1:
		return c.forkSession
	case name == "session/load" && v1 && retains, name == "session/resume" && (v2 || retains):
		return c.resumeSession
	case name == "session/list" && (v2 || retains):
		return c.listSessions
	case name == "session/delete" && retains:
		return c.deleteSession
	case name == "authenticate" && v1, name == "auth/login" && v2:
		return c.login
	case name == "auth/logout" && v2:
		return c.logout
	case name == "tool_call/cancel" && v2:
		return c.cancelToolCall
	case name == "terminal/cancel" && v2:
		return c.cancelTerminal
	}
	return nil
}

// close is the connection's teardown.
func (c *connection) close() {
	answered := goDone(c.lanes.wait)
	awaitAll(lastRequestsWait, answered)
	c.endWork()
	if err := c.registry.Close(); err != nil {
		c.server.logger().Error("closing the connection's sessions", "error", err)
	}
	awaitAll(lastRequestsWait, answered)
}

// ended reports whether the client has gone.
func (c *connection) ended() bool { return c.link.ctx.Err() != nil }

// view returns the view of an open session.
func (c *connection) view(sessionID string) (*view, error) {
	s, err := c.registry.Get(sessionID)
	if err != nil {
		return nil, err
	}
	return viewOf(s), nil
}
