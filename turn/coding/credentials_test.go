package coding_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/coding"
	"github.com/acpagent/acp-agent/turn/workspace"
)

const madeUpKey = "k3Jd82hsKq0Zp4Lm9Xc1"

// guarded is a session whose user refuses the first two questions.
type guarded struct {
	*acptest.Session
	editor *acptest.Editor
	model  *acptest.Model
	dir    string
}

func openGuarded(t *testing.T, mode turn.Mode, dir string, allow ...string) guarded {
	t.Helper()
	g := guarded{model: acptest.NewModel(), dir: dir}
	agent, err := coding.New(coding.Options{Model: g.model, Allow: allow})
	require.NoError(t, err)
	agent.Mode = mode
	g.editor = acptest.Connect(t, &acp.Server{Agent: agent}, nil)
	g.editor.Answer(acptest.RejectOnce, acptest.RejectOnce)
	g.Session = g.editor.NewSession(dir)
	return g
}

func (g guarded) put(t *testing.T, name, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(g.dir, name)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(g.dir, name), []byte(content), 0o600))
}

// call returns what the model is sent after the call: its result.
func (g guarded) call(tool, arguments string) string {
	g.model.Add(acptest.Call(tool, arguments), acptest.Say("Done."))
	g.Prompt("Go on")
	requests := g.model.Requests()
	messages := requests[len(requests)-1].Messages
	sent, _ := json.Marshal(messages[len(messages)-1])
	return string(sent)
}

func TestTheValuesOfADotEnvAreBlankedWhereverTheyTurnUp(t *testing.T) {
	g := openGuarded(t, turn.ModeAsk, t.TempDir())
	g.put(t, "api/.env.local", "PORT=8123\nAPI_KEY="+madeUpKey+"\nDEMO_KEY=d3m0K3yF0rAnyB0dy1\n")
	g.put(t, "api/.env.example", "DEMO_KEY=d3m0K3yF0rAnyB0dy1\n")
	g.put(t, "log.txt", "8123 "+madeUpKey+" d3m0K3yF0rAnyB0dy1 n3wK3yAddedL4t3r0n\n")
	assert.Contains(t, g.call("read_file", `{"path":"log.txt"}`), "8123 [secret] d3m0K3yF0rAnyB0dy1 n3wK3yAddedL4t3r0n")

	g.put(t, "api/.env.local", "API_KEY=n3wK3yAddedL4t3r0n\n")
	assert.Contains(t, g.call("read_file", `{"path":"log.txt"}`), "8123 [secret] d3m0K3yF0rAnyB0dy1 [secret]")
}

func TestAMaskIsNeverWrittenInThePlaceOfItsValue(t *testing.T) {
	g := openGuarded(t, turn.ModeUnrestricted, t.TempDir())
	assert.Contains(t, g.call("write_file", `{"path":"manual.md","content":"Keys show as [secret]."}`), "Created")

	const saved = "API_KEY=" + madeUpKey + "\nPORT=1\n"
	g.put(t, ".env", saved)
	g.call("read_file", `{"path":".env"}`)
	for _, call := range [][2]string{
		{"apply_patch", `{"patch":"*** Begin Patch\n*** Delete File: .env\n*** Add File: .env\n+API_KEY=[secret]\n*** End Patch"}`},
		{"write_file", `{"path":".env.production","content":"API_KEY=[secret]"}`},
		{"edit_file", `{"path":".env","old_text":"PORT=1","new_text":"COPY=[secret]"}`},
		{"run_command", `{"command":"echo API_KEY=[secret] > .env"}`},
	} {
		assert.Contains(t, g.call(call[0], call[1]), "a value that you were not shown", call[0])
	}
	assert.NoFileExists(t, filepath.Join(g.dir, ".env.production"))

	g.call("edit_file", `{"path":".env","old_text":"PORT=1","new_text":"PORT=2"}`)
	now, err := os.ReadFile(filepath.Join(g.dir, ".env"))
	require.NoError(t, err)
	assert.Equal(t, "API_KEY="+madeUpKey+"\nPORT=2\n", string(now))
	assert.NotContains(t, g.call("edit_file", `{"path":"manual.md","old_text":"Keys","new_text":"Tokens"}`), "Error")
}

func newHome(t *testing.T) string {
	home := t.TempDir()
	if runtime.GOOS == "windows" {
		t.Setenv("USERPROFILE", home)
	}
	t.Setenv("HOME", home)
	return home
}

func TestTheFileToolsAskForCredentialStoresAndHistories(t *testing.T) {
	g := openGuarded(t, turn.ModeUnrestricted, newHome(t), "write(**)", "read(~/.ssh/known_hosts)")
	for _, name := range []string{".aws/credentials", ".zsh_history", ".ssh/known_hosts", "notes"} {
		g.put(t, name, "words in "+name)
	}
	found := g.call("grep", `{"pattern":"words"}`)
	assert.Contains(t, found, "words in notes")
	assert.NotRegexp(t, "aws|zsh", found)
	assert.Contains(t, g.call("read_file", `{"path":".ssh/known_hosts"}`), "words in")
	assert.Empty(t, g.Questions())
	assert.Contains(t, g.call("read_file", `{"path":".zsh_history"}`), "rejected")
	assert.Contains(t, g.call("write_file", `{"path":".ssh/config","content":"a"}`), "rejected")
}

func TestAutoAsksOnceInTheHomeDirectory(t *testing.T) {
	g := openGuarded(t, turn.ModeAuto, newHome(t))
	for range 2 {
		assert.Contains(t, g.call("write_file", `{"path":"a","content":"a"}`), "rejected")
	}
	g.editor.Answer(acptest.AllowOnce)
	assert.Contains(t, g.call("write_file", `{"path":"a","content":"a"}`), "Created")
	assert.Contains(t, g.call("write_file", `{"path":"b","content":"b"}`), "Created")
	assert.Len(t, g.Questions(), 3)
}

func TestTheFirstCommandGetsNoCredentialOfALargeProject(t *testing.T) {
	if err := workspace.SandboxAvailable(); err != nil {
		t.Skip("the sandbox is not available: ", err)
	}
	for command, want := range map[string]string{
		`for f in z/*/*/*.properties; do wc -c <$f; done`: `"7\n`,
		`grep -rh API_KEY .`:                              "API_KEY=[secret]",
		`cat z/*/*/.e*`:                                   "API_KEY=[secret]",
	} {
		for _, mode := range []turn.Mode{turn.ModeAuto, turn.ModeAsk} {
			if mode == turn.ModeAsk && strings.HasPrefix(command, "for") {
				continue
			}
			g := openGuarded(t, mode, t.TempDir())
			for i := range 300 {
				g.put(t, fmt.Sprint(i, "/a"), "")
			}
			g.put(t, "z/z/z/gradle.properties", "token="+madeUpKey+"\n")
			g.put(t, "z/z/z/.env", "API_KEY=n3wK3yAddedL4t3r0n\n")
			g.call("run_command", fmt.Sprintf(`{"command":%q}`, command))
			sent, _ := json.Marshal(g.model.Requests()[1].Messages)
			assert.Contains(t, string(sent), want, mode)
		}
	}
}

func TestTheFirstCommandShowsNobodyAValueThatWasCopied(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a POSIX shell")
	}
	for _, mode := range []turn.Mode{turn.ModeAsk, turn.ModeAuto, turn.ModeUnrestricted} {
		for _, command := range []string{"cat log.txt", "cat log.txt; touch made", "cat log.txt /tmp/none"} {
			g := openGuarded(t, mode, t.TempDir(), "run(cat *)", "run(touch *)")
			g.put(t, "api/.env", "API_KEY="+madeUpKey+"\n")
			g.put(t, "log.txt", "used "+madeUpKey+"\n")
			assert.Contains(t, g.call("run_command", fmt.Sprintf(`{"command":%q}`, command)), "used [secret]", "%s: %s", mode, command)
			for _, line := range g.editor.Wire() {
				assert.NotContains(t, line.Text, madeUpKey, "%s: %s", mode, command)
			}
		}
	}
}
