//go:build unix

package shell

import (
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

func openPseudoTerminal() (ours, theirs *os.File, err error) {
	blocking, theirs, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	err = pty.Setsize(blocking, &pty.Winsize{Rows: screenRows, Cols: screenColumns})
	if err == nil {
		ours, err = interruptible(blocking)
	}
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

// interruptible returns a copy of file whose reads and writes end at a deadline, or when it is closed.
func interruptible(file *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}
