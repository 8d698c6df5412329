package sqlite

import "golang.org/x/sys/unix"

// These locks belong to the open file, so they last even if a tool in this process opens and closes it.
const (
	setLock = unix.F_OFD_SETLK
	getLock = unix.F_OFD_GETLK
)
