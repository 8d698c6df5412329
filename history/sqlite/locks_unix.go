//go:build unix

package sqlite

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/history"
)

func lockByte(file *os.File, offset int64) error {
	err := unix.FcntlFlock(file.Fd(), setLock, &unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return history.ErrHeld
	}
	return os.NewSyscallError("locking the session", err)
}

func unlockByte(file *os.File, offset int64) error {
	err := unix.FcntlFlock(file.Fd(), setLock, &unix.Flock_t{Type: unix.F_UNLCK, Start: offset, Len: 1})
	return os.NewSyscallError("unlocking the session", err)
}

func isByteLocked(file *os.File, offset int64) (bool, error) {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
	if err := unix.FcntlFlock(file.Fd(), getLock, &lock); err != nil {
		return false, os.NewSyscallError("testing the session's lock", err)
	}
	return lock.Type != unix.F_UNLCK, nil
}
