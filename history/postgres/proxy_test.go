//go:build integration

package postgres

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// proxy stands between a store and the database, and breaks when told to.
type proxy struct {
	url string
	// loseAnswer makes the next answer end its connection instead of arriving.
	loseAnswer atomic.Bool
	// mute swallows every answer.
	mute atomic.Bool

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func newProxy(t *testing.T, database string) *proxy {
	address, err := url.Parse(database)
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
		p.setDown(true)
		group.Wait()
	})
	return p
}

func (p *proxy) relay(client net.Conn, target string) {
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
	proxy  *proxy
	client net.Conn
}

func (a answers) Write(data []byte) (int, error) {
	if a.proxy.loseAnswer.Swap(false) {
		return 0, io.ErrClosedPipe
	}
	if a.proxy.mute.Load() {
		return len(data), nil
	}
	return a.client.Write(data)
}

// setDown ends every connection, and says whether to refuse new ones.
func (p *proxy) setDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.down, p.conns = down, nil
}
