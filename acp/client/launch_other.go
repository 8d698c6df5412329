//go:build !unix && !windows

package client

import "os/exec"

// startGroup starts cmd, and returns how to kill it. There are no process groups here.
func startGroup(cmd *exec.Cmd) (kill func(), err error) {
	return func() { _ = cmd.Process.Kill() }, cmd.Start() // the kill fails only if the process has ended
}
