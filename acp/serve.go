package acp

import (
	"context"
	"io"
)

// A Handler answers the requests and notifications of one connection.
type Handler interface {
	// Handle is called on the connection's read loop, in arrival order, and
	// must not block: slow work goes to a goroutine, which replies when it is
	// done. ctx is cancelled, with a cause, when input ends, a write fails or
	// the context given to [Serve] ends. A panic is answered with error -32603.
	Handle(ctx context.Context, request *Request)
}

// Serve reads newline-delimited JSON-RPC 2.0 from r, passes it to handler and
// writes the replies to w. A line that is malformed or over 64 MiB gets an
// error, and the connection stays up.
//
// When input or ctx ends, or a write fails, Serve waits at most two seconds for
// unanswered requests and one more for the peer to read its output. It then
// closes r and w if they are [io.Closer]s. It never closes handler. A Read or
// Write that closing doesn't interrupt is left to finish by itself.
//
// The error is nil if input ended, ctx ended or the peer went away.
func Serve(ctx context.Context, handler Handler, r io.Reader, w io.Writer) error {
	return newLink(r, w, 0).serve(ctx, handler, nil)
}
