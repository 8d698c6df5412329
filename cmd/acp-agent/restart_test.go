//go:build unix

package main_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
)

func TestTheEndOfInputEndsTheAgentAndItsCommandsWithSuccess(t *testing.T) {
	t.Parallel()
	w := configured(t)
	editor := w.launch()
	awaitEnd := startCommand(w, editor)
	require.NoError(t, editor.HangUp())
	awaitEnd()
}

func TestEachProcessGoesOnWithASessionEvenBeforeItsFirstPrompt(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Reply(acptest.Think("hm"), acptest.Call("glob", `{"pattern":"*"}`)))
	editor := w.launch("--retain-history")
	id := editor.NewSession(w.work).ID
	for _, prompt := range []string{"first", "second"} {
		require.NoError(t, editor.HangUp())
		editor = w.launch("--retain-history")
		require.Equal(t, "end_turn", editor.LoadSession(id, w.work).Prompt(prompt))
	}
	assert.Regexp(t, `("|\\n)first("|\\n).*"reasoning_content":"hm".*"second"`, w.lastBody())
}

func TestLoadingASessionAgainKeepsItsOneServerUntilItCloses(t *testing.T) {
	t.Parallel()
	w := configured(t)
	w.configure(`mcp_servers.silent = { command = "sh", args = ["-c", "echo $$ >> started; while read -r line; do :; done"] }`)
	started := func() []string {
		text, _ := os.ReadFile(filepath.Join(w.work, "started"))
		return strings.Fields(string(text))
	}
	editor := w.launch("--retain-history")
	session := editor.NewSession(w.work)
	require.Eventually(t, func() bool { return len(started()) > 0 }, time.Minute, 10*time.Millisecond)
	pid, err := strconv.Atoi(started()[0])
	require.NoError(t, err)
	for range 20 {
		editor.LoadSession(session.ID, w.work)
	}
	require.NoError(t, syscall.Kill(pid, 0))

	session.Close()
	assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH, "stopped and reaped")
	assert.Len(t, started(), 1)
}
