//go:build unix

package client

import (
	"os/exec"
	"syscall"
)

// ownGroup gives cmd a process group, unless its attributes are the caller's.
// It returns how to kill all that is ours to kill, once cmd has started.
func ownGroup(cmd *exec.Cmd) (kill func()) {
	if cmd.SysProcAttr != nil {
		return func() { _ = cmd.Process.Kill() }
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // it fails only if nothing is left
}
