//go:build emulated

// Package emulated_test drives the real binary through what differs from one system to the next: files, locks and processes.
//
// `make emulated` builds the binary and these tests for Windows and for arm64, and runs them under Wine and qemu-user.
// They need no other program, so they also run on the system itself, given the binary in ACP_AGENT_BINARY.
package emulated_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/internal/secret"
)

// binary is the real program.
var binary string

func TestMain(m *testing.M) {
	if program := programNamed(os.Args[0]); program != nil {
		exitOn(program(os.Args[1:]))
		return
	}
	var err error
	binary, err = filepath.Abs(os.Getenv("ACP_AGENT_BINARY"))
	exitOn(err)
	if _, err := exec.LookPath(binary); err != nil {
		exitOn(fmt.Errorf("run `make emulated`, or name the agent in ACP_AGENT_BINARY: %w", err))
	}
	dir, err := os.MkdirTemp("", "acp-agent-programs-")
	exitOn(err)
	exitOn(installPrograms(dir))
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(dir)
		os.Exit(code)
	}))
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// world is a user's home and project, and a model on loopback.
type world struct {
	t       *testing.T
	project string
	model   *acptest.Model
	env     []string
}

// files are contents by their paths in the project, with slashes.
type files map[string]string

func newWorld(t *testing.T, start files) *world {
	home := t.TempDir()
	w := &world{t: t, project: filepath.Join(t.TempDir(), "Zoë's project"), model: acptest.NewModel()}
	w.env = append(secret.Set{}.Environ(), "ACP_AGENT_BASE_URL="+w.model.Serve(t)+"/v1", "ACP_AGENT_MODEL=scripted", "SHELL=")
	for _, name := range []string{"HOME", "USERPROFILE", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "TMPDIR", "TMP"} {
		w.env = append(w.env, name+"="+home)
	}
	require.NoError(t, os.Mkdir(w.project, 0o700))
	for name, content := range start {
		path := filepath.Join(w.project, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return w
}

// files returns all that the project holds now.
func (w *world) files() files {
	w.t.Helper()
	found := files{}
	project := os.DirFS(w.project)
	require.NoError(w.t, fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(project, name)
		found[name] = string(content)
		return err
	}))
	return found
}

func (w *world) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir = w.project
	cmd.Env = w.env
	return cmd
}

// cli runs a subcommand that must end with that exit code, and returns what it printed.
func (w *world) cli(code int, args ...string) string {
	w.t.Helper()
	cmd := w.command(args...)
	output, err := cmd.CombinedOutput()
	require.Equal(w.t, code, cmd.ProcessState.ExitCode(), "acp-agent %q: %v\n%s", args, err, output)
	return string(output)
}

// launch starts the agent for an editor that allows everything.
func (w *world) launch(args ...string) *acptest.Editor {
	w.t.Helper()
	return acptest.Launch(w.t, w.command(args...), &acptest.Options{Permission: acptest.AllowOnce})
}

// play runs a turn in which the model makes the calls, one at each step. All must succeed.
func (w *world) play(session *acptest.Session, calls ...acptest.Step) []acptest.ToolCall {
	w.t.Helper()
	session.Forget()
	w.model.Add(calls...)
	require.Equal(w.t, "end_turn", session.Prompt("Go on"))
	made := session.ToolCalls()
	require.Len(w.t, made, len(calls))
	for _, call := range made {
		require.Equal(w.t, "completed", call.Status, "%s: %s", call.Title, call.Text)
	}
	return made
}

// lastResult returns what the model was last told of a call.
func (w *world) lastResult() string {
	requests := w.model.Requests()
	messages := requests[len(requests)-1].Messages
	return messages[len(messages)-1].Blocks[0].Result.Text
}

// call takes the names and values of a tool's arguments, in turn.
func call(tool string, pairs ...string) acptest.Step {
	arguments := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		arguments[pairs[i]] = pairs[i+1]
	}
	text, _ := json.Marshal(arguments) // strings, which can't fail
	return acptest.Call(tool, string(text))
}

func read(path string) acptest.Step { return call("read_file", "path", path) }

func edit(path, oldText, newText string) acptest.Step {
	return call("edit_file", "path", path, "old_text", oldText, "new_text", newText)
}

func run(command string) acptest.Step { return call("run_command", "command", command) }
