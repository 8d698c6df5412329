//go:build linux || darwin

package tree

import (
	"errors"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// directory is an open directory. Asking it for a name costs the system far less than following a whole path.
type directory int

// anywhere is the directory in which names are absolute paths.
const anywhere directory = unix.AT_FDCWD

const readFlags = os.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK

// uninterrupted repeats a call that a signal cut short, as happens on network file systems.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (d directory) open(name string) (directory, error) { return d.openAs(name, readFlags) }

// enter is open for a directory that won't be listed.
func (d directory) enter(name string) (directory, error) { return d.openAs(name, readFlags|namesOnly) }

func (d directory) openAs(name string, flags int) (directory, error) {
	var fd int
	err := uninterrupted(func() (err error) {
		fd, err = unix.Openat(int(d), name, flags|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		return err
	})
	return directory(fd), err
}

func (d directory) close() { _ = unix.Close(int(d)) }

func (d directory) list() (names []string, err error) {
	if runtime.GOOS == "darwin" { // where ReadDirent starts over for each buffer
		return d.listAsFile()
	}
	buffer := make([]byte, 8<<10)
	for {
		var n int
		err := uninterrupted(func() (err error) {
			n, err = unix.ReadDirent(int(d), buffer)
			return err
		})
		if n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// listAsFile opens the directory again, since a file closes its descriptor.
func (d directory) listAsFile() ([]string, error) {
	again, err := d.open(".")
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(again), ".")
	defer file.Close()
	return file.Readdirnames(-1)
}

func (d directory) stat(name string) (stamp, error) {
	var st unix.Stat_t
	err := uninterrupted(func() error { return unix.Fstatat(int(d), name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	now := stamp{mode: fileMode(&st), size: st.Size, mtime: st.Mtim.Nano(), ctime: st.Ctim.Nano(), inode: st.Ino}
	now.linked = st.Nlink > 1 && !now.mode.IsDir()
	return now, err
}

func fileMode(st *unix.Stat_t) fs.FileMode {
	mode := fs.FileMode(st.Mode).Perm()
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		return fs.ModeSymlink
	default:
		return fs.ModeDevice
	}
	if st.Mode&unix.S_ISUID != 0 {
		mode |= fs.ModeSetuid
	}
	if st.Mode&unix.S_ISGID != 0 {
		mode |= fs.ModeSetgid
	}
	if st.Mode&unix.S_ISVTX != 0 {
		mode |= fs.ModeSticky
	}
	return mode
}

// HasOtherNames reports whether a file has hard links.
func HasOtherNames(path string) bool {
	var st unix.Stat_t
	return uninterrupted(func() error { return unix.Lstat(path, &st) }) == nil && st.Nlink > 1
}
