//go:build linux || darwin

package atomicfile

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// copyAttributes copies the extended attributes that it may. On Linux they include access lists.
func copyAttributes(temp *os.File, path string) {
	names, _ := sized(func(buffer []byte) (int, error) { return unix.Listxattr(path, buffer) })
	for name := range strings.FieldsFuncSeq(string(names), func(r rune) bool { return r == 0 }) {
		if value, ok := sized(func(buffer []byte) (int, error) { return unix.Getxattr(path, name, buffer) }); ok {
			_ = unix.Fsetxattr(int(temp.Fd()), name, value, 0)
		}
	}
}

// sized calls get once for the size and once for the bytes.
func sized(get func(buffer []byte) (int, error)) ([]byte, bool) {
	size, err := get(nil)
	if err != nil || size == 0 {
		return nil, err == nil
	}
	buffer := make([]byte, size)
	size, err = get(buffer)
	if err != nil {
		return nil, false
	}
	return buffer[:size], true
}
