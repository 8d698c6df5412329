// Package proxytest lets a test break the connections to a server that it has started.
package proxytest

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy relays TCP on loopback, and breaks when told to.
type Proxy struct {
	// URL is the target's, with the proxy's address.
	URL string
	// LoseAnswer makes the next answer end its connection instead of arriving.
	LoseAnswer atomic.Bool
	// Mute swallows every answer.
	Mute atomic.Bool

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

// New starts a proxy that lasts as long as the test.
func New(t *testing.T, targetURL string) *Proxy {
	address, err := url.Parse(targetURL)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	target := address.Host
	address.Host = listener.Addr().String()
	p := &Proxy{URL: address.String()}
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
		p.SetDown(true)
		group.Wait()
	})
	return p
}

func (p *Proxy) relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	p.mu.Lock()
	down := p.down
	p.conns = append(p.conns, client)
	p.mu.Unlock()
	if down {
		return
	}
	var requests sync.WaitGroup
	requests.Go(func() {
		_, _ = io.Copy(server, client)
		server.Close()
	})
	_, _ = io.Copy(answers{p, client}, server)
	client.Close()
	requests.Wait()
}

type answers struct {
	proxy  *Proxy
	client net.Conn
}

func (a answers) Write(data []byte) (int, error) {
	if a.proxy.LoseAnswer.Swap(false) {
		return 0, io.ErrClosedPipe
	}
	if a.proxy.Mute.Load() {
		return len(data), nil
	}
	return a.client.Write(data)
}

// SetDown ends every connection, and says whether to refuse new ones.
func (p *Proxy) SetDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.down = down
	p.conns = nil
}
