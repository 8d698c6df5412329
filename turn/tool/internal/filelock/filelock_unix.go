//go:build unix

package filelock

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func tryLock(file *os.File) (bool, error) {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
		return false, nil
	}
	return err == nil, os.NewSyscallError("locking "+file.Name(), err)
}

// unlock doesn't leave it to Close, since a child that is being started shares the descriptor.
func unlock(file *os.File) error {
	return os.NewSyscallError("unlocking "+file.Name(), unix.Flock(int(file.Fd()), unix.LOCK_UN))
}
