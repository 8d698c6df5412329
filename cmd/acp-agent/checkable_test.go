//go:build unix

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// No run is started, since one that wasn't refused would copy the machine.
func TestACheckOfTheWholeFileSystemIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	link := filepath.Join(dir, "link")
	require.NoError(t, os.Symlink("/", link))
	for _, root := range []string{"/", link} {
		err := checkable(root, "make test")
		require.ErrorContains(t, err, "the whole file system")
		assert.Equal(t, exitUsage, exitCode(err))
	}
	assert.NoError(t, checkable("/", ""))
	assert.NoError(t, checkable(dir, "make test"))
}
