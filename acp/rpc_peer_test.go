package acp

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

type rpcHandlerFunc func(context.Context, *Request)

func (f rpcHandlerFunc) Handle(ctx context.Context, r *Request) { f(ctx, r) }

// rpcPeer is the client's end of a link. Its handler echoes params, except that
// it panics on "panic" and leaves "hold" unanswered, for the test to take from held.
type rpcPeer struct {
	t      *testing.T
	link   *link
	in     *io.PipeWriter
	outEnd *io.PipeReader
	out    *bufio.Reader
	held   chan *Request
	cancel context.CancelCauseFunc
	done   <-chan struct{}
	err    error
	drain  func()
}

func newRPCPeer(t *testing.T, limit int) *rpcPeer {
	inR, inW := io.Pipe()
	outR, outW := io.Pipe()
	p := &rpcPeer{
		t: t, link: newLink(inR, outW, limit), in: inW, outEnd: outR, out: bufio.NewReader(outR),
		held: make(chan *Request, 2*rpcMaxInFlight), drain: func() {},
	}
	var ctx context.Context
	ctx, p.cancel = context.WithCancelCause(t.Context())
	p.done = rpcGo(func() { p.err = p.link.serve(ctx, p, func() { p.drain() }) })
	<-p.link.started
	t.Cleanup(func() {
		_ = outR.Close()
		<-p.done
	})
	return p
}

func (p *rpcPeer) Handle(_ context.Context, r *Request) {
	switch r.Method {
	case "hold":
		p.held <- r
	case "panic":
		panic("out of\ncheese")
	default:
		r.Reply(r.Params)
	}
}

func (p *rpcPeer) send(line string) {
	p.t.Helper()
	_, err := io.WriteString(p.in, line+"\n")
	require.NoError(p.t, err)
}

func (p *rpcPeer) line() string {
	p.t.Helper()
	line, err := p.out.ReadString('\n')
	require.NoError(p.t, err)
	return line[:len(line)-1]
}

// refusal reads an error response.
func (p *rpcPeer) refusal() (id string, _ *Error) {
	p.t.Helper()
	var e rpcEnvelope
	require.NoError(p.t, json.Unmarshal([]byte(p.line()), &e))
	require.NotNil(p.t, e.Error)
	require.Nil(p.t, e.Result)
	return string(e.ID), rpcPeerError(e.Error)
}

// probe shows that the link is up, has handled all that was sent, and has said nothing unread.
func (p *rpcPeer) probe() {
	p.t.Helper()
	p.send(`{"jsonrpc":"2.0","id":"probe","method":"echo"}`)
	require.Equal(p.t, `{"jsonrpc":"2.0","id":"probe","result":{}}`, p.line())
}

func (p *rpcPeer) hold(id string) *Request {
	p.send(`{"jsonrpc":"2.0","id":` + id + `,"method":"hold"}`)
	return <-p.held
}

type rpcOutcome struct {
	result json.RawMessage
	err    error
}

// ask starts a call and reads it, and returns a function that waits for its outcome.
func (p *rpcPeer) ask(ctx context.Context) func() rpcOutcome {
	outcome := make(chan rpcOutcome, 1)
	go func() {
		result, err := p.link.call(ctx, "ask", json.RawMessage(`{"q":"<"}`))
		outcome <- rpcOutcome{result, err}
	}()
	require.Regexp(p.t, `^\{"jsonrpc":"2.0","id":\d+,"method":"ask","params":\{"q":"<"\}\}$`, p.line())
	return func() rpcOutcome { return <-outcome }
}

func (p *rpcPeer) wait() error {
	<-p.done
	return p.err
}
