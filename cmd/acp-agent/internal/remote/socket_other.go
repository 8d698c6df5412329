//go:build !unix

package remote

import (
	"errors"
	"net"
)

func listenUnix(string) (net.Listener, error) {
	return nil, errors.New("a Unix socket can't be made owner-only on this system: listen on ws://127.0.0.1:PORT/acp")
}
