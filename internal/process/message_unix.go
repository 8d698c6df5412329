//go:build unix

package process

import (
	"errors"
	"io/fs"
	"os/exec"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/sandbox"
)

// supervisorName is the supervisor's whole command line. Unlike a variable, it is not inherited.
const supervisorName = "acp-supervisor"

// The supervisor's descriptors. Its standard ones are the null device, so that
// what other packages do in their init functions can't touch the program's.
const (
	controlFD = 3 + iota // carries one order; its end is the signal to stop
	reportFD             // carries a startReport and then an exitReport
	stdinFD
	stdoutFD
	stderrFD
	firstExtraFD
)

// order tells a supervisor what to run. It holds bytes since JSON strings must be UTF-8.
type order struct {
	Path, Dir []byte
	Args, Env [][]byte
	// Null marks the standard streams for which the supervisor opens the null device
	// itself. In a sandbox, the host's would let user 0 change that device's mode.
	Null     [3]bool
	Extra    int // how many descriptors follow the standard ones
	Terminal bool
	Sandbox  *sandbox.Plan
}

type startReport struct {
	PID      int
	Failure  string
	NotFound bool
}

type exitReport struct {
	Exit        history.Exit
	LeftRunning bool
}

func failureReport(err error) startReport {
	pathErr, isPathErr := errors.AsType[*fs.PathError](err)
	missing := isPathErr && pathErr.Op == "fork/exec" && errors.Is(err, fs.ErrNotExist)
	return startReport{Failure: err.Error(), NotFound: missing || errors.Is(err, exec.ErrNotFound)}
}

func (r startReport) err() error {
	switch {
	case r.NotFound:
		return exec.ErrNotFound
	case r.Failure != "":
		return errors.New(r.Failure)
	}
	return nil
}

func convert[To, From string | []byte](from []From) []To {
	to := make([]To, len(from))
	for i, value := range from {
		to[i] = To(value)
	}
	return to
}
