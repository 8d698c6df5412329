package shell

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/acpagent/acp-agent/internal/shellparse"
)

// argumentBytes is under the 128 KiB that Linux allows one argument.
const argumentBytes = 100 << 10

// interpreter returns the name of the program that runs commands.
func interpreter() string {
	preferred, fallback := "bash", "sh"
	if runtime.GOOS == "windows" {
		// A bash in PATH is often WSL's, which sees other paths and tools.
		preferred, fallback = "pwsh", "powershell"
	}
	if _, err := exec.LookPath(preferred); err != nil {
		return fallback
	}
	return preferred
}

// maxCommandBytes leaves room for the environment, in what each system allows a program's arguments.
func maxCommandBytes() int {
	if runtime.GOOS == "windows" {
		return 30_000
	}
	return 512 << 10
}

// interpreterArguments returns the arguments that make the interpreter run command.
func interpreterArguments(name, command string) []string {
	if runtime.GOOS == "windows" {
		return []string{"-NoProfile", "-NonInteractive", "-Command", command}
	}
	if len(command) <= argumentBytes {
		return []string{"-c", "--", command}
	}
	// The command comes in pieces, which the shell joins and then forgets.
	var pieces []string
	var joined strings.Builder
	for start := 0; start < len(command); start += argumentBytes {
		pieces = append(pieces, command[start:min(start+argumentBytes, len(command))])
		fmt.Fprintf(&joined, "${%d}", len(pieces))
	}
	return append([]string{"-c", `eval "set --; ` + joined.String() + `"`, name}, pieces...)
}

// endingAtInterrupt returns a list of commands that goes no further once it has been sent SIGINT. Bash
// would otherwise start the next one, if the one that it waits for cleans up and exits instead of dying.
func endingAtInterrupt(command string) string {
	if runtime.GOOS == "windows" {
		return command
	}
	switch file, err := shellparse.Parse(command, syntax.LangBash); {
	case errors.Is(err, shellparse.ErrLimit): // it may be valid all the same
	case err != nil || len(file.Stmts) == 0:
		return command // the shell's complaint quotes the line
	case len(file.Stmts) == 1:
		if _, simple := file.Stmts[0].Cmd.(*syntax.CallExpr); simple {
			return command // with no trap, the shell gives its place to the program
		}
	}
	return "trap 'trap - INT; kill -INT $$' INT; " + command
}

// inDirectory returns the line that does what command does in dir.
func inDirectory(dir, command string) (string, error) {
	if runtime.GOOS == "windows" {
		return "cd '" + strings.ReplaceAll(dir, "'", "''") + "'; " + command, nil
	}
	if strings.HasPrefix(dir, "-") {
		dir = "./" + dir
	}
	quoted, err := syntax.Quote(dir, syntax.LangBash)
	if err != nil {
		return "", fmt.Errorf("cwd: %w", err)
	}
	return "cd " + quoted + " && " + command, nil
}

// unattended are the variables that keep a command from waiting for a person.
func unattended() []string {
	return []string{
		"TERM=dumb", "PYTHONUNBUFFERED=1", "DEBIAN_FRONTEND=noninteractive",
		"PAGER=cat", "GIT_PAGER=cat", "GH_PAGER=cat", "MANPAGER=cat", "AWS_PAGER=",
		// Git goes on with the message that it proposes, and gives up if that is empty.
		"GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true", "EDITOR=false", "VISUAL=false",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
	}
}
