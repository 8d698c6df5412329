//go:build unix

package console

import (
	"os"

	"golang.org/x/sys/unix"
)

// hasInput reports whether a read of the terminal would return at once.
func hasInput(terminal *os.File) bool {
	for {
		polled := []unix.PollFd{{Fd: int32(terminal.Fd()), Events: unix.POLLIN}}
		if _, err := unix.Poll(polled, 0); err != unix.EINTR {
			return err == nil && polled[0].Revents == unix.POLLIN
		}
	}
}

// discardInput drops the whole lines that wait to be read.
func discardInput(terminal *os.File) {
	for buffer := make([]byte, 4096); hasInput(terminal); {
		if n, _ := terminal.Read(buffer); n == 0 {
			return
		}
	}
}
