//go:build emulated

package emulated_test

import (
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
)

// startTree has the model run a command of two processes, one of them an orphan, and returns a function that waits for their end.
// Each has a connection to the test, which the system closes when it ends.
func (w *world) startTree(session *acptest.Session) (awaitEnd func()) {
	deadline := time.Now().Add(time.Minute)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(w.t, err)
	defer listener.Close()
	require.NoError(w.t, listener.SetDeadline(deadline))
	w.model.Add(call("run_command", "command", "linger "+listener.Addr().String()+" top", "timeout_s", "600"))
	session.Start("Linger")

	var conns [2]net.Conn
	for i := range conns {
		conns[i], err = listener.Accept()
		require.NoError(w.t, err)
		w.t.Cleanup(func() { conns[i].Close() })
	}
	return func() {
		for _, conn := range conns {
			require.NoError(w.t, conn.SetDeadline(deadline))
			_, err := conn.Read(make([]byte, 1))
			require.NotErrorIs(w.t, err, os.ErrDeadlineExceeded, "a process is still running")
		}
	}
}

func TestACommandsWholeTreeEnds(t *testing.T) {
	ways := map[string]func(*testing.T, *acptest.Editor, *acptest.Session){
		"with a cancel":       func(_ *testing.T, _ *acptest.Editor, session *acptest.Session) { session.Cancel() },
		"with its session":    func(_ *testing.T, _ *acptest.Editor, session *acptest.Session) { session.Close() },
		"with a hang-up":      func(t *testing.T, editor *acptest.Editor, _ *acptest.Session) { require.NoError(t, editor.HangUp()) },
		"with a killed agent": func(t *testing.T, editor *acptest.Editor, _ *acptest.Session) { kill(t, editor) },
	}
	for name, end := range ways {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil)
			editor := w.launch()
			session := editor.NewSession(w.project)
			awaitEnd := w.startTree(session)
			end(t, editor, session)
			awaitEnd()
		})
	}
}
