package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// Unnamed returns a temporary file in dir that never has a name, and so can't be left behind.
func Unnamed(dir string) (*os.File, error) {
	return os.OpenFile(dir, os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600)
}
