package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"sync"

	"github.com/spf13/cobra"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/detach"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/remote"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/postgres"
	"github.com/acpagent/acp-agent/history/sqlite"
	"github.com/acpagent/acp-agent/internal/stack"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/coding"
)

// store is a database of sessions. It opens nothing before it is used.
type store interface {
	history.RangeStore
	io.Closer
}

func newStore(s *config.Settings) (store, error) {
	if s.Store != "" {
		database, err := postgres.New(s.Store)
		if err != nil {
			return nil, usageErrorf("store: %w", err)
		}
		return database, nil
	}
	if s.DataDir == "" {
		return nil, usageErrorf("there is no place for stored sessions: set data_dir or HOME")
	}
	return sqlite.New(s.DataDir), nil
}

// server is an ACP server that follows the settings as they change.
type server struct {
	acp.Server
	load     func() (*config.Settings, error)
	started  *config.Settings
	store    store // nil without retention
	storeErr error
	level    slog.LevelVar
	// usual is the level if the settings name none. Editors show what a server logs, so it is silent while all is well.
	usual slog.Leveler
	// quiet keeps routine log lines out of a turn that is shown on stderr.
	quiet bool
	// extensions are added to every agent.
	extensions []turn.Extension
	// sharesBudget holds all the sessions of an agent together to the caps of one.
	sharesBudget bool
	// stopPruning is nil until pruning has started.
	stopPruning func()

	// mu guards the latest settings that were good, and the agent that was made from them.
	mu       sync.Mutex
	settings *config.Settings
	agent    *turn.Agent
}

// newServer never fails: whatever is wrong with the settings becomes the error of each new session.
func newServer(started *config.Settings, load func() (*config.Settings, error), log io.Writer) *server {
	s := &server{load: load, started: started, usual: slog.LevelWarn}
	s.level.Set(cmp.Or(started.LogLevel, s.usual).Level())
	s.Name = programName
	s.Version = version
	s.MCP = true
	s.Configure = s.configure
	s.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: s}))
	if started.RetainHistory {
		s.store, s.storeErr = newStore(started)
		if s.storeErr == nil {
			s.Store = expiringStore{s.store, expiryOf(started), !started.RetainSet, detach.In(started.DataDir)}
			s.Attach = detach.In(started.DataDir).Attach
			s.RetainHistory = true
		}
		s.Recording = storedRecording(started)
	}
	return s
}

// storedRecording says where stored sessions keep their copies of files.
func storedRecording(settings *config.Settings) turn.Recording {
	return coding.Options{DataDir: settings.DataDir, RetainHistory: true}.Recording()
}

// Level implements [slog.Leveler].
func (s *server) Level() slog.Level {
	if level := s.level.Level(); level != slog.LevelInfo || !s.quiet {
		return level
	}
	return slog.LevelWarn
}

// configure rereads the settings. While they are unchanged, sessions share one agent and its connections.
func (s *server) configure() (*turn.Agent, error) {
	settings, err := s.load()
	switch {
	case err != nil:
		return nil, err
	case historyOf(settings) != historyOf(s.started):
		// To go on would lose a conversation that the user means to keep, or keep one against their wish.
		return nil, errors.New("retain_history, store or data_dir has changed since the agent started: restart it")
	case s.storeErr != nil:
		return nil, s.storeErr
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !reflect.DeepEqual(settings, s.settings) {
		agent, err := newAgent(settings, s.Logger)
		if err != nil {
			return nil, exitError{err, exitUsage}
		}
		agent.Extensions = append(agent.Extensions, s.extensions...)
		if s.sharesBudget {
			agent.Guard = &sharedBudget{caps: agent.Budget}
		}
		s.level.Set(cmp.Or(settings.LogLevel, s.usual).Level())
		s.settings = settings
		s.agent = agent
	}
	return s.agent, nil
}

// historyOf names the place where sessions are kept, and is empty if they are dropped.
func historyOf(s *config.Settings) string {
	switch {
	case !s.RetainHistory:
		return ""
	case s.Store != "":
		return s.Store
	}
	return s.DataDir
}

func (s *server) close() {
	if s.stopPruning != nil {
		s.stopPruning()
	}
	if s.store == nil {
		return
	}
	if err := s.store.Close(); err != nil {
		s.Logger.Warn("closing the store", "error", err)
	}
}

// warmStore does what the first session and its first event would wait for, while the editor is still being greeted.
// It creates no database, and connects to no server. Whatever fails here fails again for the session, which reports it.
func (s *server) warmStore(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var warming sync.WaitGroup
	if s.store != nil && s.started.Store == "" {
		warming.Go(func() {
			stack.Grow()
			_, _ = s.store.Stat(ctx, "")
			_, _ = json.Marshal(history.Event{}) // which works out an encoder for each type in an event
		})
	}
	return func() {
		cancel()
		warming.Wait()
	}
}

// stdio serves one editor.
func (a *app) stdio(ctx context.Context) error {
	settings, err := a.load()
	if console.IsTerminal(a.stdin) {
		if a.args.Err != nil {
			return usageErrorf("%w\nSee `acp-agent --help`.", err)
		}
		a.notef("waiting for an editor on stdin. In a terminal, try `acp-agent chat` or `acp-agent --help`.")
	} else if err != nil {
		a.notef("%v", err)
	}
	s := newServer(settings, a.load, a.log())
	defer s.close()
	defer s.warmStore(ctx)()
	s.Detach = a.handOver
	s.SetupArgs = []string{"setup"}
	if settings.File != "" {
		s.SetupEnv = map[string]string{"ACP_AGENT_CONFIG": settings.File}
	}
	return s.Serve(ctx, a.stdin, a.stdout)
}

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve --listen ADDRESS [flags]",
		Short: "serve many editors on a socket or a WebSocket",
		Long: `Serves many editors at once, which reach it with "acp-agent connect ADDRESS".
Whoever can connect can run commands as this user. A Unix socket is open to its
owner alone, and a WebSocket needs the token. SIGTERM ends every connection.

  acp-agent serve --listen unix:~/acp.sock
  ACP_AGENT_TOKEN=$(openssl rand -hex 32) acp-agent serve --listen ws://127.0.0.1:7777/acp`,
		Args: noWords,
		RunE: a.service(a.serve),
	}
	a.addSettings(cmd, append(config.FlagsOf(config.GroupServing), agentSettings()...)...)
	return cmd
}

// serve serves many editors. Its operator reads stderr, so a bad setting ends it at once.
func (a *app) serve(ctx context.Context) error {
	settings, err := a.load()
	if err != nil {
		return err
	}
	if settings.Listen == "" {
		return usageErrorf("serve needs an address, such as `--listen unix:~/acp.sock`")
	}
	s := newServer(settings, a.load, a.log())
	defer s.close()
	s.usual = slog.LevelInfo
	s.Detach = a.handOver
	if _, err := s.configure(); err != nil {
		return err
	}
	listener, err := remote.Listen(remote.Options{
		Address: settings.Listen, Token: settings.Token, TLSCert: settings.TLSCert, TLSKey: settings.TLSKey,
		AllowedOrigins: settings.AllowedOrigins, AllowPlaintext: settings.AllowPlaintext, MaxConnections: settings.MaxConnections,
		Logger: s.Logger, Gauges: s.gauges,
	})
	if err != nil {
		return err
	}
	a.notef("listening on %s", listener.Address())
	return listener.Serve(ctx, s)
}

func (s *server) gauges() []remote.Gauge {
	stats := s.Stats()
	return []remote.Gauge{
		{Name: "acp_agent_sessions", Help: "Open sessions.", Value: float64(stats.Sessions)},
		{Name: "acp_agent_prompts", Help: "Prompts that are running or waiting.", Value: float64(stats.Prompts)},
	}
}

func (a *app) connectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connect ADDRESS [flags]",
		Short: "bridge stdio to such a server",
		Long: `Bridges stdio to "acp-agent serve", so that any editor can use it. ADDRESS is
unix:PATH, ws://HOST:PORT/acp or wss://HOST:PORT/acp.

The exit code is 1 if the server can't be reached, refuses the token or goes away.`,
		Args: oneWord("address, such as unix:~/acp.sock or wss://HOST:PORT/acp"),
		RunE: a.service(a.connect),
	}
	a.addSettings(cmd, "token", "tls-ca", "allow-plaintext")
	return cmd
}

// connect bridges an editor to a server.
func (a *app) connect(ctx context.Context) error {
	settings, err := a.load()
	if err != nil {
		return err
	}
	address, err := settings.Socket(a.args.Words[0])
	if err != nil {
		return fmt.Errorf("the address %w", err)
	}
	options := remote.ConnectOptions{Address: address, Token: settings.Token, TLSCA: settings.TLSCA, AllowPlaintext: settings.AllowPlaintext}
	return remote.Connect(ctx, options, a.stdin, a.stdout)
}
