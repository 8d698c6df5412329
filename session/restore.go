package session

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/atomicfile"
	"github.com/acpagent/acp-agent/turn"
)

type direction bool

const (
	backward direction = false
	forward  direction = true
)

var (
	errChangedSince = errors.New("it has changed since")
	errUnsaved      = errors.New("it has unsaved changes in the editor")
)

// fileHistory is one turn's changes to one file, oldest first.
type fileHistory []history.FileChange

// with adds a change. If that found the file as the last one did, the last was never made, or was taken back.
func (f fileHistory) with(change history.FileChange) fileHistory {
	if last := f[len(f)-1]; !last.Created && !change.Created && bytes.Equal(last.BeforeSum, change.BeforeSum) {
		f = f[:len(f)-1]
	}
	return append(f, change)
}

// version is a state of a file.
type version struct {
	exists  bool
	content []byte
}

func (v version) equal(other version) bool {
	return v.exists == other.exists && bytes.Equal(v.content, other.content)
}

// move takes the file to where it was before or after the turn, unless anything else has changed it.
func (f fileHistory) move(ctx context.Context, way direction, editor editorFile, events []history.Event) error {
	onDisk, err := readVersion(f[0].Path)
	if err != nil {
		return err
	}
	wanted, known := f.travel(onDisk, way)
	if buffer, differs := editor.read(ctx, onDisk); differs {
		inEditor, knownInEditor := f.travel(buffer, way)
		if !knownInEditor {
			return errUnsaved
		}
		// An editor that doesn't save has the turn's text in its buffer, and the disk is as some turn found it.
		behind := known && wanted.equal(onDisk) || !known && wasFound(events, f[0].Path, onDisk)
		if behind && inEditor.exists && !inEditor.equal(buffer) && editor.Write != nil {
			return editor.Write(ctx, editor.path, string(inEditor.content))
		}
	}
	if !known {
		return errChangedSince
	}
	return f.write(onDisk, wanted)
}

// wasFound reports whether any change of the session began from this version of the file.
func wasFound(events []history.Event, path string, v version) bool {
	return slices.ContainsFunc(events, func(e history.Event) bool {
		if e.Change == nil || e.Change.Path != path {
			return false
		}
		_, ok := step(v, *e.Change, forward)
		return ok
	})
}

// travel follows the changes from a version to the far end. The version may be
// any that the turn knew, since a recorded write may never have happened.
func (f fileHistory) travel(v version, way direction) (version, bool) {
	changes := slices.Clone(f)
	if way == backward {
		slices.Reverse(changes)
	}
	arrived := false
	for _, change := range changes {
		if next, ok := step(v, change, way); ok {
			v, arrived = next, true
		} else {
			_, arrived = step(v, change, !way)
		}
	}
	return v, arrived
}

func step(v version, change history.FileChange, way direction) (version, bool) {
	if way == backward {
		content, ok := change.Revert(v.content)
		return version{exists: !change.Created, content: content}, ok && v.exists
	}
	content, ok := change.Apply(v.content)
	return version{exists: true, content: content}, ok && v.exists != change.Created
}

func (f fileHistory) write(current, wanted version) error {
	first := f[0]
	if wanted.exists {
		if wanted.equal(current) {
			return nil
		}
		if err := os.MkdirAll(filepath.Dir(first.Path), 0o777); err != nil {
			return err
		}
		return atomicfile.Write(first.Path, wanted.content, cmp.Or(first.Perm, 0o666))
	}
	if err := os.Remove(first.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, dir := range slices.Backward(first.Dirs) {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			_ = os.Remove(dir) // it stays if anything else is in it
		}
	}
	return nil
}

// readVersion refuses a path that has become a link or lies behind one: it now names another file.
func readVersion(path string) (version, error) {
	for existing := path; ; existing = filepath.Dir(existing) {
		info, err := os.Lstat(existing)
		if errors.Is(err, fs.ErrNotExist) && existing != filepath.Dir(existing) {
			continue
		}
		if err != nil {
			return version{}, err
		}
		if resolved, err := filepath.EvalSymlinks(existing); err != nil || !strings.EqualFold(resolved, existing) {
			return version{}, errChangedSince
		}
		if existing != path {
			return version{}, nil
		}
		if !info.Mode().IsRegular() {
			return version{}, errChangedSince
		}
		content, err := os.ReadFile(path)
		return version{exists: true, content: content}, err
	}
}

// editorFile is a file under the path by which the editor knows it.
type editorFile struct {
	turn.Buffers
	path string
}

// read returns the editor's text if that differs from the disk by more than editors normalise.
func (e editorFile) read(ctx context.Context, onDisk version) (version, bool) {
	if e.Read == nil || !utf8.Valid(onDisk.content) {
		return version{}, false
	}
	text, err := e.Read(ctx, e.path)
	if err != nil || normalised(text) == normalised(string(onDisk.content)) {
		return version{}, false
	}
	return version{exists: true, content: []byte(text)}, true
}

func normalised(text string) string {
	return strings.TrimRight(strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n"), "\n")
}
