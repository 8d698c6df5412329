package rpc

import (
	"errors"
	"io"
	"net"
	"os"
	"reflect"
	"runtime"
	"syscall"
	"time"
)

// closeTransport closes r and w, and waits for the goroutines that this frees.
// Close itself can block behind a read or write, so that wait is bounded too.
func (c *Conn) closeTransport(read, written <-chan struct{}) {
	var waits []<-chan struct{}
	r, closeR := c.r.(io.Closer)
	w, closeW := c.w.(io.Closer)
	if closeR {
		if interruptible(r) {
			waits = append(waits, read)
		}
		waits = append(waits, GoDone(func() { _ = r.Close() }))
	}
	if closeW {
		if interruptible(w) {
			waits = append(waits, written)
		}
		same := reflect.ValueOf(w).Comparable() && r == w
		if !same {
			waits = append(waits, GoDone(func() { _ = w.Close() }))
		}
	}
	AwaitAll(closeGrace, waits...)
}

// interruptible is false for a file in blocking mode, such as most standard inputs.
func interruptible(closer io.Closer) bool {
	file, ok := closer.(*os.File)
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

// GoDone runs f in a goroutine, and returns a channel that is closed after it.
func GoDone(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

// AwaitAll waits for all of the channels, but no longer than limit.
func AwaitAll(limit time.Duration, channels ...<-chan struct{}) {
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
