package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/internal/sandbox"
)

const descriptorDir = "/proc/self/fd"

// executable names the running image, even after the file was replaced or removed.
func executable() (string, error) { return "/proc/self/exe", nil }

// prepareSupervisor makes every descendant whose parent ends a child of this process.
// The first process of new namespaces also makes them fit for commands.
func prepareSupervisor() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("becoming a subreaper: %w", err)
	}
	if os.Getpid() != 1 {
		return nil
	}
	if err := sandbox.Prepare(); err != nil {
		return fmt.Errorf("entering the sandbox: %w", err)
	}
	return nil
}

// A subreaper without children has no descendants, so there are no strays and nothing to poll.
func (*watch) hasStrays() bool           { return false }
func (*watch) recheck() <-chan time.Time { return nil }

func (*watch) signalAll(signals ...syscall.Signal) { signalEach(descendants(os.Getpid()), signals...) }

func signalEach(pids []int, signals ...syscall.Signal) {
	for _, pid := range pids {
		for _, signal := range signals {
			_ = syscall.Kill(pid, signal) // it may have ended, or be another user's
		}
	}
}

func descendants(root int) []int { return readFamily().descendants(root) }

// family has the children of each process.
type family map[int][]int

func readFamily() family {
	children := family{}
	entries, _ := os.ReadDir("/proc") // what is missed is found by the next sweep
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // empty if it has ended
		if parent, ok := parentIn(stat); ok {
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}

// descendants lists the processes below root, parents first. It forgets
// them, so that it ends even if reused ids have made a loop.
func (f family) descendants(root int) []int {
	found := []int{root}
	for i := 0; i < len(found); i++ {
		found = append(found, f[found[i]]...)
		delete(f, found[i])
	}
	return found[1:]
}

// parentIn reads "pid (name) state parent …", where the name may hold any byte.
func parentIn(stat []byte) (int, bool) {
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0, false
	}
	parent, err := strconv.Atoi(string(fields[1]))
	return parent, err == nil
}
