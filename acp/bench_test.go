package acp_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history/sqlite"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/files"
	"github.com/acpagent/acp-agent/turn/tool/shell"
)

// BenchmarkTurn is one short turn with history on disk, in sessions of 20 turns. It includes the scripted editor and model.
func BenchmarkTurn(b *testing.B) {
	store := sqlite.New(b.TempDir())
	b.Cleanup(func() { require.NoError(b, store.Close()) })
	agent := &turn.Agent{Model: acptest.NewModel(), Extensions: []turn.Extension{files.Extension{}, shell.Extension{}}}
	editor, dir := acptest.Connect(b, &acp.Server{Agent: agent, Store: store, RetainHistory: true}, nil), b.TempDir()
	s, turns := editor.NewSession(dir), 0
	for b.Loop() {
		if turns++; turns%20 == 0 {
			s.Close()
			s = editor.NewSession(dir)
		}
		s.Prompt(strings.Repeat("go ", 20))
	}
}
