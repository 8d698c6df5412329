package acp

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"reflect"
	"runtime"
	"syscall"
	"time"

	"github.com/sourcegraph/jsonrpc2"
)

const (
	defaultMessageBytes = 64 << 20

	// The waits at the end of a connection, in order.
	answerGrace = 2 * time.Second
	flushGrace  = time.Second
	closeGrace  = 250 * time.Millisecond
)

var errInputEnded = errors.New("the client disconnected")

// A readError ends a connection whose input failed rather than ended.
type readError struct{ err error }

func (e *readError) Error() string { return "reading from the client: " + e.err.Error() }
func (e *readError) Unwrap() error { return e.err }

// A link is one JSON-RPC connection. Its methods are safe for concurrent use.
type link struct {
	r     io.Reader
	w     io.Writer
	limit int

	out      outbox
	inFlight requestTable
	calls    callTable

	started chan struct{} // closed by serve once it has set the fields below
	conn    *jsonrpc2.Conn
	ctx     context.Context // the handler's
	end     context.CancelCauseFunc
}

// newLink starts nothing. A maxMessageBytes of 0 means 64 MiB.
func newLink(r io.Reader, w io.Writer, maxMessageBytes int) *link {
	if maxMessageBytes <= 0 {
		maxMessageBytes = defaultMessageBytes
	}
	return &link{
		r: r, w: w, limit: maxMessageBytes,
		out:      outbox{wake: make(chan struct{}, 1), failed: make(chan struct{})},
		inFlight: requestTable{requests: map[uint64]*Request{}},
		calls:    callTable{awaited: map[uint64]bool{}},
		started:  make(chan struct{}),
	}
}

// serve is [Serve], and may be called once. At the end it calls drain, if that
// isn't nil: after the last Handle has returned and the handler's context is
// cancelled, and while output is still being written.
func (l *link) serve(ctx context.Context, handler Handler, drain func()) error {
	stream := &objectStream{
		link: l, handler: handler, stopped: make(chan struct{}),
		lines: lineReader{in: bufio.NewReaderSize(l.r, readBufferBytes), limit: l.limit},
	}
	l.ctx, l.end = context.WithCancelCause(ctx)
	defer l.end(nil)
	l.conn = jsonrpc2.NewConn(context.Background(), stream, stream,
		jsonrpc2.OnRecv(stream.onRecv), jsonrpc2.OnSend(stream.onSend), jsonrpc2.SetLogger(stream))
	close(l.started)
	written := goDone(func() { l.out.writeTo(l.w) })

	select {
	case <-l.ctx.Done():
	case <-l.out.failed:
		l.end(l.out.failure())
	}
	stream.awaitHandler()
	if drain != nil {
		drain()
	}
	awaitAll(answerGrace, l.inFlight.empty())
	l.out.close()
	awaitAll(flushGrace, written)
	err := l.failure() // before closing provokes errors of our own making
	_ = l.conn.Close() // its error is that of objectStream.Close
	l.closeTransport(stream.stopped, written)
	return err
}

func (l *link) failure() error {
	if err, ok := errors.AsType[*readError](context.Cause(l.ctx)); ok && !peerLeft(err) {
		return err
	}
	if err := l.out.failure(); !peerLeft(err) {
		return err
	}
	return nil
}

// closeTransport closes r and w, and waits for the goroutines that this frees.
// Close itself can block behind a read or write, so that wait is bounded too.
func (l *link) closeTransport(read, written <-chan struct{}) {
	var waits []<-chan struct{}
	r, closeR := l.r.(io.Closer)
	w, closeW := l.w.(io.Closer)
	if closeR {
		if interruptible(r) {
			waits = append(waits, read)
		}
		waits = append(waits, goDone(func() { _ = r.Close() }))
	}
	if closeW {
		if interruptible(w) {
			waits = append(waits, written)
		}
		if same := reflect.ValueOf(w).Comparable() && r == w; !same {
			waits = append(waits, goDone(func() { _ = w.Close() }))
		}
	}
	awaitAll(closeGrace, waits...)
}

// interruptible is false for a file in blocking mode, such as most standard inputs.
func interruptible(c io.Closer) bool {
	file, ok := c.(*os.File)
	return !ok || !errors.Is(file.SetDeadline(time.Time{}), os.ErrNoDeadline)
}

// peerLeft reports whether err means only that the other end has gone.
func peerLeft(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	switch {
	case !ok:
		return errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) ||
			errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrClosed)
	case runtime.GOOS == "windows":
		const brokenPipe, noData, connAborted, connReset = 109, 232, 10053, 10054
		return errno == brokenPipe || errno == noData || errno == connAborted || errno == connReset
	default:
		return errno == syscall.EPIPE || errno == syscall.ECONNRESET
	}
}

// goDone runs f in a goroutine, and returns a channel that is closed after it.
func goDone(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

// awaitAll waits for all of the channels, but no longer than limit.
func awaitAll(limit time.Duration, channels ...<-chan struct{}) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for _, done := range channels {
		select {
		case <-done:
		case <-timer.C:
			return
		}
	}
}
