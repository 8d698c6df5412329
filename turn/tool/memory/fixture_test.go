package memory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/memory"
)

const secret = "correct-horse-battery"

type fixture struct {
	t        *testing.T
	dir, cwd string
	model    *acptest.Model
	agent    *turn.Agent
	session  *acptest.Session
}

// newFixture lets the test change the agent before it calls open.
func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, dir: filepath.Join(t.TempDir(), "memory"), cwd: t.TempDir(), model: acptest.NewModel()}
	extension := memory.Extension{Dir: f.dir}
	f.agent = &turn.Agent{Model: f.model, Mode: turn.ModeAcceptEdits, Extensions: []turn.Extension{extension}, Secrets: []string{secret}}
	return f
}

func (f *fixture) open() *fixture {
	f.session = acptest.Connect(f.t, &acp.Server{Agent: f.agent}, nil).NewSession(f.cwd)
	return f
}

func call(action, target, content, old string) acptest.Step {
	return acptest.Call("memory", fmt.Sprintf(`{"action":%q,"target":%q,"content":%q,"old_text":%q}`, action, target, content, old))
}

func add(content string) acptest.Step { return call("add", "user", content, "") }

// do has the model make one call in a live turn.
func (f *fixture) do(step acptest.Step) acptest.ToolCall {
	f.model.Add(step, acptest.Say("done"))
	f.say("go on")
	return f.session.ToolCalls()[0]
}

func (f *fixture) say(prompt string) string {
	f.session.Forget()
	require.Equal(f.t, "end_turn", f.session.Prompt(prompt))
	return f.session.Text()
}

// nextPrompt returns the system prompt of a new session in cwd.
func (f *fixture) nextPrompt(cwd string) string {
	model := acptest.NewModel()
	server := &acp.Server{Agent: &turn.Agent{Model: model, Extensions: f.agent.Extensions}}
	acptest.Connect(f.t, server, nil).NewSession(cwd).Prompt("hello")
	return model.Requests()[0].System
}

func (f *fixture) userFile() string { return filepath.Join(f.dir, "user.md") }

func (f *fixture) write(text string) {
	require.NoError(f.t, os.MkdirAll(f.dir, 0o700))
	require.NoError(f.t, os.WriteFile(f.userFile(), []byte(text), 0o600))
}

func (f *fixture) read() string {
	data, err := os.ReadFile(f.userFile())
	require.NoError(f.t, err)
	return string(data)
}
