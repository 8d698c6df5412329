package postgres

import (
	"context"
	"net"

	"github.com/jackc/pgx/v5/pgconn"
)

// severable returns dial, and a function that ends all that it has dialled or will.
func severable(dial pgconn.DialFunc) (pgconn.DialFunc, context.CancelFunc) {
	life, cutOff := context.WithCancel(context.Background())
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &severableConn{Conn: conn, forget: context.AfterFunc(life, func() { conn.Close() })}, nil
	}, cutOff
}

type severableConn struct {
	net.Conn
	forget func() bool
}

func (c *severableConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
