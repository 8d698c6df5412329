//go:build unix

package main_test

import (
	"context"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/internal/client"
)

func TestAFileThatTheEditorCannotFindIsReadFromTheDisk(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Call("read_file", `{"path":"note"}`))
	w.write(filepath.Join(w.work, "note"), "only on the disk")
	cmd := w.command()
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var asked atomic.Bool
	conn := client.New(stdout, stdin, client.Options{ReadFile: func(context.Context, client.FileRequest) (string, error) {
		asked.Store(true)
		return "", &client.Error{Code: -32002, Message: "Resource not found"}
	}})
	defer func() {
		assert.NoError(t, stdin.Close())
		<-conn.Done()
		assert.NoError(t, cmd.Wait())
	}()

	_, err = conn.Initialize(t.Context(), client.Hello{})
	require.NoError(t, err)
	id, _, err := conn.NewSession(t.Context(), client.Setup{Cwd: w.work})
	require.NoError(t, err)
	_, err = conn.Prompt(id, client.Text("read it")).Wait(t.Context())
	require.NoError(t, err)

	assert.True(t, asked.Load())
	assert.Contains(t, w.lastBody(), "only on the disk")
}
