//go:build !windows

package disk

import (
	"os"
	"syscall"
)

// openToRead doesn't wait for a writer if path has become a named pipe.
func openToRead(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
