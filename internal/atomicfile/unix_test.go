//go:build linux || darwin

package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func stat(t *testing.T, path string) fs.FileInfo {
	t.Helper()
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return info
}

func TestALinksTargetIsReplacedAndKeepsItsMode(t *testing.T) {
	path := oldFile(t, 0o757)
	before := stat(t, path)
	require.NoError(t, os.Symlink("file", path+".link"))
	require.NoError(t, Write(path+".link", []byte("new"), 0o600))
	assert.Equal(t, "new", read(t, path))
	assert.Equal(t, fs.FileMode(0o757), stat(t, path).Mode())
	assert.Equal(t, fs.ModeSymlink, stat(t, path+".link").Mode().Type())
	assert.False(t, os.SameFile(before, stat(t, path)), "it was written in place")
}

func TestADanglingLinkGetsItsTargetWithTheUmaskApplied(t *testing.T) {
	defer unix.Umask(unix.Umask(0o027))
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.Symlink("file", path+".link"))
	require.NoError(t, Write(path+".link", []byte("new"), 0o666))
	assert.Equal(t, fs.FileMode(0o640), stat(t, path).Mode())
}

func TestWhatIsNotARegularFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, unix.Mkfifo(dir+"/fifo", 0o600))
	require.NoError(t, os.Symlink("loop", dir+"/loop"))
	require.ErrorContains(t, Write(dir+"/fifo", nil, 0o600), "not a regular file")
	require.ErrorContains(t, Write(dir, nil, 0o600), "not a regular file")
	require.ErrorContains(t, Write(dir+"/loop", nil, 0o600), "links")
}

func TestExtendedAttributesSurvive(t *testing.T) {
	path := oldFile(t, 0o644)
	if err := unix.Setxattr(path, "user.note", []byte("kept"), 0); err != nil {
		t.Skipf("this file system has no extended attributes: %v", err)
	}
	require.NoError(t, Write(path, []byte("new"), 0o600))
	value := make([]byte, 4)
	_, err := unix.Getxattr(path, "user.note", value)
	require.NoError(t, err)
	assert.Equal(t, "kept", string(value))
}

func TestAFileInADirectoryThatCannotBeWrittenIsWrittenInPlace(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can write any directory")
	}
	path := oldFile(t, 0o644)
	require.NoError(t, os.Chmod(filepath.Dir(path), 0o555))
	defer func() { assert.NoError(t, os.Chmod(filepath.Dir(path), 0o755)) }()
	require.NoError(t, Write(path, []byte("new"), 0o600))
	assert.Equal(t, "new", read(t, path))
}

func TestTheOwnerSurvives(t *testing.T) {
	path := oldFile(t, 0o644)
	if err := os.Chown(path, 1234, 5678); err != nil {
		t.Skipf("only root can give a file away: %v", err)
	}
	require.NoError(t, Write(path, []byte("new"), 0o600))
	owner := stat(t, path).Sys().(*syscall.Stat_t)
	assert.Equal(t, [2]uint32{1234, 5678}, [2]uint32{owner.Uid, owner.Gid})
}
