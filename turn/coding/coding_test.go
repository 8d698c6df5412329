package coding_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/coding"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func connect(t *testing.T, options coding.Options) *acptest.Editor {
	t.Helper()
	agent, err := coding.New(options)
	require.NoError(t, err)
	return acptest.Connect(t, &acp.Server{Agent: agent}, nil)
}

func TestOwnToolsJoinTheStandardOnes(t *testing.T) {
	model := acptest.NewModel(acptest.Say("Hello."))
	editor := connect(t, coding.Options{Model: model, Tools: []turn.Tool{ticketTool()}, DataDir: t.TempDir()})
	editor.NewSession(t.TempDir()).Prompt("Hello")

	var names []string
	for _, tool := range model.Requests()[0].Tools {
		names = append(names, tool.Name)
	}
	assert.Subset(t, names, []string{"ticket", "plan", "fetch_url", "read_file", "edit_file", "run_command", "memory", "skill"})
}

func TestAlwaysAllowOutlivesTheAgent(t *testing.T) {
	project, data := t.TempDir(), t.TempDir()
	write := func(name string) *acptest.Session {
		model := acptest.NewModel(acptest.Call("write_file", `{"path":"`+name+`","content":"text"}`), acptest.Say("Done."))
		editor := connect(t, coding.Options{Model: model, DataDir: data})
		editor.Answer(acptest.AllowAlways)
		session := editor.NewSession(project)
		session.Prompt("Write")
		require.FileExists(t, filepath.Join(project, name))
		return session
	}
	assert.Len(t, write("first.txt").Questions(), 1)
	assert.Empty(t, write("second.txt").Questions())
}

func TestOwnFilesAreProtectedFromRules(t *testing.T) {
	for _, name := range []string{"data/notes.txt", "config/config.toml", "server.key"} {
		t.Run(name, func(t *testing.T) {
			project := t.TempDir()
			t.Chdir(project)
			model := acptest.NewModel(acptest.Call("write_file", `{"path":"`+name+`","content":"text"}`), acptest.Say("Done."))
			editor := connect(t, coding.Options{
				Model: model, Allow: []string{"write(**)"},
				DataDir: "data", ConfigDir: "config", Protected: []string{"server.key"},
			})
			t.Chdir(t.TempDir())
			editor.Answer(acptest.RejectOnce)
			session := editor.NewSession(project)
			session.Prompt("Write")

			assert.Len(t, session.Questions(), 1)
			assert.NoFileExists(t, filepath.Join(project, name))
		})
	}
}

func TestWithoutDirectoriesNothingIsLeftBehind(t *testing.T) {
	project := t.TempDir()
	t.Chdir(project)
	editor := connect(t, coding.Options{Model: acptest.NewModel(acptest.Say("Hello."))})
	editor.NewSession(project).Prompt("Hello")

	left, err := os.ReadDir(project)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestARuleHoldsInTheProjectsDirectories(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("command lines are not parsed")
	}
	agent, err := coding.New(coding.Options{Allow: []string{"run(go test *)"}})
	require.NoError(t, err)
	ruling := agent.Rules.Check(t.TempDir(), turn.Access{Effect: turn.EffectExecute, Target: "cd api && go test ./..."})
	assert.Equal(t, turn.Allow, ruling.Decision)
}

func TestMalformedRuleIsNamed(t *testing.T) {
	_, err := coding.New(coding.Options{Deny: []string{"run(git push"}})
	assert.ErrorContains(t, err, `"run(git push"`)
}

func TestLinksNoProviderAndNoDatabase(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil && runtime.GOOS == "windows" {
		t.Skip("Wine can't run the go command")
	}
	linked, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(linked), "/turn/tool/files\n")
	assert.NotRegexp(t, `/turn/model/(anthropic|chat|gemini|responses)|sqlite|postgres|pgx`, string(linked))
}
