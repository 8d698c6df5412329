//go:build unix

package main_test

import (
	"context"
	"io/fs"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/acptest"
)

func TestAFileThatTheEditorCannotFindIsReadFromTheDisk(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Call("read_file", `{"path":"note"}`))
	w.write(filepath.Join(w.work, "note"), "only on the disk")
	var asked atomic.Bool
	conn, err := client.Launch(t.Context(), w.command(), client.Options{ReadFile: func(context.Context, client.File) (string, error) {
		asked.Store(true)
		return "", fs.ErrNotExist
	}})
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close()) }()

	session, err := conn.NewSession(t.Context(), client.Setup{Cwd: w.work})
	require.NoError(t, err)
	_, err = session.Prompt(t.Context(), client.Text("read it"))
	require.NoError(t, err)

	assert.True(t, asked.Load())
	assert.Contains(t, w.lastBody(), "only on the disk")
}
