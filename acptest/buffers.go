package acptest

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/internal/client"
)

const codeNotFound = -32002

// Buffers returns the open files: those of [Options.Buffers], and those that the agent wrote through the editor.
func (e *Editor) Buffers() map[string]string {
	return read(e, func() map[string]string { return maps.Clone(e.buffers) })
}

// SetBuffer changes a file in the editor without saving it. The editor must have [Options.Buffers].
func (e *Editor) SetBuffer(path, text string) {
	e.t.Helper()
	if e.options.Buffers == nil {
		e.t.Fatalf("acptest: SetBuffer needs Options.Buffers")
	}
	e.change(func() { e.buffers[path] = text })
}

func (e *Editor) readFile(_ context.Context, file client.FileRequest) (string, error) {
	text, open := e.Buffers()[file.Path]
	if !open {
		data, err := os.ReadFile(file.Path)
		if errors.Is(err, fs.ErrNotExist) {
			return "", &client.Error{Code: codeNotFound, Message: "Resource not found: " + file.Path}
		} else if err != nil {
			return "", err
		}
		text = string(data)
	}
	lines := strings.SplitAfter(text, "\n")
	lines = lines[min(max(file.Line-1, 0), len(lines)):]
	if file.Limit > 0 {
		lines = lines[:min(file.Limit, len(lines))]
	}
	return strings.Join(lines, ""), nil
}

func (e *Editor) writeFile(_ context.Context, file client.FileRequest) error {
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(file.Path, []byte(file.Content), 0o666); err != nil {
		return err
	}
	e.change(func() { e.buffers[file.Path] = file.Content })
	return nil
}
