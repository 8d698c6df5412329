//go:build unix && !linux

package sqlite

import "golang.org/x/sys/unix"

// These locks belong to the process: see lockFile.
const (
	setLock = unix.F_SETLK
	getLock = unix.F_GETLK
)
