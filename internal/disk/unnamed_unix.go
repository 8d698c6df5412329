//go:build unix && !linux

package disk

import "os"

// Unnamed returns a temporary file in dir that loses its name while it is still empty.
func Unnamed(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "acp-agent-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
