package atomicfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
)

// overwrite writes into the file itself.
func overwrite(path string, data []byte, guard *guard) error {
	before, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if guard != nil && !bytes.Equal(before, guard.content) {
		return ErrChanged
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
