//go:build unix && !linux

package shell

import "os"

// createUnnamed returns a temporary file that loses its name while it is still empty.
func createUnnamed() (*os.File, error) {
	file, err := os.CreateTemp("", "acp-agent-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
