//go:build integration && unix

package integration_test

import (
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// proxy relays TCP on loopback, and breaks when told to.
type proxy struct {
	url string

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func newProxy(t *testing.T, targetURL string) *proxy {
	address, err := url.Parse(targetURL)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	target := address.Host
	address.Host = listener.Addr().String()
	p := &proxy{url: address.String()}

	var group sync.WaitGroup
	group.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			group.Go(func() { p.relay(client, target) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.reset(true)
		group.Wait()
	})
	return p
}

func (p *proxy) relay(client net.Conn, target string) {
	defer client.Close()
	if !p.admit(client) {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	var requests sync.WaitGroup
	requests.Go(func() { pipe(server, client) })
	pipe(client, server)
	requests.Wait()
}

func (p *proxy) admit(client net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = append(p.conns, client)
	return !p.down
}

// reset ends every connection, and says whether to refuse new ones.
func (p *proxy) reset(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.down, p.conns = down, nil
}
