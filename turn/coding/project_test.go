//go:build unix

package coding_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/coding"
	"github.com/acpagent/acp-agent/turn/tool/diagnostics"
)

// project is a directory, and a session of the coding agent in it that asks nothing.
type project struct {
	t       *testing.T
	dir     string
	model   *acptest.Model
	options coding.Options
	server  *acp.Server
	editor  *acptest.Editor
	*acptest.Session
}

func newProject(t *testing.T) *project {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	model := acptest.NewModel()
	return &project{t: t, dir: dir, model: model, options: coding.Options{Model: model, LanguageServers: diagnostics.Off}}
}

// open starts the session. adjust and editor may be nil.
func (p *project) open(adjust func(*turn.Agent), editor *acptest.Options) *project {
	agent, err := coding.New(p.options)
	require.NoError(p.t, err)
	agent.Mode = turn.ModeUnrestricted
	if adjust != nil {
		adjust(agent)
	}
	p.server = &acp.Server{Agent: agent, RetainHistory: true}
	p.editor = acptest.Connect(p.t, p.server, editor)
	p.Session = p.editor.NewSession(p.dir)
	return p
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

func (p *project) write(name, content string) {
	require.NoError(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	require.NoError(p.t, os.WriteFile(p.path(name), []byte(content), 0o644))
}

func (p *project) read(name string) string {
	content, err := os.ReadFile(p.path(name))
	require.NoError(p.t, err)
	return string(content)
}

// turn plays the steps as one turn, and returns what the agent said.
func (p *project) turn(prompt string, steps ...acptest.Step) string {
	p.t.Helper()
	p.model.Add(steps...)
	p.Forget()
	require.Equal(p.t, "end_turn", p.Prompt(prompt))
	return p.Text()
}

// sent returns the messages of the model's latest request.
func (p *project) sent() string {
	requests := p.model.Requests()
	encoded, err := json.Marshal(requests[len(requests)-1].Messages)
	require.NoError(p.t, err)
	return string(encoded)
}

func (p *project) git(args ...string) {
	p.t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		p.t.Skip("git is not installed")
	}
	out, err := exec.Command("git", append([]string{"-C", p.dir}, args...)...).CombinedOutput()
	require.NoError(p.t, err, "%s", out)
}

// commit commits all files, to a new repository if there is none.
func (p *project) commit() {
	p.git("init", "-qb", "main")
	p.git("config", "user.name", "Test")
	p.git("config", "user.email", "test@example.com")
	p.git("add", ".")
	p.git("commit", "-qm", "commit")
}

func shell(command string) acptest.Step {
	return acptest.Call("run_command", fmt.Sprintf(`{"command":%q}`, command))
}
