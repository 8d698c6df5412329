package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/acpagent/acp-agent/internal/clip"
)

const (
	// goodbyeTime is how long a server has to end a session before it is cut off.
	goodbyeTime     = 300 * time.Millisecond
	lastOutputBytes = 600
)

var errForgotten = errors.New("it no longer knows this session")

// connection is one MCP session. The errors that explain and do return hold no secret.
type connection struct {
	link    link
	secrets secrets
	cancel  context.CancelFunc
	session *sdk.ClientSession
	ended   chan struct{}
	closing sync.Once
}

// work is one request or more, to be made in a session.
type work func(ctx context.Context, session *sdk.ClientSession) error

func (c *connection) abort() {
	c.cancel()
	c.link.Close()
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

func (c *connection) do(ctx context.Context, w work) error {
	err := w(ctx, c.session)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, sdk.ErrSessionMissing):
		c.close()
		return errForgotten
	case c.refusal() != nil:
		c.close()
		return c.refusal()
	case isHangUp(err):
		c.close()
		return fmt.Errorf("it stopped during the call, which may have had its effect; the next call restarts it: %w", c.explain(err))
	}
	return errors.New(c.secrets.redact(c.cause(err).Error()))
}

// cause returns the limit that a remote server has just exceeded, or else err.
func (c *connection) cause(err error) error {
	if remote, ok := c.link.(*httpLink); ok {
		if excess := remote.excess.Swap(nil); excess != nil {
			return *excess
		}
	}
	return err
}

// refusal is the error of a server that has refused the user's credentials, or nil.
func (c *connection) refusal() error {
	if remote, ok := c.link.(*httpLink); ok {
		return remote.refusal()
	}
	return nil
}

func isHangUp(err error) bool {
	_, brokenPipe := errors.AsType[*fs.PathError](err)
	return brokenPipe || errors.Is(err, sdk.ErrConnectionClosed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// explain adds to err what a stopped server left behind. It drops the chain, which may hold secrets.
func (c *connection) explain(err error) error {
	if refusal := c.refusal(); refusal != nil {
		return refusal
	}
	text := c.cause(err).Error()
	ending, output := c.link.Remains()
	if ending != "" && isHangUp(err) {
		text = ending
	}
	output = strings.TrimSpace(c.secrets.redact(output))
	if output != "" {
		text += ". Its last output: " + strings.ToValidUTF8(clip.Tail(output, lastOutputBytes), "\uFFFD")
	}
	return errors.New(c.secrets.redact(text))
}
