package rpc

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/acp/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func echo(r *Request) { r.Reply(r.Params) }

func serve(ctx context.Context, handle func(*Request), r io.Reader, w io.Writer) error {
	return New(ctx, r, w, Options{}).Serve(handle, nil)
}

// peer is the far end of a connection, whose handler echoes params,
// except that it leaves "hold" unanswered, for the test to take from held.
type peer struct {
	t      *testing.T
	conn   *Conn
	in     *io.PipeWriter
	outEnd *io.PipeReader
	out    *bufio.Reader
	held   chan *Request
	cancel context.CancelCauseFunc
	done   <-chan struct{}
	err    error
	drain  func()
}

func newPeer(t *testing.T, limit int) *peer {
	inR, inW := io.Pipe()
	outR, outW := io.Pipe()
	p := &peer{
		t: t, in: inW, outEnd: outR, out: bufio.NewReader(outR),
		held: make(chan *Request, 2*maxInFlight), drain: func() {},
	}
	var ctx context.Context
	ctx, p.cancel = context.WithCancelCause(t.Context())
	p.conn = New(ctx, inR, outW, Options{MaxMessageBytes: limit})
	p.done = GoDone(func() { p.err = p.conn.Serve(p.handle, func() { p.drain() }) })
	t.Cleanup(func() {
		_ = outR.Close()
		<-p.done
	})
	return p
}

func (p *peer) Handle(_ context.Context, r *Request) {
	switch r.Method {
	case "hold":
		p.held <- r
	case "panic":
		panic("out of\ncheese")
	default:
		r.Reply(r.Params)
	}
}

func (p *peer) handle(r *Request) {
	if r.Method == "hold" {
		p.held <- r
	} else {
		echo(r)
	}
}

func (p *peer) send(line string) {
	p.t.Helper()
	_, err := io.WriteString(p.in, line+"\n")
	require.NoError(p.t, err)
}

func (p *peer) line() string {
	p.t.Helper()
	line, err := p.out.ReadString('\n')
	require.NoError(p.t, err)
	return line[:len(line)-1]
}

// refusal reads an error response.
func (p *peer) refusal() (id string, _ *wire.Error) {
	p.t.Helper()
	var e envelope
	require.NoError(p.t, json.Unmarshal([]byte(p.line()), &e))
	require.NotNil(p.t, e.Error)
	require.Nil(p.t, e.Result)
	return string(e.ID), e.failure()
}

// probe shows that the connection is up, has handled all that was sent, and has said nothing unread.
func (p *peer) probe() {
	p.t.Helper()
	p.send(`{"jsonrpc":"2.0","id":"probe","method":"echo"}`)
	require.Equal(p.t, `{"jsonrpc":"2.0","id":"probe","result":{}}`, p.line())
}

func (p *peer) hold(id string) *Request {
	p.send(`{"jsonrpc":"2.0","id":` + id + `,"method":"hold"}`)
	return <-p.held
}

type callOutcome struct {
	result json.RawMessage
	err    error
}

// ask starts a call and reads it, and returns a function that waits for its outcome.
func (p *peer) ask(ctx context.Context) func() callOutcome {
	outcome := make(chan callOutcome, 1)
	go func() {
		result, err := p.conn.Start("ask", json.RawMessage(`{"q":"<"}`), nil).Wait(ctx)
		outcome <- callOutcome{result, err}
	}()
	require.Regexp(p.t, `^\{"jsonrpc":"2.0","id":\d+,"method":"ask","params":\{"q":"<"\}\}$`, p.line())
	return func() callOutcome { return <-outcome }
}

func (p *peer) wait() error {
	<-p.done
	return p.err
}
