package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/loginpath"
	"github.com/acpagent/acp-agent/internal/process"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// handshakeVersion is the last version of the protocol that opens with "initialize".
	handshakeVersion = "2025-11-25"
	// goodbyeTime is how long a server has to take its leave before it is cut off.
	goodbyeTime    = 300 * time.Millisecond
	maxPages       = 1000
	lastWordsBytes = 600
)

var errForgotten = errors.New("it no longer knows this session")

// link is what carries one connection: a process or HTTP.
type link interface {
	transport() sdk.Transport
	// stop fails whatever is under way, frees everything and waits. It may be called again, and concurrently.
	stop()
	// remains says, after stop, how the server ended and what it last printed.
	remains() (ending, output string)
}

// dialer makes connections to one server.
type dialer struct {
	config       turn.MCPServer
	dir          string
	secrets      []string
	loginPath    bool
	version      string
	redactor     *strings.Replacer
	toolsChanged func()
}

// connection is one MCP session. The errors that explain and callTool return hold no secret.
type connection struct {
	link     link
	redactor *strings.Replacer
	cancel   context.CancelFunc
	session  *sdk.ClientSession
	ended    chan struct{}
	closing  sync.Once
}

// dial opens with "initialize", and tries the newer "server/discover" only if that is refused.
// The other order stalls on the servers that ignore a request which they don't know.
func (d *dialer) dial(ctx context.Context) (*connection, error) {
	conn, err := d.dialVersion(ctx, handshakeVersion)
	if conn != nil && refusesHandshake(err) {
		if modern, err := d.dialVersion(ctx, ""); err == nil {
			return modern, nil
		}
	}
	switch {
	case conn == nil:
		return nil, errors.New(d.redactor.Replace(err.Error()))
	case err != nil:
		return nil, conn.explain(err)
	}
	return conn, nil
}

func refusesHandshake(err error) bool {
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && (refusal.Code == sdk.CodeUnsupportedProtocolVersion || refusal.Code == jsonrpc.CodeMethodNotFound ||
		refusal.Code == jsonrpc.CodeInvalidRequest || refusal.Code == jsonrpc.CodeInvalidParams)
}

// dialVersion returns the stopped connection beside an error of the handshake, for it to explain.
func (d *dialer) dialVersion(ctx context.Context, version string) (*connection, error) {
	carrier, err := d.openLink(ctx)
	if err != nil {
		return nil, err
	}
	// An SSE stream lives by the context that it was opened with, so that must outlast ctx.
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &connection{link: carrier, redactor: d.redactor, cancel: cancel, ended: make(chan struct{})}
	client := sdk.NewClient(&sdk.Implementation{Name: "acp-agent", Version: cmp.Or(d.version, "unknown")}, &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { d.toolsChanged() },
	})
	keep := context.AfterFunc(ctx, c.abort)
	c.session, err = client.Connect(life, carrier.transport(), &sdk.ClientSessionOptions{ProtocolVersion: version})
	if !keep() && err != nil {
		err = fmt.Errorf("it did not answer: %w", context.Cause(ctx))
	}
	if err != nil {
		c.abort()
		return c, err
	}
	go func() {
		defer close(c.ended)
		_ = c.session.Wait() // the call that meets the failure reports it
	}()
	return c, nil
}

func (d *dialer) openLink(ctx context.Context) (link, error) {
	switch transport := strings.ToLower(d.config.Transport); {
	case transport == "stdio", transport == "" && d.config.URL == "":
		env := process.Environ(d.secrets)
		if d.loginPath {
			env = loginpath.Extend(ctx, env)
		}
		return startProcess(d.config, d.dir, env)
	case transport == "http", transport == "sse", transport == "":
		return newHTTPLink(d.config, transport == "sse")
	}
	return nil, fmt.Errorf("its transport is %q, which is not stdio, http or sse", d.config.Transport)
}

func (c *connection) abort() {
	c.cancel()
	c.link.stop()
}

func (c *connection) close() {
	c.closing.Do(func() {
		cutOff := time.AfterFunc(goodbyeTime, c.abort)
		_ = c.session.Close() // nothing is lost if the goodbye fails
		cutOff.Stop()
		c.abort()
		<-c.ended
	})
}

func (c *connection) listTools(ctx context.Context) ([]*sdk.Tool, error) {
	if offered := c.session.InitializeResult().Capabilities; offered != nil && offered.Tools == nil &&
		(offered.Resources != nil || offered.Prompts != nil) {
		return nil, nil
	}
	var tools []*sdk.Tool
	cursor := ""
	for range maxPages {
		page, err := c.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		tools = append(tools, page.Tools...)
		if cursor = page.NextCursor; cursor == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("the list goes on past %d pages", maxPages)
}

func (c *connection) callTool(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	result, err := c.session.CallTool(ctx, params)
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, sdk.ErrSessionMissing):
		c.close()
		return nil, errForgotten
	case isHangUp(err):
		c.close()
		return nil, fmt.Errorf("it stopped during the call, which may have had its effect; the next call restarts it: %w", c.explain(err))
	}
	return nil, errors.New(c.redactor.Replace(err.Error()))
}

func isHangUp(err error) bool {
	_, brokenPipe := errors.AsType[*fs.PathError](err)
	return brokenPipe || errors.Is(err, sdk.ErrConnectionClosed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// explain adds to err what a stopped server left behind. It drops the chain, which may hold secrets.
func (c *connection) explain(err error) error {
	text := err.Error()
	ending, output := c.link.remains()
	if ending != "" && isHangUp(err) {
		text = ending
	}
	if output = strings.TrimSpace(c.redactor.Replace(output)); output != "" {
		text += ". Its last output: " + strings.ToValidUTF8(clip.Tail(output, lastWordsBytes), "\uFFFD")
	}
	return errors.New(c.redactor.Replace(text))
}
