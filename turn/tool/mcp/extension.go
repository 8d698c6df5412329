// Package mcp gives a session the tools of Model Context Protocol servers, over stdio, streamable HTTP or SSE.
package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/turn"
)

// defaultPatience is the longest that a turn waits for servers.
const defaultPatience = 5 * time.Second

// Extension is a [turn.Extension] that connects each session to its own instances
// of the servers. A server's tools are named SERVER__TOOL. Their calls have
// [turn.EffectExternal], whatever the server claims. Its zero value uses the editor's servers.
type Extension struct {
	// Servers are added to those that the editor names. Where two share a name, the editor's is used.
	Servers []turn.MCPServer
	// Secrets, such as the model's key, are kept out of the environment that a server
	// inherits, and blanked in what it sends back.
	Secrets []string
	// Version is the agent's version, as servers are told it.
	Version string
	// LoginPath adds the PATH of the user's login shell, which a program that was started
	// from the desktop lacks. That shell is run once, before the first server that is a program.
	LoginPath bool

	patience time.Duration
}

// ConnectsMCP reports true, which has an acp.Server advertise the transports to editors.
func (Extension) ConnectsMCP() bool { return true }

// Open implements [turn.Extension]. It starts connecting, and returns at once.
func (e Extension) Open(ctx context.Context, workspace turn.Workspace) (turn.Features, error) {
	configs := slices.Concat(workspace.MCPServers, e.Servers)
	if len(configs) == 0 {
		return turn.Features{}, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	g := &group{patience: cmp.Or(e.patience, defaultPatience), notify: workspace.Notify}
	var owners sync.WaitGroup
	for _, config := range configs {
		if slices.ContainsFunc(g.servers, func(s *server) bool { return s.config.Name == config.Name }) {
			continue
		}
		s := newServer(config, workspace.Cwd, e)
		g.servers = append(g.servers, s)
		owners.Go(func() { s.run(ctx) })
	}
	// The order is part of the prompt's cached prefix, so it must not depend on the editor's.
	slices.SortFunc(g.servers, func(a, b *server) int { return cmp.Compare(a.config.Name, b.config.Name) })
	return turn.Features{MoreTools: g.tools, Close: func() { cancel(); owners.Wait() }}, nil
}

// Check connects to a server as a session in dir would, counts its usable tools and disconnects.
// It gives up when ctx ends, or after two minutes.
func (e Extension) Check(ctx context.Context, server turn.MCPServer, dir string) (tools int, err error) {
	s := newServer(server, dir, e)
	if err := s.connect(ctx); err != nil {
		return 0, err
	}
	s.disconnect()
	usable, _ := s.report()
	return len(usable), nil
}

// group is the servers of one session.
type group struct {
	servers  []*server
	patience time.Duration
	notify   func(turn.Notice)

	firstTurn sync.Once
	deadline  time.Time // after which no turn waits for a server to start
}

func (g *group) tools(ctx context.Context) []turn.Tool {
	g.firstTurn.Do(func() { g.deadline = time.Now().Add(g.patience) })
	waiting, cancel := context.WithTimeout(ctx, g.patience)
	defer cancel()
	starting, cancelStart := context.WithDeadline(waiting, g.deadline)
	defer cancelStart()

	var waits sync.WaitGroup
	for _, s := range g.servers {
		waits.Go(func() {
			if s.awaitStart(starting) {
				s.awaitCurrentTools(waiting)
			} else if ctx.Err() == nil {
				s.markLate()
			}
		})
	}
	waits.Wait()

	var all []turn.Tool
	for _, s := range g.servers {
		tools, notices := s.report()
		all = append(all, tools...)
		for _, notice := range notices {
			notice.Text = fmt.Sprintf("The MCP server %q %s", s.config.Name, notice.Text)
			g.notify(notice)
		}
	}
	return all
}
