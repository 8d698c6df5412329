package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func oldFile(t *testing.T, perm fs.FileMode) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte("old content"), perm))
	require.NoError(t, os.Chmod(path, perm))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestWriteLeavesNoTemporaryFile(t *testing.T) {
	path := oldFile(t, 0o644)
	require.NoError(t, Write(path, []byte("new"), 0o600))
	assert.Equal(t, "new", read(t, path))
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestHardLinksSurvive(t *testing.T) {
	path := oldFile(t, 0o644)
	require.NoError(t, os.Link(path, path+".link"))
	require.NoError(t, Write(path, []byte("new"), 0o600))
	assert.Equal(t, "new", read(t, path+".link"))
}

func TestAReadOnlyFileIsRefused(t *testing.T) {
	path := oldFile(t, 0o444)
	require.ErrorIs(t, Write(path, []byte("new"), 0o600), ErrReadOnly)
	assert.Equal(t, "old content", read(t, path))
}

func TestAnErrorNamesTheFileAndNotItsStandIn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "file")
	err := Write(path, nil, 0o600)
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.Contains(t, err.Error(), path)
	assert.NotContains(t, err.Error(), ".tmp-")
}

var errFull = errors.New("the disk is full")

// smallDisk is a file that can't grow past room bytes.
type smallDisk struct {
	*os.File
	room int
}

func (d smallDisk) WriteAt(data []byte, offset int64) (int, error) {
	n, err := d.File.WriteAt(data[:min(len(data), d.room)], offset)
	if n < len(data) {
		err = errFull
	}
	return n, err
}

func TestAFailedWriteInPlacePutsTheOldContentBack(t *testing.T) {
	path := oldFile(t, 0o644)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()
	err = fillOrRestore(smallDisk{file, 15}, []byte("more than the disk can hold"), []byte("old content"))
	require.ErrorIs(t, err, errFull)
	assert.Equal(t, "old content", read(t, path))
}
