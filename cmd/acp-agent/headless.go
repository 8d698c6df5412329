package main

import (
	"context"
	"errors"
	"io"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/internal/heavy"
)

// headless is one session, with this program as both the agent and its editor.
type headless struct {
	server *server
	cwd    string
	// sessionID names a stored session to continue. For a new one, inSession sets it.
	sessionID string
	// overrides are config options, by id, that replace those picked in the stored session.
	overrides map[string]string
	// attempts, unless it is zero, is how many sessions race in the one's place.
	attempts int
	// isolated asks for a private copy to work in.
	isolated bool
	// added is what an editor had added to the session of which this is a fork.
	added client.Setup
	// replay has a stored session send its conversation again.
	replay bool
	// awaitTasks and alwaysCheck are those of a [client.Setup].
	awaitTasks, alwaysCheck bool
}

// inSession serves for as long as work takes.
func (h *headless) inSession(ctx context.Context, options client.Options, work func(*client.Session) error) error {
	return h.connected(ctx, options, func(conn *client.Conn) error {
		session, err := h.open(ctx, conn)
		if err != nil {
			return err
		}
		h.sessionID = session.ID
		return work(session)
	})
}

// connected is inSession for work that opens its sessions itself.
func (h *headless) connected(ctx context.Context, options client.Options, work func(*client.Conn) error) (err error) {
	h.server.quiet = true
	requests, toServer := io.Pipe()
	fromServer, replies := io.Pipe()
	served := make(chan error, 1)
	go func() {
		defer replies.Close()
		defer requests.Close()
		served <- h.server.Serve(context.WithoutCancel(ctx), requests, replies)
	}()
	conn := client.New(fromServer, toServer, asClient(options))
	defer func() { err = errors.Join(err, toServer.Close(), <-served, conn.Close()) }()
	if err := conn.Initialize(ctx); err != nil {
		return err
	}
	return work(conn)
}

// asClient adds what this program says of itself on every connection.
func asClient(options client.Options) client.Options {
	options.Name = programName
	options.Version = version
	options.Notices = true // otherwise they would come as the agent's words, and end up on stdout
	return options
}

// open opens the session, or a new one if there is none yet.
func (h *headless) open(ctx context.Context, conn *client.Conn) (*client.Session, error) {
	if h.isolated {
		defer heavy.Burst()()
	}
	setup := h.added
	setup.Cwd, setup.Isolated = h.cwd, h.isolated
	setup.AwaitTasks, setup.AlwaysCheck = h.awaitTasks, h.alwaysCheck
	if h.sessionID == "" {
		return conn.NewSession(ctx, setup)
	}
	resume := conn.ResumeSession
	if h.replay {
		resume = conn.LoadSession
	}
	session, err := resume(ctx, h.sessionID, setup)
	if err != nil {
		return nil, err
	}
	// Only the options that differ are set, since a session keeps what is set.
	for _, option := range session.Options {
		if wanted, ok := h.overrides[option.ID]; ok && wanted != option.Value {
			session.Options, _, err = session.SetOption(ctx, option.ID, wanted)
			if err != nil {
				return nil, err
			}
		}
	}
	return session, nil
}
