package acp_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
)

// setupAnswer is what a session's options are at one moment.
type setupAnswer struct {
	SessionID     string
	Modes         struct{ CurrentModeID string }
	ConfigOptions []struct{ ID, CurrentValue string }
}

func (a setupAnswer) values() (values []string) {
	for _, option := range a.ConfigOptions {
		values = append(values, option.CurrentValue)
	}
	return values
}

func TestInitialOptionsHoldFromTheFirstTurnAndWhatIsNotOnOfferIsIgnored(t *testing.T) {
	model := acptest.NewModel()
	editor := acptest.Connect(t, retaining(model), nil)
	params := fmt.Sprintf(`{"cwd":%q,"configOptions":[{"configId":"mode","value":"plan"},{"configId":"effort","value":"high"},
		{"configId":"model","value":"x/y"},{"configId":"fast","type":"boolean","value":true}]}`, t.TempDir())

	opened := decoded[setupAnswer](t, editor.Call("session/new", params))
	assert.Equal(t, []string{"plan", model.Info().ID(), "high"}, opened.values())
	assert.Equal(t, "plan", opened.Modes.CurrentModeID)
	s := editor.Session(opened.SessionID)
	s.Prompt("hi")
	assert.Equal(t, "high", model.Requests()[0].Effort)
	assert.Empty(t, s.Updates("config_option_update", "current_mode_update"))

	for _, method := range []string{"session/load", "session/resume", "session/fork"} {
		again := decoded[setupAnswer](t, s.Call(method, fmt.Sprintf(`{"cwd":%q,"configOptions":[{"configId":"mode","value":"auto"}]}`, t.TempDir())))
		assert.Equal(t, "auto", again.values()[0], method)
		s.SetOption("mode", "ask")
	}
}

func TestMalformedOrRepeatedInitialOptionsOpenNothing(t *testing.T) {
	server := retaining(acptest.NewModel())
	editor := acptest.Connect(t, server, nil)
	for _, entries := range []string{
		`7`, `null`, `{"value":"ask"}`, `{"configId":"mode"}`, `{"configId":"mode","value":null}`, `{"configId":"mode","value":true}`,
		`{"configId":"x","type":"boolean","value":"yes"}`, `{"configId":"x","value":"a"},{"configId":"x","value":"b"}`,
	} {
		assert.Equal(t, -32602, editor.Start("session/new", fmt.Sprintf(`{"cwd":%q,"configOptions":[%s]}`, t.TempDir(), entries)).Failure().Code, entries)
	}
	assert.Zero(t, server.Stats().Sessions)
}

func TestOptionsCanBeSeenAsASessionWouldOpenWithThem(t *testing.T) {
	first, second := acptest.NewModel(), acptest.NewModel()
	second.SetInfo(turn.ModelInfo{Provider: "other", Name: "big"})
	server := retaining(first)
	server.Agent.Mode = turn.ModeAcceptEdits
	listed := make(chan struct{})
	close(listed)
	server.Agent.Catalog = catalog{[]*acptest.Model{first, second}, listed}
	editor := acptest.Connect(t, server, nil)
	dir := t.TempDir()
	params := fmt.Sprintf(`{"cwd":%q}`, dir)

	before := decoded[setupAnswer](t, editor.Call("session/options", params))
	require.Zero(t, server.Stats().Sessions)
	s := editor.NewSession(dir)
	before.SessionID = s.ID
	assert.Equal(t, decoded[setupAnswer](t, s.Opened), before)

	s.SetOption("model", "other/big")
	s.Prompt("hi")
	whileOpen := decoded[setupAnswer](t, s.Call("session/options", params))
	assert.Equal(t, []string{"accept-edits", "other/big", "default"}, whileOpen.values())
	s.Close()
	whileStored := s.Call("session/options", params)
	require.Zero(t, server.Stats().Sessions)
	assert.Equal(t, editor.ResumeSession(s.ID, dir).Opened, whileStored)

	assert.Equal(t, -32002, editor.Session("unknown").Request("session/options", params).Failure().Code)
	assert.Equal(t, -32602, editor.Start("session/options", `{"cwd":"relative"}`).Failure().Code)
}
