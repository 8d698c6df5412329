//go:build !linux && !darwin

package tree

import (
	"io/fs"
	"os"
	"time"
)

// directory is a directory's path.
type directory string

// anywhere is the directory in which names are absolute paths.
const anywhere directory = ""

const readFlags = os.O_RDONLY

func (d directory) open(name string) (directory, error) { return directory(join(string(d), name)), nil }

func (d directory) enter(name string) (directory, error) { return d.open(name) }

func (d directory) close() {}

func (d directory) list() ([]string, error) {
	entries, err := os.ReadDir(string(d))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (d directory) stat(name string) (stamp, error) {
	info, err := os.Lstat(join(string(d), name))
	if err != nil {
		return stamp{}, err
	}
	modified := info.ModTime().UnixNano()
	now := stamp{mode: info.Mode(), size: info.Size(), mtime: modified, ctime: modified}
	if now.mode.Type() == fs.ModeSymlink {
		now.mode = fs.ModeSymlink
	}
	if now.mode.IsDir() {
		// Not every file system here gives a directory a new time with a new entry, so it is always listed.
		now.ctime = time.Now().UnixNano()
	}
	return now, nil
}

// HasOtherNames reports whether a file has hard links.
func HasOtherNames(string) bool { return false }
