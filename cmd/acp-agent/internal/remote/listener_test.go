package remote

import (
	"context"
	"io"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBadOptionsAreRefusedBeforeBinding(t *testing.T) {
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{}, "--listen"},
		{Options{Address: "127.0.0.1:80"}, "ws://HOST:PORT/acp"},
		{Options{Address: "http://127.0.0.1/acp"}, "ws://HOST:PORT/acp"},
		{Options{Address: "unix:"}, "path"},
		{Options{Address: "unix:@name"}, "abstract"},
		{Options{Address: "ws://127.0.0.1:65536"}, "port"},
		{Options{Address: "ws://127.0.0.1/metrics"}, "reserved"},
		{Options{Address: "ws://u:secret@127.0.0.1"}, "ACP_AGENT_TOKEN"},
		{Options{Address: "ws://127.0.0.1?token=secret"}, "ACP_AGENT_TOKEN"},
		{Options{Address: loopback}, "ACP_AGENT_TOKEN"},
		{Options{Address: loopback, Token: testToken[1:]}, "32 characters"},
		{Options{Address: loopback, Token: testToken + "\n"}, "line ends"},
		{Options{Address: loopback, Token: testToken, MaxConnections: -1}, "max_connections"},
		{Options{Address: loopback, Token: testToken, AllowedOrigins: []string{"*"}}, "allowed_origins"},
		{Options{Address: loopback, Token: testToken, AllowedOrigins: []string{"https://*.example.com"}}, "allowed_origins"},
		{Options{Address: loopback, Token: testToken, AllowedOrigins: []string{"https://example.com/page"}}, "allowed_origins"},
		{Options{Address: loopback, Token: testToken, TLSCert: "cert.pem"}, "wss://"},
		{Options{Address: "wss://127.0.0.1:0", Token: testToken}, "tls_key"},
		{Options{Address: "wss://127.0.0.1:0", Token: testToken, TLSCert: "missing.pem", TLSKey: "missing.pem"}, "missing.pem"},
	} {
		_, _, err := configure(c.options)
		require.ErrorContains(t, err, c.want, "%+v", c.options)
		assert.NotContains(t, err.Error(), ":secret")
		assert.NotContains(t, err.Error(), "=secret")
	}
}

// configure and configureDial touch no network.
func TestPlaintextOffLoopbackNeedsItsSetting(t *testing.T) {
	for host, isLoopback := range map[string]bool{
		"127.0.0.1": true, "127.8.0.1": true, "[::1]": true, "LocalHost": true,
		"": false, "0.0.0.0": false, "[::]": false, "192.0.2.1": false, "localhost.example": false, "127.0.0.1.example": false,
	} {
		for _, allow := range []bool{false, true} {
			address := "ws://" + host + ":1/acp"
			_, _, listenErr := configure(Options{Address: address, Token: testToken, AllowPlaintext: allow})
			_, _, dialErr := configureDial(ConnectOptions{Address: address, Token: testToken, AllowPlaintext: allow})
			for _, err := range []error{listenErr, dialErr} {
				if isLoopback || allow {
					assert.NoError(t, err, address)
				} else {
					assert.ErrorContains(t, err, "allow_plaintext", address)
				}
			}
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"unix:///run/a.sock", "unix:a", loopback, "wss://[::1%25lo]", "ws://:80/a%20b", "ws://::", "ws://[::%25\x84]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, err := parseAddress(text)
		if err != nil {
			return
		}
		again, err := parseAddress(a.String())
		require.NoError(t, err)
		require.Equal(t, a, again)
	})
}

func TestASocketIsOwnerOnlyAndGoesWithItsServer(t *testing.T) {
	path := socketPath(t)
	s := serve(t, Options{Address: "unix:" + path}, echo{})
	info, err := os.Lstat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.ModeSocket|0o600, info.Mode())
	s.stop()
	assert.NoFileExists(t, path)

	_, err = Listen(Options{Address: "unix:" + path + strings.Repeat("x", 100)})
	assert.ErrorContains(t, err, "at most")
}

func TestOneOfSeveralServersReplacesAStaleSocket(t *testing.T) {
	path := socketPath(t)
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	require.NoError(t, err)
	stale.SetUnlinkOnClose(false)
	require.NoError(t, stale.Close())

	var starting sync.WaitGroup
	var started atomic.Int32
	for range 4 {
		starting.Go(func() {
			if l, err := Listen(Options{Address: "unix:" + path}); err == nil {
				started.Add(1)
				t.Cleanup(func() { assert.NoError(t, l.Close()) })
			}
		})
	}
	starting.Wait()
	assert.EqualValues(t, 1, started.Load())
}

func TestALiveSocketAndOtherFilesAreLeftAlone(t *testing.T) {
	path := socketPath(t)
	s := serve(t, Options{Address: "unix:" + path}, echo{})
	require.NoError(t, os.WriteFile(path+".txt", []byte("mine"), 0o600))
	require.NoError(t, os.Symlink(path, path+".link"))
	for suffix, want := range map[string]string{"": "another server", ".txt": "isn't a socket", ".link": "isn't a socket"} {
		_, err := Listen(Options{Address: "unix:" + path + suffix})
		require.ErrorContains(t, err, want)
		assert.FileExists(t, path+suffix)
	}
	attach(t, s.Address()).handshake()
}

func TestConnectionsAreLimitedAndAPlaceIsReused(t *testing.T) {
	onEachTransport(t, func(t *testing.T, address string) {
		s := serve(t, Options{Address: address, MaxConnections: 1}, echo{})
		first := attach(t, s.Address()).handshake()
		second := attach(t, s.Address())
		if address == loopback {
			require.ErrorContains(t, second.wait(), "max_connections is 1")
		} else {
			assert.Contains(t, second.receive(), "max_connections is 1")
			require.Error(t, second.wait())
		}
		first.kill()
		s.awaitConnections(0)
		attach(t, s.Address()).handshake()
	})
}

func TestOneConnectionsEndLeavesTheOthersAlone(t *testing.T) {
	onEachTransport(t, func(t *testing.T, address string) {
		s := serve(t, Options{Address: address}, echo{})
		leaves, stays := attach(t, s.Address()), attach(t, s.Address())
		for _, e := range []*editor{leaves, stays} {
			e.handshake().send(hold)
			e.handshake()
		}
		leaves.kill()
		require.NoError(t, leaves.wait())
		s.awaitConnections(1)
		stays.handshake()
	})
}

func TestDrainingDeliversLastAnswersAndWaits(t *testing.T) {
	onEachTransport(t, func(t *testing.T, address string) {
		s := serve(t, Options{Address: address}, echo{})
		e := attach(t, s.Address()).handshake()
		e.send(hold)
		e.handshake()
		s.stop()
		assert.Zero(t, s.connections())
		assert.Equal(t, released, e.receive())
		require.ErrorContains(t, e.wait(), "the server closed the connection")
	})
}

func TestABackendsPanicEndsOnlyItsConnection(t *testing.T) {
	onEachTransport(t, func(t *testing.T, address string) {
		var calls atomic.Int32
		s := serve(t, Options{Address: address}, backendFunc(func(ctx context.Context, r io.Reader, w io.Writer) error {
			if calls.Add(1) == 1 {
				panic("first")
			}
			return echo{}.Serve(ctx, r, w)
		}))
		require.Error(t, attach(t, s.Address()).wait())
		attach(t, s.Address()).handshake()
		assert.EqualValues(t, 1, s.counts.failed.Load())
	})
}
