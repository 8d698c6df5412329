package acp

import (
	"bytes"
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

type closableHandler struct {
	methods []string
	closed  bool
}

func (h *closableHandler) Handle(_ context.Context, r *Request) {
	h.methods = append(h.methods, r.Method)
	r.Reply(nil)
}

func (h *closableHandler) Close() error {
	h.closed = true
	return nil
}

func TestServeUsesTheCallersHandlerAndNeverClosesIt(t *testing.T) {
	var handler closableHandler
	require.NoError(t, Serve(t.Context(), &handler, strings.NewReader(initializeLine), io.Discard))
	assert.Equal(t, closableHandler{methods: []string{"initialize"}}, handler)
}

func TestServeAnswersRequestsInFlightAtEndOfInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := handlerFunc(func(ctx context.Context, r *Request) {
			go func() {
				<-ctx.Done()
				time.Sleep(time.Second)
				r.Reply(nil)
			}()
		})
		var output bytes.Buffer
		start := time.Now()
		require.NoError(t, Serve(t.Context(), slow, strings.NewReader(strings.Repeat(initializeLine, 100)), &output))
		assert.Equal(t, 100, strings.Count(output.String(), `"result"`))
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestServeWaitsAtTheEndOnlyForWhatIsOutstanding(t *testing.T) {
	for name, c := range map[string]struct {
		leave func(*peer)
		takes time.Duration
	}{
		"nothing":               {func(p *peer) { p.probe() }, 0},
		"an abandoned request":  {func(p *peer) { p.hold("1").abandon() }, 0},
		"an unanswered request": {func(p *peer) { p.hold("1") }, 2 * time.Second},
		"unread output":         {func(p *peer) { p.link.notify("m", nil) }, time.Second},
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
		causes = append(causes, context.Cause(p.link.ctx))
		p.link.notify("last", nil)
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
	p.link.notify("m", nil)
	require.ErrorIs(t, p.wait(), full)
	require.ErrorIs(t, context.Cause(p.link.ctx), full)
}

func TestServeReturnsAFailedReadAndDropsItsPartialLine(t *testing.T) {
	var handler closableHandler
	broken := errors.New("broken")
	r := io.MultiReader(strings.NewReader(strings.TrimSpace(initializeLine)), iotest.ErrReader(broken))
	require.ErrorIs(t, Serve(t.Context(), &handler, r, io.Discard), broken)
	assert.Empty(t, handler.methods)
}

func TestServeTakesABrokenPipeAsThePeerLeaving(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, r.Close())
	l := newLink(strings.NewReader(initializeLine), w, 0)
	require.NoError(t, l.serve(t.Context(), &peer{}, nil))
	require.Error(t, l.out.failure())
}

func TestServeEndsWhenOutputOverflows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPeer(t, 0)
		p.link.notify("m", make(json.RawMessage, overflowBytes))
		synctest.Wait()
		require.NoError(t, p.link.ctx.Err(), "one large message is not an overflow")
		p.link.notify("m", nil)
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
		l := newLink(stuck, stuck, 0)
		l.notify("m", nil)
		start := time.Now()
		require.NoError(t, l.serve(ctx, &peer{}, nil))
		assert.Equal(t, time.Second+flushGrace+closeGrace, time.Since(start))
	})
}

func BenchmarkServeOpenAndClose(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, Serve(b.Context(), &peer{}, strings.NewReader(""), io.Discard))
	}
}
