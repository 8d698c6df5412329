package acptest

import (
	"context"
	"maps"
	"os"
	"path/filepath"

	"github.com/acpagent/acp-agent/acp/client"
)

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

func (e *Editor) readFile(_ context.Context, file client.File) (string, error) {
	if text, open := e.Buffers()[file.Path]; open {
		return text, nil
	}
	data, err := os.ReadFile(file.Path)
	return string(data), err
}

func (e *Editor) writeFile(_ context.Context, file client.File, text string) error {
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(file.Path, []byte(text), 0o666); err != nil {
		return err
	}
	e.change(func() { e.buffers[file.Path] = text })
	return nil
}
