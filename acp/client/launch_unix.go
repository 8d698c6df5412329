//go:build unix

package client

import (
	"os/exec"
	"syscall"
)

// startGroup starts cmd in a process group of its own, unless its attributes are the caller's.
// It returns how to kill all that is ours to kill.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	if cmd.SysProcAttr != nil {
		return func() { _ = cmd.Process.Kill() }, cmd.Start()
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	kill = func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // it fails only if nothing is left
	return kill, cmd.Start()
}
