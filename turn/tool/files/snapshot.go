package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/aymanbagabas/go-udiff"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/internal/text"
)

const (
	// smallBytes is the most that is read whole to be shown, or goes through the editor.
	smallBytes = 1 << 20
	// editBytes is the most that is read whole to be changed.
	editBytes = 32 << 20
)

// snapshot is a file at one moment, on disk and in the editor.
type snapshot struct {
	info   fs.FileInfo // nil if the file is not on disk
	onDisk text.Document
	binary bool

	inEditor bool
	buffer   string
	standing standing

	// current is the newer of the two, in the form that it has or would have on disk.
	current text.Document
	version version
}

// load reads the target from the disk and, if the editor can be trusted with it, from there too.
func (l *ledger) load(ctx context.Context, t target) (snapshot, error) {
	s, err := l.loadDisk(t)
	read := t.env.Buffers().Read
	if err != nil || read == nil || !s.suitsEditor() {
		return s, err
	}
	buffer, err := read(ctx, t.editorPath())
	if err != nil || s.info == nil && buffer == "" {
		// Editors refuse files outside their project, and some take a missing one for empty.
		return s, context.Cause(ctx)
	}
	s.inEditor, s.buffer = true, buffer
	inBuffer := text.Normalize(buffer)
	s.standing = l.compare(t.path, s, inBuffer)
	if s.hasUnsavedText() {
		s.current, err = s.onDisk.Rewrite(ctx, buffer)
		if err != nil {
			return s, err
		}
		s.version = l.versionOf(inBuffer)
	}
	return s, nil
}

func (l *ledger) loadDisk(t target) (snapshot, error) {
	raw, info, err := disk.ReadHead(t.path, editBytes+1)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return snapshot{}, nil
	case err != nil:
		return snapshot{}, err
	case len(raw) > editBytes:
		return snapshot{}, fmt.Errorf("%s is over the limit of %d MiB for the file tools; use a command", t.name, editBytes>>20)
	}
	document, isText := text.Decode(raw)
	s := snapshot{info: info, onDisk: document, binary: !isText, current: document, version: l.versionOf(document.Text)}
	if info.Size() > smallBytes {
		s.version = versionOfLarge(info)
	}
	return s, nil
}

func (s snapshot) suitsEditor() bool {
	return !s.binary && len(s.onDisk.Raw) <= smallBytes && s.onDisk.Portable()
}

func (s snapshot) hasUnsavedText() bool { return s.standing != inStep && s.standing != stale }

// sameAs reports whether a change that was worked out for other is still right.
func (s snapshot) sameAs(other snapshot) bool {
	if s.hasUnsavedText() && !bytes.Equal(s.onDisk.Raw, other.onDisk.Raw) {
		return false
	}
	return s.version.exists == other.version.exists && bytes.Equal(s.current.Raw, other.current.Raw)
}

// note tells the model which version it is shown, if there are two. A comparison takes at most room bytes.
func (s snapshot) note(room int) string {
	advice := "An edit will save the editor's over the disk's."
	switch s.standing {
	case inStep:
		return ""
	case unsaved:
		return "[This is the editor's unsaved text. Commands and grep see a different file on disk.]\n"
	case stale:
		return "[This is the file on disk. The editor still shows an older version.]\n"
	case conflicted:
		advice = "It can't be edited until the user saves or reloads it."
	case diverged:
	}
	comparison := clip.Middle(udiff.Unified("disk", "editor", s.onDisk.Text, s.current.Text), room, "")
	return fmt.Sprintf("[The file changed both on disk and in the editor. %s They differ like this:\n%sThe editor's text follows.]\n", advice, comparison)
}
