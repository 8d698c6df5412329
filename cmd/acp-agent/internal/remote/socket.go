package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/google/uuid"
)

const acceptRetry = 100 * time.Millisecond

func (l *Listener) serveUnix(ctx context.Context, backend Backend) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = l.socket.Close() })()
	for {
		conn, err := l.socket.Accept()
		switch {
		case err == nil:
			connections.Go(func() { l.serveSocket(ctx, backend, conn) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			// Running out of descriptors is no reason to end the connections that have them.
			l.log.Warn("accept failed", "error", err)
			time.Sleep(acceptRetry)
		}
	}
}

func (l *Listener) serveSocket(ctx context.Context, backend Backend, conn net.Conn) {
	defer conn.Close()
	if err := l.admit(); err != nil {
		l.log.Warn("connection refused", "reason", err)
		// A new socket has room for one line, so this doesn't block.
		_, _ = fmt.Fprintf(conn, `{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":%q}}`+"\n", err)
		return
	}
	defer l.release()
	_ = l.run(ctx, l.log.With("connection", uuid.NewString()), backend, conn, conn) // run has logged it
}
