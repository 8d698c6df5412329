package disk

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// Unnamed returns the nearest that Windows has: a file in dir that goes when its handle closes, however the process ends.
func Unnamed(dir string) (*os.File, error) {
	path := filepath.Join(dir, "acp-agent-"+rand.Text())
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}
