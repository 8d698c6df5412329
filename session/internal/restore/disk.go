package restore

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/internal/atomicfile"
	"github.com/acpagent/acp-agent/internal/disk"
)

// maxFileBytes is above the size of any file whose content is on record.
const maxFileBytes = 256 << 20

// file is what was found at a path.
type file struct {
	path string
	state
	content []byte
	// blocked is set if a link or a file stands where one of the path's directories was.
	// Nothing is at the path then, and nothing may be put there: it would be another file.
	blocked bool
}

func readFile(path string) (file, error) {
	f := file{path: path}
	var err error
	f.blocked, err = isBlocked(filepath.Dir(path))
	if f.blocked || err != nil {
		return f, err
	}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	if err != nil {
		return f, err
	}
	f.state = state{exists: true, mode: info.Mode(), exact: true}
	switch {
	case info.IsDir():
	case info.Mode().Type() == fs.ModeSymlink:
		var target string
		target, err = os.Readlink(path)
		f.content = []byte(target)
		f.exact = false
	case info.Mode().IsRegular() && info.Size() <= maxFileBytes:
		err = withPermission(path, 0o400, func() (err error) {
			f.content, _, err = disk.ReadHead(path, maxFileBytes)
			return err
		})
	default:
		return f, errChangedSince
	}
	f.sum = checksum(f.content)
	return f, err
}

// isBlocked looks at the part of dir that exists.
func isBlocked(dir string) (bool, error) {
	info, err := os.Lstat(dir)
	if err != nil && dir != filepath.Dir(dir) {
		return isBlocked(filepath.Dir(dir))
	}
	if err != nil || !info.IsDir() {
		return true, err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	return !strings.EqualFold(resolved, dir), err
}

// withPermission gives the owner these bits while work runs. A command may well have taken them away.
func withPermission(path string, bits fs.FileMode, work func() error) error {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&bits == bits || info.Mode().Type() == fs.ModeSymlink {
		return work()
	}
	if os.Chmod(path, info.Mode()|bits) != nil {
		return work()
	}
	err = work()
	if restored := os.Chmod(path, info.Mode()); err == nil && !errors.Is(restored, fs.ErrNotExist) {
		return restored
	}
	return err
}

func (f file) remove() error {
	return withPermission(filepath.Dir(f.path), 0o700, func() error {
		if f.mode.IsRegular() {
			return withPermission(f.path, 0o600, func() error { return atomicfile.Remove(f.path, f.content) })
		}
		err := os.Remove(f.path)
		if f.mode.IsDir() && errors.Is(err, fs.ErrExist) {
			return errNotEmpty
		}
		return err
	})
}

// createFunc makes a regular file where there is nothing.
type createFunc func(path string, content []byte, perm fs.FileMode) error

// become turns the file, which is missing or of the wanted kind, into what is wanted.
func (f file) become(wanted state, content []byte, create createFunc) error {
	var err error
	switch {
	case f.blocked:
		return errChangedSince
	case !f.exists:
		err = f.create(wanted.mode, content, create)
	case bytes.Equal(f.content, content):
		if f.mode == wanted.mode {
			return nil
		}
	case f.mode.IsRegular():
		err = withPermission(f.path, 0o600, func() error { return atomicfile.Replace(f.path, f.content, content) })
	default:
		err = f.remove()
		if err == nil {
			err = f.create(wanted.mode, content, create)
		}
	}
	if err != nil || !wanted.exact {
		return err
	}
	return setMode(f.path, wanted.mode)
}

// makeWayFor is become for a regular file that must not be written, since it may have other names.
func (f file) makeWayFor(wanted state, content []byte, create createFunc) error {
	if f.matches(wanted) {
		return nil
	}
	if err := f.remove(); err != nil {
		return err
	}
	return file{path: f.path}.become(wanted, content, create)
}

func (f file) create(mode fs.FileMode, content []byte, create createFunc) error {
	dir := filepath.Dir(f.path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return withPermission(dir, 0o700, func() error {
		switch mode.Type() {
		case fs.ModeDir:
			return os.Mkdir(f.path, mode.Perm())
		case fs.ModeSymlink:
			return os.Symlink(string(content), f.path)
		default:
			return create(f.path, content, mode.Perm())
		}
	})
}

// setMode does nothing if it can, since only a file's owner may change its mode.
func setMode(path string, mode fs.FileMode) error {
	info, err := os.Lstat(path)
	if err != nil || info.Mode() == mode || info.Mode().Type() != mode.Type() {
		return err
	}
	return os.Chmod(path, mode)
}
