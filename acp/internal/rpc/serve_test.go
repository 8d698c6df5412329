package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const initializeLine = `{"jsonrpc":"2.0","id":1,"method":"initialize"}` + "\n"

func TestServeWaitsAtTheEndOnlyForWhatIsOutstanding(t *testing.T) {
	for name, c := range map[string]struct {
		leave func(*peer)
		takes time.Duration
	}{
		"nothing":               {func(p *peer) { p.probe() }, 0},
		"an abandoned request":  {func(p *peer) { p.hold("1").Abandon() }, 0},
		"an unanswered request": {func(p *peer) { p.hold("1") }, 2 * time.Second},
		"unread output":         {func(p *peer) { p.conn.Notify("m", nil) }, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPeer(t, 0)
				c.leave(p)
				start := time.Now()
				require.NoError(t, p.in.Close())
				require.NoError(t, p.wait())
				assert.Equal(t, c.takes, time.Since(start))
			})
		})
	}
}

func TestServeDrainsOnceAfterCancellingAndStillWrites(t *testing.T) {
	p := newPeer(t, 0)
	request, stopped := p.hold("1"), errors.New("stopped")
	var causes []error
	p.drain = func() {
		causes = append(causes, context.Cause(p.conn.ctx))
		p.conn.Notify("last", nil)
		request.Reply(nil)
	}
	p.cancel(stopped)
	rest, err := io.ReadAll(p.out)
	require.NoError(t, err)
	require.NoError(t, p.wait())
	assert.Equal(t, []error{stopped}, causes)
	assert.Equal(t, `{"jsonrpc":"2.0","method":"last"}`+"\n"+`{"jsonrpc":"2.0","id":1,"result":{}}`+"\n", string(rest))
	_, err = p.in.Write([]byte("\n"))
	require.ErrorIs(t, err, io.ErrClosedPipe)
}

func TestServeReturnsAFailedWriteAndCancelsWithIt(t *testing.T) {
	p, full := newPeer(t, 0), errors.New("disk full")
	p.outEnd.CloseWithError(full)
	p.conn.Notify("m", nil)
	require.ErrorIs(t, p.wait(), full)
	require.ErrorIs(t, context.Cause(p.conn.ctx), full)
}

func TestServeReturnsAFailedReadAndDropsItsPartialLine(t *testing.T) {
	broken := errors.New("broken")
	r := io.MultiReader(strings.NewReader(strings.TrimSpace(initializeLine)), iotest.ErrReader(broken))
	require.ErrorIs(t, serve(t.Context(), func(*Request) { t.Error("handled") }, r, io.Discard), broken)
}

func TestServeTakesABrokenPipeAsThePeerLeaving(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, r.Close())
	l := New(t.Context(), strings.NewReader(initializeLine), w, Options{})
	require.NoError(t, l.Serve(echo, nil))
	require.Error(t, l.out.failure())
}

func TestServeEndsWhenOutputOverflows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPeer(t, 0)
		p.conn.Notify("m", make(json.RawMessage, overflowBytes))
		synctest.Wait()
		require.NoError(t, p.conn.ctx.Err(), "one large message is not an overflow")
		p.conn.Notify("m", nil)
		require.ErrorIs(t, p.wait(), errOverflow)
	})
}

// stuckTransport is like a descriptor whose Read, Write and Close all block.
type stuckTransport chan struct{}

func (s stuckTransport) Read([]byte) (int, error)  { return 0, s.Close() }
func (s stuckTransport) Write([]byte) (int, error) { return 0, s.Close() }
func (s stuckTransport) Close() error {
	<-s
	return os.ErrClosed
}

func TestServeReturnsThoughItsTransportCannotBeInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(stuckTransport)
		defer close(stuck)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		l := New(ctx, stuck, stuck, Options{})
		l.Notify("m", nil)
		start := time.Now()
		require.NoError(t, l.Serve(echo, nil))
		assert.Equal(t, time.Second+flushGrace+closeGrace, time.Since(start))
	})
}

func BenchmarkServeOpenAndClose(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, serve(b.Context(), echo, strings.NewReader(""), io.Discard))
	}
}
