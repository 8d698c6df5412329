//go:build !unix

package client

import "os/exec"

// ownGroup returns how to kill cmd once it has started. There are no process groups here.
func ownGroup(cmd *exec.Cmd) (kill func()) {
	return func() { _ = cmd.Process.Kill() } // it fails only if the process has ended
}
