package shell

import (
	"os"

	"golang.org/x/sys/unix"
)

// createUnnamed returns a temporary file that never has a name, and so can't be left behind.
func createUnnamed() (*os.File, error) {
	return os.OpenFile(os.TempDir(), os.O_RDWR|os.O_EXCL|unix.O_TMPFILE, 0o600)
}
