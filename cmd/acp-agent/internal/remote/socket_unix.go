//go:build unix

package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// umaskMu keeps two calls from restoring each other's mask.
var umaskMu sync.Mutex

func listenUnix(path string) (net.Listener, error) {
	if limit := len(syscall.RawSockaddrUnix{}.Path) - 1; len(path) > limit {
		return nil, fmt.Errorf("a socket's path can have at most %d bytes", limit)
	}
	defer lockDirectory(filepath.Dir(path))()
	if err := removeStale(path); err != nil {
		return nil, err
	}
	// Only the mask makes a socket private from its first instant on every Unix. It is the
	// whole process's, but can only make a file that is created meanwhile more private.
	umaskMu.Lock()
	mask := syscall.Umask(0o077)
	socket, err := net.Listen("unix", path)
	syscall.Umask(mask)
	umaskMu.Unlock()
	if err != nil {
		return nil, err
	}
	// A directory's default ACL overrides the mask.
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket, nil
}

// removeStale removes path only if it is a socket on which nothing listens.
func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return errors.New("the path exists and isn't a socket")
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err == nil {
		_ = conn.Close()
		return errors.New("another server is listening there")
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("the socket may be in use: %w", err)
	}
	return os.Remove(path)
}

// lockDirectory keeps servers that start together from each finding a socket
// stale and removing the other's. Anyone who can read a directory can hold its
// lock, and not every file system has one, so it is given up after two seconds.
func lockDirectory(path string) (unlock func()) {
	dir, err := os.Open(path)
	if err != nil {
		return func() {}
	}
	for range 200 {
		if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return func() { _ = dir.Close() }
}
