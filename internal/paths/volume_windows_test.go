package paths

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThisMachinesOwnShareOfADriveIsThatDrive(t *testing.T) {
	own, err := os.Hostname()
	require.NoError(t, err)
	for path, want := range map[string]string{
		`\\localhost\c$\a`: `C:\`, `//LOCALHOST/C$/a`: `C:\`, `\\127.0.0.1\c$\a`: `C:\`, `\\` + own + `\c$\a`: `C:\`,
		`\\?\UNC\localhost\c$\a`: `C:\`, `\\.\UNC\localhost\c$\a`: `C:\`,
		`\\other\c$\a`: `\\other\c$\`, `\\localhost\code\a`: `\\localhost\code\`, `\\?\UNC\other\code\a`: `\\other\code\`,
	} {
		root, names := splitRoot(path)
		assert.Equal(t, want+"a", filepath.Join(root, filepath.Join(names...)), path)
	}
}
