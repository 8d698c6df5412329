package sqlite

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"

	"github.com/acpagent/acp-agent/history"
)

// Windows can test a lock only by taking it. So a holder locks two bytes: the
// first decides who holds the session, and the second is there to be tested.

func lockByte(file *os.File, offset int64) error {
	err := lockAt(file, offset, windows.LOCKFILE_EXCLUSIVE_LOCK|windows.LOCKFILE_FAIL_IMMEDIATELY)
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return history.ErrHeld
	}
	if err != nil {
		return err
	}
	if err := lockAt(file, offset+1, windows.LOCKFILE_EXCLUSIVE_LOCK); err != nil { // waits out a test
		return errors.Join(err, unlockAt(file, offset))
	}
	return nil
}

func unlockByte(file *os.File, offset int64) error {
	return errors.Join(unlockAt(file, offset+1), unlockAt(file, offset))
}

func isByteLocked(file *os.File, offset int64) (bool, error) {
	err := lockAt(file, offset+1, windows.LOCKFILE_FAIL_IMMEDIATELY)
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return false, unlockAt(file, offset+1)
}

func lockAt(file *os.File, offset int64, flags uint32) error {
	return os.NewSyscallError("locking the session", windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, at(offset)))
}

func unlockAt(file *os.File, offset int64) error {
	return os.NewSyscallError("unlocking the session", windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, at(offset)))
}

func at(offset int64) *windows.Overlapped {
	return &windows.Overlapped{Offset: uint32(offset), OffsetHigh: uint32(offset >> 32)}
}
