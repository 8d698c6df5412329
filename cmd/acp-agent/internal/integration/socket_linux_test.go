//go:build integration

package integration_test

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/require"
)

// socket turns a WebSocket's messages into lines, so that an editor needs no process of its own.
type socket struct {
	conn   *websocket.Conn
	unread bytes.Buffer
}

func authorized() http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

func (s *server) dial() *socket {
	conn, _, err := websocket.Dial(s.t.Context(), s.address, &websocket.DialOptions{HTTPHeader: authorized()}) //nolint:bodyclose // Dial owns the body
	require.NoError(s.t, err)
	conn.SetReadLimit(1 << 20)
	return &socket{conn: conn}
}

func (s *socket) Read(p []byte) (int, error) {
	if s.unread.Len() == 0 {
		_, message, err := s.conn.Read(context.Background())
		if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
			return 0, io.EOF
		} else if err != nil {
			return 0, err
		}
		s.unread.Write(bytes.TrimSpace(message))
		s.unread.WriteByte('\n')
	}
	return s.unread.Read(p)
}

// Write sends one whole line.
func (s *socket) Write(line []byte) (int, error) {
	return len(line), s.conn.Write(context.Background(), websocket.MessageText, line)
}

// CloseWrite ends the server's input in good order.
func (s *socket) CloseWrite() error {
	return s.conn.Write(context.Background(), websocket.MessageBinary, nil)
}

// Close drops the connection without a closing handshake.
func (s *socket) Close() error { return s.conn.CloseNow() }
