package shell

import (
	"os/exec"
	"runtime"

	"github.com/acpagent/acp-agent/internal/process"
)

// interpreter returns the name of the program that runs commands, and the arguments that come before one.
func interpreter() (name string, args []string) {
	// On Windows a bash in PATH is often WSL's, which sees other paths and tools.
	preferred, fallback, args := "bash", "sh", []string{"-c", "--"}
	if runtime.GOOS == "windows" {
		preferred, fallback, args = "pwsh", "powershell", []string{"-NoProfile", "-NonInteractive", "-Command"}
	}
	if _, err := exec.LookPath(preferred); err != nil {
		return fallback, args
	}
	return preferred, args
}

// environment is the agent's own without secrets, set so that nothing waits for a person.
func environment(cwd string, secrets []string) []string {
	return append(process.Environ(secrets),
		"PWD="+cwd, "TERM=dumb", "PYTHONUNBUFFERED=1", "DEBIAN_FRONTEND=noninteractive",
		"PAGER=cat", "GIT_PAGER=cat", "GH_PAGER=cat", "MANPAGER=cat", "AWS_PAGER=",
		// Git goes on with the message that it proposes, and gives up if that is empty.
		"GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true", "EDITOR=false", "VISUAL=false",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
	)
}
