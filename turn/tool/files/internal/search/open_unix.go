//go:build unix

package search

import (
	"errors"
	"io"
	"syscall"
)

// descriptor is a file without the poller and finalizer of [os.File], which cost as much as searching a small one.
type descriptor int

// open neither blocks nor follows a link, should one have taken the file's place since it was listed.
func open(path string) (io.ReadCloser, error) {
	for {
		fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
		if !errors.Is(err, syscall.EINTR) {
			return descriptor(fd), err
		}
	}
}

func (d descriptor) Read(buffer []byte) (int, error) {
	for {
		n, err := syscall.Read(int(d), buffer)
		switch {
		case n > 0:
			return n, nil
		case err == nil:
			return 0, io.EOF
		case !errors.Is(err, syscall.EINTR):
			return 0, err
		}
	}
}

func (d descriptor) Close() error { return syscall.Close(int(d)) }
