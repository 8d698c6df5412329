package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// remote is reserved for documentation. It is never dialled: the tests' own upstream proxy answers for it.
const remote = "192.0.2.1"

// fixture is a proxy, and the user's own proxy behind it, which answers every request itself.
type fixture struct {
	t       *testing.T
	server  *Server
	address string

	mu                      sync.Mutex
	asked, refused, reached []string
}

func newFixture(t *testing.T, permit func(ctx context.Context) error) *fixture {
	f := &fixture{t: t}
	own := httptest.NewServer(http.HandlerFunc(f.answer))
	t.Cleanup(own.Close)
	upstream := &url.URL{Scheme: "http", Host: own.Listener.Addr().String(), User: url.UserPassword("pat", "word")}
	listener := listen(t)
	f.address = listener.Addr().String()
	f.server = Serve(listener, Options{
		Permit: func(ctx context.Context, host, _ string) error {
			f.note(&f.asked, host)
			return permit(ctx)
		},
		Refused:   func(host string, why error) { f.note(&f.refused, host+": "+why.Error()) },
		DialLocal: dial,
		Upstream:  http.ProxyURL(upstream),
	})
	t.Cleanup(f.server.Close)
	return f
}

func allow(context.Context) error { return nil }

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address.String())
}

func (f *fixture) note(list *[]string, text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*list = append(*list, text)
}

// answer greets a tunnel and then echoes it.
func (f *fixture) answer(w http.ResponseWriter, r *http.Request) {
	f.note(&f.reached, fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Header.Get("Proxy-Authorization")))
	if r.Method != http.MethodConnect {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "got %s", body)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if !assert.NoError(f.t, err) {
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nhello ")
	said, _ := io.ReadAll(conn)
	_, _ = conn.Write(said)
}

func (f *fixture) open(request string) *net.TCPConn {
	conn, err := net.Dial("tcp", f.address)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, request)
	require.NoError(f.t, err)
	return conn.(*net.TCPConn)
}

// send makes a request with no body unless more has one, and returns the whole answer.
func (f *fixture) send(line, more string) string {
	answer, err := io.ReadAll(f.open(line + " HTTP/1.1\r\nHost: other.test\r\nConnection: close\r\n" + more + "\r\n"))
	require.NoError(f.t, err)
	return string(answer)
}

func TestAPlainRequestGoesThroughTheUsersProxy(t *testing.T) {
	f := newFixture(t, allow)
	assert.Contains(t, f.send("POST http://"+remote+":80/a%2Fb?x=1;y", "Content-Length: 6\r\n\r\nbody"), "got body")
	f.server.Close()
	assert.Equal(t, []string{remote}, f.asked)
	assert.Equal(t, []string{"POST http://" + remote + ":80/a%2Fb?x=1;y Basic cGF0OndvcmQ="}, f.reached)
}

func TestATunnelLosesNoByteAtEitherEnd(t *testing.T) {
	f := newFixture(t, allow)
	conn := f.open("CONNECT " + remote + ":443 HTTP/1.1\r\nHost: x\r\n\r\nearly")
	require.NoError(t, conn.CloseWrite())
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, "HTTP/1.1 200 Connection established\r\n\r\nhello early", string(answer))
	f.server.Close()
	assert.Equal(t, []string{"CONNECT " + remote + ":443 Basic cGF0OndvcmQ="}, f.reached)
}

func TestARefusedHostIsNamedAndNeverReached(t *testing.T) {
	f := newFixture(t, func(context.Context) error { return errors.New("the user said no") })
	for _, line := range []string{"GET http://Site.Test/", "CONNECT site.test:443", "CONNECT site.test:80", "CONNECT site.test:22"} {
		assert.Regexp(t, `(?s)403 Forbidden.*blocked site.test.*said no`, f.send(line, ""))
	}
	f.server.Close()
	assert.Equal(t, []string{"site.test", "site.test", "site.test", "site.test:22"}, f.asked)
	assert.Equal(t, "site.test:22: the user said no", f.refused[3])
	assert.Empty(t, f.reached)
}

func TestWhatCanNeverBeReachedIsRefusedUnasked(t *testing.T) {
	f := newFixture(t, func(context.Context) error { return errors.New("asked") })
	assert.Contains(t, f.send("CONNECT site.test:99999", ""), "not a port")
	assert.Contains(t, f.send("CONNECT "+strings.Repeat("a", 400)+":443", ""), "too long")
	assert.Contains(t, f.send("GET /", ""), "this is a proxy")
	assert.Contains(t, f.send("GET ftp://site.test/", ""), "this is a proxy")
	f.server.Close()
	assert.Empty(t, f.asked)
}

func TestLocalhostIsTheClientsOwn(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "own ", r.Host) }))
	defer origin.Close()
	port := netip.MustParseAddrPort(origin.Listener.Addr().String()).Port()
	f := newFixture(t, allow)
	for _, host := range []string{"localhost", "app.localhost", "127.0.0.1", "0.0.0.0"} {
		address := fmt.Sprintf("%s:%d", host, port)
		assert.Contains(t, f.send("GET http://"+address+"/", ""), "own "+address)
	}
	f.server.Close()
	assert.Empty(t, f.asked)
	assert.Empty(t, f.reached)
}

func TestAPrivateAddressNeedsPermissionOfItsOwn(t *testing.T) {
	var question string
	h := handler{life: t.Context(), Options: Options{Permit: func(_ context.Context, host, reason string) error {
		question = host + ": " + reason
		return errors.New("the user said no")
	}}}
	named, err := newDestination("https", "registry.test:8443")
	require.NoError(t, err)
	_, err = h.reachInside(t.Context(), named, &url.URL{}, netip.MustParseAddr("10.0.0.5"))
	assert.Equal(t, "10.0.0.5:8443: registry.test:8443 leads to 10.0.0.5:8443, inside your network.", question)
	require.ErrorAs(t, err, &refusal{})
	assert.ErrorContains(t, err, "private address 10.0.0.5:8443")
}

func TestCloseEndsQuestionsAndTunnels(t *testing.T) {
	var slow atomic.Bool
	waiting := make(chan struct{})
	f := newFixture(t, func(ctx context.Context) error {
		if slow.Load() {
			close(waiting)
			<-ctx.Done()
		}
		return ctx.Err()
	})
	const request = "CONNECT " + remote + ":443 HTTP/1.1\r\nHost: x\r\n\r\n"
	tunnel := bufio.NewReader(f.open(request))
	_, err := tunnel.ReadString('\n')
	require.NoError(t, err)
	slow.Store(true)
	asking := f.open(request)
	<-waiting
	f.server.Close()
	for _, conn := range []io.Reader{tunnel, asking} {
		rest, _ := io.ReadAll(conn)
		assert.NotContains(t, string(rest), "established")
	}
}

func TestForwardJoinsConnectionsUntilItIsClosed(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "page") }))
	defer origin.Close()
	listener := listen(t)
	server := Forward(listener, func(ctx context.Context) (net.Conn, error) {
		return dial(ctx, netip.MustParseAddrPort(origin.Listener.Addr().String()))
	})
	defer server.Close()
	f := &fixture{t: t, address: listener.Addr().String()}
	assert.Contains(t, f.send("GET /", ""), "page")
	kept := bufio.NewReader(f.open("GET / HTTP/1.1\r\nHost: x\r\n\r\n"))
	_, err := kept.ReadString('\n')
	require.NoError(t, err)
	server.Close()
	rest, _ := io.ReadAll(kept)
	assert.Contains(t, string(rest), "Content-Length")
}

func TestConnectionsPastTheLimitAreClosed(t *testing.T) {
	limited := &limitedListener{Listener: listen(t)}
	limited.open.Store(maxConnections - 1)
	f := &fixture{t: t, address: limited.Addr().String()}
	f.open("")
	last, err := limited.Accept()
	require.NoError(t, err)
	next := make(chan net.Conn)
	go func() {
		conn, _ := limited.Accept()
		next <- conn
	}()
	_, err = f.open("").Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	last.Close()
	f.open("")
	assert.NoError(t, (<-next).Close())
}

func FuzzDestination(f *testing.F) {
	f.Add("Go.Dev:0443")
	f.Add("[::ffff:10.0.0.1]:80")
	f.Fuzz(func(t *testing.T, host string) {
		if to, err := newDestination("https", host); err == nil && len(to.address()) <= maxHostBytes {
			again, err := newDestination("https", to.address())
			require.NoError(t, err)
			assert.Equal(t, to, again, "what is dialled is what was asked for")
		}
	})
}
