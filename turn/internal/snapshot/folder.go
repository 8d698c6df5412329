package snapshot

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/internal/paths"
)

// The files of a session's folder. All but the last are dropped when its process is done with them.
const (
	copiesName = "copies"
	indexName  = "index"
	markerName = "running"
	lockName   = "lock"
	keptName   = "kept"
)

// recoverableFor is how long the copies wait for a session that was killed during a command to be loaded again.
const recoverableFor = 30 * 24 * time.Hour

// folder is where one session's files go. With no parent, they have no names.
type folder struct {
	parent string
	key    string
}

func folderOf(dir, session string) folder { return folder{parent: dir, key: paths.Key(session)} }

// Forget removes all that is kept in dir for a session, which must not be open.
func Forget(dir, session string) error {
	if dir == "" {
		return nil
	}
	return os.RemoveAll(folderOf(dir, session).path(""))
}

func (f folder) path(name string) string { return filepath.Join(f.parent, f.key, name) }

func (f folder) open(name string) (*os.File, error) {
	if f.parent == "" {
		return unnamed()
	}
	if err := os.MkdirAll(f.path(""), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(f.path(name), os.O_RDWR|os.O_CREATE, 0o600)
}

// unnamed prefers /var/tmp on Linux, where /tmp is often held in memory.
func unnamed() (*os.File, error) {
	if runtime.GOOS == "linux" && os.Getenv("TMPDIR") == "" {
		if file, err := disk.Unnamed("/var/tmp"); err == nil {
			return file, nil
		}
	}
	return disk.Unnamed(os.TempDir())
}

var errInUse = errors.New("another process is using the session's copies")

// lock tells other processes that the folder, which exists, is in use.
func (f folder) lock() (*flock.Flock, error) {
	lock := flock.New(f.path(lockName))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = errInUse
	}
	return lock, err
}

// clear removes the copies of the project, gives up the lock, and removes the folder unless it has kept contents.
func (f folder) clear(lock *flock.Flock) {
	for _, name := range []string{markerName, indexName, copiesName} {
		_ = os.Remove(f.path(name))
	}
	_ = lock.Close()
	_ = os.Remove(f.path(lockName))
	_ = os.Remove(f.path(""))
}

// sweep clears the folders beside f whose processes were killed, as editors do, unless a command was running.
func (f folder) sweep() {
	entries, _ := os.ReadDir(f.parent)
	for _, entry := range entries {
		other := folder{parent: f.parent, key: entry.Name()}
		if _, err := os.Lstat(other.path(copiesName)); err != nil || other == f {
			continue
		}
		lock, err := other.lock()
		if err != nil {
			continue
		}
		marker, err := os.Lstat(other.path(markerName))
		if err == nil && marker.Size() > 0 && time.Since(marker.ModTime()) < recoverableFor {
			_ = lock.Close()
		} else {
			other.clear(lock)
		}
	}
}
