//go:build emulated

package emulated_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
)

func kill(t *testing.T, editor *acptest.Editor) {
	t.Helper()
	require.NoError(t, editor.Process().Kill())
	require.Error(t, editor.Wait())
}

func TestAStoredSessionOutlivesAKillAndCanStillBeUndone(t *testing.T) {
	before, after := aroundReshape()
	w := newWorld(t, before)
	editor := w.launch("--retain-history")
	session := editor.NewSession(w.project)
	w.play(session, run("reshape"))
	kill(t, editor)
	require.Equal(t, after, w.files())

	loaded := w.launch("--retain-history").LoadSession(session.ID, w.project)
	assert.Equal(t, "Go on", loaded.UserText())
	assert.Equal(t, "ok", loaded.Text())
	loaded.Prompt("/undo")
	assert.Equal(t, before, w.files())
}

func TestASessionHasOneWriterUntilThatLetsGo(t *testing.T) {
	ways := map[string]func(*testing.T, *acptest.Editor, *acptest.Session){
		"close": func(_ *testing.T, _ *acptest.Editor, session *acptest.Session) { session.Close() },
		"kill":  func(t *testing.T, editor *acptest.Editor, _ *acptest.Session) { kill(t, editor) },
	}
	for name, letGo := range ways {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil)
			holder := w.launch("--retain-history")
			held := holder.NewSession(w.project)
			held.Prompt("first")
			other := w.launch("--retain-history")
			waiting := other.LoadSession(held.ID, w.project)

			assert.Contains(t, waiting.Start("too soon").Failure().Error(), "open elsewhere")
			assert.Contains(t, w.cli(1, "sessions", "delete", held.ID), "open")
			assert.Equal(t, "end_turn", other.NewSession(w.project).Prompt("another session"))

			letGo(t, holder, held)
			assert.Equal(t, "end_turn", waiting.Prompt("second"))
			assert.Regexp(t, `(?s)first.*second`, w.cli(0, "sessions", "show", held.ID))
		})
	}
}
