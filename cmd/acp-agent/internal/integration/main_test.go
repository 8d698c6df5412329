//go:build integration && unix

// Package integration_test runs the real binary against PostgreSQL, under load, and with real tools in its sandbox.
// `make integration` runs it.
package integration_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/acptest"
)

const token = "a-token-for-tests-0123456789abcdef"

// binary is the real program, built once.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "acp-agent-integration-")
	if err != nil {
		panic(err)
	}
	exit := func(code int) {
		_ = os.RemoveAll(dir)
		os.Exit(code)
	}
	binary = filepath.Join(dir, "acp-agent")
	build := exec.Command("go", "build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o", binary, "../..")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build the agent: %v\n%s", err, output)
		exit(1)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(exit))
}

// server is an `acp-agent serve` process with a WebSocket on loopback.
type server struct {
	t       *testing.T
	cmd     *exec.Cmd
	address string
	logFile string
}

func startServer(t *testing.T, modelURL string, flags ...string) *server {
	t.Helper()
	home := t.TempDir()
	s := &server{t: t, logFile: filepath.Join(home, "log")}
	log, err := os.Create(s.logFile)
	require.NoError(t, err)
	defer log.Close()

	s.cmd = exec.Command(binary, append([]string{"serve", "--listen", "ws://127.0.0.1:0/acp"}, flags...)...)
	s.cmd.Dir, s.cmd.Stderr = home, log
	s.cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "ACP_AGENT_TOKEN=" + token,
		"ACP_AGENT_BASE_URL=" + modelURL + "/v1", "ACP_AGENT_MODEL=scripted", "ACP_AGENT_API_KEY=not-a-real-key",
	}
	require.NoError(t, s.cmd.Start())
	t.Cleanup(s.stop)
	await(t, "the server to listen", func() bool {
		_, rest, _ := strings.Cut(s.log(), "listening on ")
		address, _, whole := strings.Cut(rest, "\n")
		s.address = address
		return whole
	})
	return s
}

func (s *server) log() string {
	text, err := os.ReadFile(s.logFile)
	require.NoError(s.t, err)
	return string(text)
}

// stop expects a clean exit, unless the server has been killed.
func (s *server) stop() {
	if s.t.Failed() {
		log := s.log()
		s.t.Logf("the end of the log of %s:\n%s", s.address, log[max(0, len(log)-4096):])
	}
	if s.cmd.ProcessState == nil {
		require.NoError(s.t, s.cmd.Process.Signal(syscall.SIGTERM))
		require.NoError(s.t, s.cmd.Wait())
	}
}

func (s *server) kill() {
	require.NoError(s.t, s.cmd.Process.Kill())
	require.EqualError(s.t, s.cmd.Wait(), "signal: killed")
}

// connect returns an editor that reaches the server through `acp-agent connect`.
func (s *server) connect() *acptest.Editor {
	cmd := exec.Command(binary, "connect", s.address)
	cmd.Env = s.cmd.Env
	return acptest.Launch(s.t, cmd, &acptest.Options{Permission: acptest.AllowOnce})
}

// await polls for a state of another process, which has no way to announce it.
func await(t *testing.T, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !met(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

func runCommand(command string) acptest.Step {
	return acptest.Call("run_command", fmt.Sprintf(`{"command":%q}`, command))
}
