package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// connectTimeout leaves a package runner the time to download the server.
	connectTimeout    = 2 * time.Minute
	listTimeout       = 30 * time.Second
	restartsPerMinute = 3
	noticeBytes       = 1000
)

var errSessionClosed = errors.New("the session has closed")

// server is one configured server through all its restarts.
// The goroutine in run owns the connection; others ask it for what they need.
type server struct {
	dialer
	started   chan struct{} // closed after the first attempt to connect
	stopped   chan struct{}
	calls     chan request
	refreshes chan chan<- struct{}
	stale     atomic.Bool // the server has said that its tools changed

	conn     *connection
	restarts []time.Time
	inFlight sync.WaitGroup
	skipped  string // the tools that the user was last told are left out

	mu      sync.Mutex
	tools   []turn.Tool
	notices []turn.Notice // what follows the server's name
	late    bool
}

// request is a tool call on its way to the owner, who answers exactly once.
type request struct {
	ctx    context.Context
	params *sdk.CallToolParams
	answer chan<- answer
}

type answer struct {
	result *sdk.CallToolResult
	err    error
}

func newServer(config turn.MCPServer, dir string, options Extension) *server {
	s := &server{
		started: make(chan struct{}), stopped: make(chan struct{}),
		calls: make(chan request), refreshes: make(chan chan<- struct{}),
	}
	s.dialer = dialer{
		config: config, dir: dir, secrets: options.Secrets, loginPath: options.LoginPath, version: options.Version,
		redactor: newRedactor(config, options.Secrets), toolsChanged: func() { s.stale.Store(true) },
	}
	return s
}

func (s *server) run(ctx context.Context) {
	defer close(s.stopped)
	defer s.inFlight.Wait()
	defer s.disconnect()
	s.start(ctx)
	for {
		var ended <-chan struct{}
		if s.conn != nil {
			ended = s.conn.ended
		}
		select {
		case <-ctx.Done():
			return
		case <-ended:
			s.disconnect()
		case call := <-s.calls:
			s.dispatch(ctx, call)
		case done := <-s.refreshes:
			s.refresh(ctx)
			close(done)
		}
	}
}

func (s *server) start(ctx context.Context) {
	err := s.connect(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.notices = append(s.notices, warning("could not be reached, so its tools are missing: %v", err))
	} else if s.late {
		s.notices = append(s.notices, turn.Notice{Text: "has connected."})
	}
	close(s.started)
}

func (s *server) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	if err := s.list(ctx, conn); err != nil {
		conn.close()
		return conn.explain(fmt.Errorf("listing its tools: %w", err))
	}
	s.conn = conn
	return nil
}

func (s *server) disconnect() {
	if s.conn != nil {
		s.conn.close()
		s.conn = nil
	}
}

func (s *server) list(ctx context.Context, conn *connection) error {
	s.stale.Store(false)
	listed, err := conn.listTools(ctx)
	if err != nil {
		return err
	}
	tools, problems := s.adopt(listed)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tools = tools
	skipped := strings.Join(problems, "; ")
	if skipped != "" && skipped != s.skipped {
		s.notices = append(s.notices, warning("has tools that are left out: %s.", s.redactor.Replace(skipped)))
	}
	s.skipped = skipped
	return nil
}

func (s *server) refresh(ctx context.Context) {
	if s.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if err := s.list(ctx, s.conn); err != nil {
		notice := warning("changed its tools but could not list them, so the old list stays: %s", s.redactor.Replace(err.Error()))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.notices = append(s.notices, notice)
	}
}

// dispatch gives the call a goroutine, since a write to a server that has stopped reading ignores cancellation.
func (s *server) dispatch(ctx context.Context, call request) {
	if err := s.revive(ctx); err != nil {
		call.answer <- answer{err: err}
		return
	}
	conn := s.conn
	s.inFlight.Go(func() {
		callCtx, cancel := context.WithCancel(call.ctx)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		result, err := conn.callTool(callCtx, call.params)
		call.answer <- answer{result, err}
	})
}

// revive connects again if the connection has ended.
func (s *server) revive(ctx context.Context) error {
	if s.conn != nil && !isClosed(s.conn.ended) {
		return nil
	}
	s.disconnect()
	s.restarts = slices.DeleteFunc(s.restarts, func(at time.Time) bool { return time.Since(at) > time.Minute })
	if len(s.restarts) >= restartsPerMinute {
		return fmt.Errorf("it was restarted %d times in the last minute and keeps stopping; do without it for now", restartsPerMinute)
	}
	s.restarts = append(s.restarts, time.Now())
	if err := s.connect(ctx); err != nil {
		return fmt.Errorf("it had stopped, and could not be restarted: %w", err)
	}
	return nil
}

// call runs a tool. It repeats the call only if the server had forgotten the session, and so can't have run it.
func (s *server) call(ctx context.Context, name string, input json.RawMessage) (*sdk.CallToolResult, error) {
	got := s.send(ctx, name, input)
	if errors.Is(got.err, errForgotten) {
		got = s.send(ctx, name, input)
	}
	return got.result, got.err
}

func (s *server) send(ctx context.Context, name string, input json.RawMessage) answer {
	answers := make(chan answer, 1)
	calls := s.calls
	for {
		select {
		case calls <- request{ctx, &sdk.CallToolParams{Name: name, Arguments: input}, answers}:
			calls = nil
		case got := <-answers:
			return got
		case <-ctx.Done():
			return answer{err: context.Cause(ctx)}
		case <-s.stopped:
			return answer{err: errSessionClosed}
		}
	}
}

// awaitStart reports whether the first attempt to connect is over by the time ctx ends.
func (s *server) awaitStart(ctx context.Context) bool {
	select {
	case <-s.started:
	case <-ctx.Done():
	}
	return isClosed(s.started)
}

// awaitCurrentTools has the tools listed again if they changed, and waits for that while ctx lasts.
func (s *server) awaitCurrentTools(ctx context.Context) {
	if !s.stale.Load() {
		return
	}
	done := make(chan struct{})
	refreshes := s.refreshes
	for {
		select {
		case refreshes <- done:
			refreshes = nil
		case <-done:
			return
		case <-ctx.Done():
			return
		case <-s.stopped:
			return
		}
	}
}

func (s *server) markLate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.late && !isClosed(s.started) {
		s.late = true
		s.notices = append(s.notices, warning("is still connecting. Its tools will join a later turn."))
	}
}

// report returns the tools, and the notices that have not been returned before.
func (s *server) report() ([]turn.Tool, []turn.Notice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	notices := s.notices
	s.notices = nil
	return s.tools, notices
}

func warning(format string, args ...any) turn.Notice {
	return turn.Notice{Text: clip.Line(fmt.Sprintf(format, args...), noticeBytes), Warning: true}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
