//go:build unix && !linux

package process

import (
	"net/netip"
	"os"
	"syscall"
	"time"
)

// These systems have no subreaper, so the tree is the main process's group.

const (
	descriptorDir = "/dev/fd"
	strayInterval = 100 * time.Millisecond
)

func executable() (string, error) { return os.Executable() }

func prepareSupervisor() error { return nil }

// hasStrays reports whether the group has members that aren't the supervisor's children.
func (w *watch) hasStrays() bool { return syscall.Kill(-w.mainPID, 0) == nil }

// recheck says when to look again, since a stray's end sends no signal.
func (w *watch) recheck() <-chan time.Time {
	if !w.live || !w.mainExited {
		return nil
	}
	return time.After(strayInterval)
}

func (w *watch) signalAll(signals ...syscall.Signal) {
	for _, signal := range signals {
		_ = syscall.Kill(-w.mainPID, signal) // the group may have just emptied
	}
}

// portWatch does nothing, since only a sandbox's ports need watching.
type portWatch struct{}

func (*portWatch) begin()                         {}
func (*portWatch) due() <-chan time.Time          { return nil }
func (*portWatch) look() ([]netip.AddrPort, bool) { return nil, false }
