package session_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
)

func TestWhyATurnFailedOrStoppedIsShownReplayedAndKeptFromTheModel(t *testing.T) {
	model := acptest.NewModel(acptest.Fail(401, "the key was revoked"), acptest.Reply(acptest.Say("half"), acptest.Truncate()))
	server := &acp.Server{Agent: &turn.Agent{Model: model}, RetainHistory: true}
	editor, dir := acptest.Connect(t, server, nil), t.TempDir()
	s := editor.NewSession(dir)
	assert.NotEmpty(t, s.Start("one").Failure().Message)
	s.Prompt("two")
	s.Prompt("three")
	require.NoError(t, editor.HangUp())

	for _, shown := range []string{s.Text(), acptest.Connect(t, server, nil).LoadSession(s.ID, dir).Text()} {
		assert.Equal(t, 1, strings.Count(shown, "the key was revoked"))
		assert.Equal(t, 1, strings.Count(shown, "output limit"))
	}
	for _, message := range model.Requests()[2].Messages {
		assert.NotContains(t, message.Text(), "revoked")
	}
}

func TestFailedCompactionSaysWhyOnce(t *testing.T) {
	s := acptest.Connect(t, &acp.Server{Agent: &turn.Agent{Model: acptest.NewModel()}}, nil).NewSession(t.TempDir())
	s.Prompt("short")
	s.Prompt("/compact")
	assert.Equal(t, 1, strings.Count(s.Text(), "no shorter"))
}

func TestUserIsSparedWhatARefusalTellsTheModel(t *testing.T) {
	model := acptest.NewModel(acptest.Call("act", "{}"))
	agent := &turn.Agent{Model: model, Tools: []turn.Tool{turn.Func[struct{}]{Name: "act"}}}
	s := acptest.Connect(t, &acp.Server{Agent: agent}, &acptest.Options{Permission: acptest.RejectOnce}).NewSession(t.TempDir())
	s.Prompt("go")
	assert.Contains(t, s.ToolCalls()[0].Text, "rejected")
	assert.NotContains(t, s.ToolCalls()[0].Text, "another way")
	assert.Contains(t, model.Requests()[1].Messages[2].Blocks[0].Result.Text, "Don't try it another way")
}

func TestTitleKeepsMentions(t *testing.T) {
	editor := acptest.Connect(t, &acp.Server{Agent: &turn.Agent{Model: acptest.NewModel()}, RetainHistory: true}, nil)
	editor.NewSession(t.TempDir()).Call("session/prompt", `{"prompt":[{"type":"text","text":"Compare "},`+
		`{"type":"resource_link","name":"a.go","uri":"file:///p/a.go"},{"type":"text","text":" with"},`+
		`{"type":"resource","resource":{"uri":"file:///p/b%20c.go#L1:2","text":"x"}}]}`)
	assert.Contains(t, editor.Call("session/list", "{}"), `"title":"Compare @a.go with @b c.go"`)
}
