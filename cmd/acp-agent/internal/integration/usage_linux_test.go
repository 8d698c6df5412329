//go:build integration

package integration_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// usage is what a server holds at one moment.
type usage struct {
	connections, sessions, prompts     int
	goroutines, descriptors, processes int
	// commands counts the processes that are at the gate.
	commands   int
	residentMB int
}

func (u usage) String() string {
	return fmt.Sprintf("%d connections, %d sessions, %d turns, %d commands, %d goroutines, %d descriptors, %d processes, %d MB",
		u.connections, u.sessions, u.prompts, u.commands, u.goroutines, u.descriptors, u.processes, u.residentMB)
}

// usage counts as the server's processes its children, dead or alive, and whatever runs in work.
func (s *server) usage(work string) usage {
	pid := s.cmd.Process.Pid
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	require.NoError(s.t, err)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(s.t, err)
	metrics := s.metrics()
	processes, commands := s.processes(work)
	return usage{
		connections: s.number(metrics, "acp_agent_connections "),
		sessions:    s.number(metrics, "acp_agent_sessions "),
		prompts:     s.number(metrics, "acp_agent_prompts "),
		goroutines:  s.number(metrics, "go_goroutines "),
		descriptors: len(descriptors),
		processes:   processes,
		commands:    commands,
		residentMB:  s.number(string(status), "VmRSS:") / 1024,
	}
}

func (s *server) processes(work string) (all, commands int) {
	dirs, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(s.t, err)
	child := fmt.Sprintf("\nPPid:\t%d\n", s.cmd.Process.Pid)
	for _, dir := range dirs {
		// A process that has just ended gives errors, and doesn't count.
		cwd, _ := os.Readlink(dir + "/cwd")
		status, _ := os.ReadFile(dir + "/status")
		if cwd == work || strings.Contains(string(status), child) {
			all++
		}
		if cwd == work && strings.HasPrefix(string(status), "Name:\tcat\n") {
			commands++
		}
	}
	return all, commands
}

func (s *server) metrics() string {
	url := "http" + strings.TrimSuffix(strings.TrimPrefix(s.address, "ws"), "/acp") + "/metrics"
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, url, nil)
	require.NoError(s.t, err)
	request.Header, request.Close = authorized(), true
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	return string(page)
}

// number returns the number on the line that starts with label.
func (s *server) number(text, label string) int {
	_, rest, found := strings.Cut(text, "\n"+label)
	require.True(s.t, found, "no %q in:\n%s", label, text)
	n, err := strconv.Atoi(strings.Fields(rest)[0])
	require.NoError(s.t, err)
	return n
}
