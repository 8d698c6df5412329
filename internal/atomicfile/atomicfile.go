// Package atomicfile replaces a file's content and leaves the rest of it alone.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const maxLinks = 40

// ErrReadOnly is the error for a file that nobody has the permission to write.
var ErrReadOnly = errors.New("the file is read-only")

// errIrreplaceable says that a new file could not stand in for the old one.
var errIrreplaceable = errors.New("the file can't be replaced")

// Write makes data the content of the regular file at path, or of the one that
// path links to. A new file gets perm, less the umask; its directory must exist.
// An old one keeps its mode, owner and extended attributes.
//
// Readers see the old content or the new, except where only a write in place
// can keep the file what it is: it has hard links or another owner, is a mount
// point, or its directory can't be written. A failure then puts the old content back.
func Write(path string, data []byte, perm fs.FileMode) error {
	if err := write(path, data, perm); err != nil {
		// The cause may name the temporary file, which means nothing to the caller.
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		return &fs.PathError{Op: "write", Path: path, Err: err}
	}
	return nil
}

func write(path string, data []byte, perm fs.FileMode) error {
	path, old, err := follow(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return replace(path, data, perm, nil)
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return errors.New("not a regular file")
	case old.Mode().Perm()&0o222 == 0:
		return ErrReadOnly
	}
	// A rename needs no leave to write the file, so opening it is what checks that.
	linked, err := hasOtherNames(path)
	if err != nil {
		return err
	}
	if !linked {
		if err := replace(path, data, 0o600, old); !errors.Is(err, errIrreplaceable) {
			return err
		}
	}
	return overwrite(path, data)
}

// follow returns where path's links lead, even if nothing is there.
func follow(path string) (string, fs.FileInfo, error) {
	for range maxLinks {
		info, err := os.Lstat(path)
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			return path, info, err
		}
		target, err := os.Readlink(path)
		if err != nil {
			return "", nil, err
		}
		if !filepath.IsAbs(target) {
			target = sibling(path, target)
		}
		path = target
	}
	return "", nil, errors.New("too many levels of links")
}

// sibling doesn't clean its result, since that would read "link/.." wrongly.
func sibling(path, name string) string {
	dir, _ := filepath.Split(path)
	return dir + name
}

// replace renames a new file over path. old is nil if nothing is there.
func replace(path string, data []byte, perm fs.FileMode, old fs.FileInfo) (err error) {
	temp, err := os.OpenFile(sibling(path, ".tmp-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if old != nil && errors.Is(err, fs.ErrPermission) {
		return errIrreplaceable
	} else if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = temp.Close()
			_ = os.Remove(temp.Name())
		}
	}()
	if _, err := temp.Write(data); err != nil {
		return err
	}
	// This comes after the write, which would clear a set-user-ID bit.
	if old != nil && inherit(temp, path, old) != nil {
		return errIrreplaceable
	}
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err = os.Rename(temp.Name(), path); err != nil && old != nil {
		return errIrreplaceable
	}
	return err
}

func overwrite(path string, data []byte) error {
	before, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(fillOrRestore(file, data, before), file.Close())
}

// content is the part of [os.File] that a write in place needs.
type content interface {
	WriteAt(data []byte, offset int64) (int, error)
	Truncate(size int64) error
	Sync() error
}

func fillOrRestore(file content, data, before []byte) error {
	err := fill(file, data)
	if err != nil && fill(file, before) != nil {
		return fmt.Errorf("%s, and the old content could not be put back", err.Error())
	}
	return err
}

// fill truncates last, so that the blocks for the old content stay allocated on a full disk.
func fill(file content, data []byte) error {
	if _, err := file.WriteAt(data, 0); err != nil {
		return err
	}
	if err := file.Truncate(int64(len(data))); err != nil {
		return err
	}
	return file.Sync()
}
