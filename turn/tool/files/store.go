package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/atomicfile"
	"github.com/acpagent/acp-agent/internal/text"
)

// newFilePerm and newDirPerm are narrowed by the umask.
const (
	newFilePerm = 0o666
	newDirPerm  = 0o777
)

// outcome is what a write left.
type outcome struct {
	text    string
	version version
	// dirs are the directories that were made for the file, outermost first.
	dirs []string
	// remark tells the model if that isn't simply its text on disk.
	remark string
}

// store records the change and then makes it. In that order a kill can't leave a
// write that undo doesn't know of, and undo skips a record whose write never happened.
func (f *fileTools) store(ctx context.Context, c change) (outcome, error) {
	record := c.record()
	if err := c.env.Record(record); err != nil {
		return outcome{}, fmt.Errorf("%s was not written, since the change could not be recorded for undo: %w", c.name, err)
	}
	result, err := f.write(ctx, c)
	if err != nil {
		removeEmpty(record.Dirs)
	}
	if errors.Is(err, atomicfile.ErrChanged) {
		err = errChangedMeanwhile(c.target)
	}
	result.dirs = record.Dirs
	return result, err
}

func (c change) record() history.FileChange {
	record := history.NewFileChange(c.path, c.before.current.Raw, c.after.Raw)
	switch {
	case c.deletes:
		record.Deleted = true
		record.Modes = &history.FileModes{Before: c.before.info.Mode()}
	case !c.before.version.exists:
		record.Created = true
		record.Dirs = missingDirs(filepath.Dir(c.path))
		record.Perm = newFilePerm
		if c.perm != 0 {
			record.Modes = &history.FileModes{After: c.perm}
		}
	case c.perm != 0 && c.before.info != nil:
		record.Modes = &history.FileModes{Before: c.before.info.Mode(), After: c.perm}
	}
	return record
}

func missingDirs(dir string) []string {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(dir) == dir {
		return nil
	}
	return append(missingDirs(filepath.Dir(dir)), dir)
}

func removeEmpty(dirs []string) {
	for _, dir := range slices.Backward(dirs) {
		_ = os.Remove(dir) // it stays if anything is in it
	}
}

func (f *fileTools) write(ctx context.Context, c change) (outcome, error) {
	if c.before.info == nil {
		if err := os.MkdirAll(filepath.Dir(c.path), newDirPerm); err != nil {
			return outcome{}, err
		}
	}
	if c.goesThroughEditor() {
		err := c.env.Buffers().Write(ctx, c.editorPath(), c.forEditor())
		if err == nil {
			return f.afterEditor(c)
		}
		if !errors.Is(err, fs.ErrNotExist) || c.before.hasUnsavedText() {
			return outcome{}, fmt.Errorf("the editor did not write %s: %w", c.name, err)
		}
	}
	return c.writeDisk(c.before)
}

// writeDisk fails with [atomicfile.ErrChanged] unless the file is still as it was found.
func (c change) writeDisk(found snapshot) (outcome, error) {
	var err error
	switch {
	case c.deletes:
		return outcome{}, atomicfile.Remove(c.path, found.onDisk.Raw)
	case found.info != nil:
		err = atomicfile.Replace(c.path, found.onDisk.Raw, c.after.Raw)
	default:
		err = atomicfile.Create(c.path, c.after.Raw, cmp.Or(c.perm, newFilePerm))
	}
	if err != nil {
		return outcome{}, err
	}
	if c.perm != 0 {
		_ = os.Chmod(c.path, c.perm) // this undoes the umask, on a file system that has modes
	}
	if len(c.after.Raw) <= smallBytes {
		return outcome{text: c.after.Text, version: versionOf(c.after.Text)}, nil
	}
	info, err := os.Stat(c.path)
	if err != nil {
		return outcome{}, err
	}
	return outcome{text: c.after.Text, version: versionOfLarge(info)}, nil
}

// goesThroughEditor reports whether the editor should make the change: it must
// if it holds unsaved text, and may if it knows the file and won't damage it.
func (c change) goesThroughEditor() bool {
	buffers := c.env.Buffers()
	switch {
	case buffers.Write == nil || c.deletes || c.perm != 0:
		return false
	case c.before.hasUnsavedText():
		return true
	case !c.before.suitsEditor() || !c.before.onDisk.Uniform() || !c.after.Uniform() || len(c.after.Raw) > smallBytes:
		return false
	case c.before.inEditor:
		return true
	default:
		_, inside := c.root()
		return inside && (c.before.info == nil || buffers.Read == nil) && !bytes.Contains(c.after.Raw, []byte{'\r'})
	}
}

// forEditor returns the new text in the form that the editor gave the old.
// Some keep CRLF and the byte order mark in a buffer, and some add them on saving.
func (c change) forEditor() string {
	content := c.after.Text
	if strings.Contains(c.before.buffer, "\r\n") {
		content = string(text.TrimBOM(c.after.Raw))
	}
	if strings.HasPrefix(c.before.buffer, text.BOM) {
		content = text.BOM + content
	}
	return content
}

// afterEditor finds out what the editor did with the text: it may have saved it or not, and may have formatted it.
func (f *fileTools) afterEditor(c change) (outcome, error) {
	now, err := f.loadDisk(c.target)
	if err != nil {
		return outcome{}, err
	}
	sent := outcome{text: c.after.Text, version: versionOf(c.after.Text)}
	switch {
	case now.info != nil && bytes.Equal(now.onDisk.Raw, c.after.Raw):
		f.editor.wrote(c.path, now, sent.text)
		return sent, nil
	case now.version == sent.version:
		// It saved the text with other line endings, or without the mark.
		f.editor.wrote(c.path, now, sent.text)
		return c.writeDisk(now)
	case now.info == nil || c.before.info != nil && bytes.Equal(now.onDisk.Raw, c.before.onDisk.Raw) && !c.savedSince(now):
		f.editor.wrote(c.path, now, sent.text)
		sent.remark = "The editor has not saved it, so commands and grep don't see the change yet."
		return sent, nil
	default:
		f.editor.wrote(c.path, now, now.onDisk.Text)
		formatted := outcome{text: now.onDisk.Text, version: now.version}
		formatted.remark = "The editor changed the text as it saved it, so read it before you edit those lines again."
		return formatted, c.env.Record(history.NewFileChange(c.path, c.after.Raw, now.onDisk.Raw))
	}
}

// savedSince tells an editor that didn't save from one that formatted the change away.
func (c change) savedSince(now snapshot) bool {
	return !now.info.ModTime().Equal(c.before.info.ModTime())
}
