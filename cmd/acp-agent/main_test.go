//go:build unix

package main_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/acptest"
)

const testKey = "sk-test-not-a-real-key-0123456789"

// binary is the real program, built once.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "acp-agent-test-")
	if err != nil {
		panic(err)
	}
	exit := func(code int) {
		_ = os.RemoveAll(dir)
		os.Exit(code)
	}
	binary = filepath.Join(dir, "acp-agent")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w -X main.version=9.8.7", "-o", binary, ".")
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build the agent: %v\n%s", err, output)
		exit(1)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(exit))
}

// world is a user's home and project, and a model on loopback.
type world struct {
	t          *testing.T
	home, work string
	model      *acptest.Model
	url        string
	env        []string
}

func newWorld(t *testing.T, steps ...acptest.Step) *world {
	w := &world{t: t, home: t.TempDir(), work: t.TempDir(), model: acptest.NewModel(steps...)}
	w.url = w.model.Serve(t)
	w.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.home,
		"XDG_CONFIG_HOME=" + filepath.Join(w.home, "config"), "XDG_DATA_HOME=" + filepath.Join(w.home, "data"),
	}
	return w
}

// configured returns a world whose variables select its model.
func configured(t *testing.T, steps ...acptest.Step) *world {
	w := newWorld(t, steps...)
	w.env = append(w.env, "ACP_AGENT_BASE_URL="+w.url+"/v1", "ACP_AGENT_MODEL=scripted", "ACP_AGENT_API_KEY="+testKey)
	return w
}

func (w *world) configFile() string {
	return filepath.Join(w.home, "config", "acp-agent", "config.toml")
}

func (w *world) write(path, text string) {
	w.t.Helper()
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, []byte(text), 0o600))
}

func (w *world) configure(format string, args ...any) {
	w.t.Helper()
	w.write(w.configFile(), fmt.Sprintf(format, args...))
}

// command is in a session of its own, so it has no terminal and leads its process group.
func (w *world) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = w.work, slices.Clone(w.env), &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func (w *world) launch(args ...string) *acptest.Editor {
	w.t.Helper()
	return acptest.Launch(w.t, w.command(args...), &acptest.Options{Permission: acptest.AllowOnce})
}

type result struct {
	stdout, stderr string
	code           int
}

// start returns a running command, and a function that waits for its result.
func (w *world) start(stdin string, args ...string) (*exec.Cmd, func() result) {
	w.t.Helper()
	var stdout, stderr strings.Builder
	cmd := w.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	require.NoError(w.t, cmd.Start())
	return cmd, func() result {
		_ = cmd.Wait()
		return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

// feed runs a command that must end with that exit code.
func (w *world) feed(code int, stdin string, args ...string) result {
	w.t.Helper()
	_, wait := w.start(stdin, args...)
	got := wait()
	require.Equal(w.t, code, got.code, "acp-agent %q\nstdout: %s\nstderr: %s", args, got.stdout, got.stderr)
	return got
}

func (w *world) cli(code int, args ...string) result {
	w.t.Helper()
	return w.feed(code, "", args...)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func filesIn(t *testing.T, dir string) (paths []string) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths[1:]
}

func shell(command string) acptest.Step {
	return acptest.Call("run_command", fmt.Sprintf(`{"command":%q}`, command))
}

// lastBody is the model's latest request.
func (w *world) lastBody() string {
	w.t.Helper()
	requests := w.model.HTTPRequests()
	require.NotEmpty(w.t, requests)
	return requests[len(requests)-1].Body
}
