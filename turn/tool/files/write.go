package files

import (
	"bytes"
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
	version version
	// remark tells the model if that isn't simply its text on disk.
	remark string
}

// write records the change and then makes it. In that order a kill can't leave a
// write that undo doesn't know of, and undo skips a record whose write never happened.
func (l *ledger) write(ctx context.Context, c change) (result outcome, err error) {
	record := history.NewFileChange(c.path, c.before.current.Raw, c.after.Raw)
	if !c.before.version.exists {
		record.Created, record.Dirs, record.Perm = true, missingDirs(filepath.Dir(c.path)), newFilePerm
	}
	if err := c.env.Record(record); err != nil {
		return outcome{}, fmt.Errorf("nothing was written, since the change could not be recorded for undo: %w", err)
	}
	defer func() {
		if err != nil {
			for _, dir := range slices.Backward(record.Dirs) {
				_ = os.Remove(dir) // only if it is empty
			}
		}
	}()
	if len(record.Dirs) > 0 {
		if err := os.MkdirAll(filepath.Dir(c.path), newDirPerm); err != nil {
			return outcome{}, err
		}
	}
	if c.goesThroughEditor() {
		err := c.env.Buffers().Write(ctx, c.editorPath(), c.forEditor())
		if err == nil {
			return l.afterEditor(c)
		}
		if !errors.Is(err, fs.ErrNotExist) || c.before.hasUnsavedText() {
			return outcome{}, fmt.Errorf("the editor did not write %s: %w", c.name, err)
		}
	}
	return l.writeDisk(c)
}

func missingDirs(dir string) []string {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(dir) == dir {
		return nil
	}
	return append(missingDirs(filepath.Dir(dir)), dir)
}

func (l *ledger) writeDisk(c change) (outcome, error) {
	if err := atomicfile.Write(c.path, c.after.Raw, newFilePerm); err != nil {
		return outcome{}, err
	}
	if len(c.after.Raw) <= smallBytes {
		return outcome{version: l.versionOf(c.after.Text)}, nil
	}
	info, err := os.Stat(c.path)
	if err != nil {
		return outcome{}, err
	}
	return outcome{version: versionOfLarge(info)}, nil
}

// goesThroughEditor reports whether the editor should make the change: it must
// if it holds unsaved text, and may if it knows the file and won't damage it.
func (c change) goesThroughEditor() bool {
	buffers := c.env.Buffers()
	switch {
	case buffers.Write == nil:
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
		content = strings.TrimPrefix(string(c.after.Raw), text.BOM)
	}
	if strings.HasPrefix(c.before.buffer, text.BOM) {
		content = text.BOM + content
	}
	return content
}

// afterEditor finds out what the editor did with the text: it may have saved it or not, and may have formatted it.
func (l *ledger) afterEditor(c change) (outcome, error) {
	now, err := l.loadDisk(c.target)
	if err != nil {
		return outcome{}, err
	}
	sent := l.versionOf(c.after.Text)
	switch {
	case now.info != nil && bytes.Equal(now.onDisk.Raw, c.after.Raw):
		l.settle(c.path, now, c.after.Text)
		return outcome{version: sent}, nil
	case now.version == sent:
		// It saved the text with other line endings, or without the mark.
		l.settle(c.path, now, c.after.Text)
		return l.writeDisk(c)
	case now.info == nil || c.before.info != nil && bytes.Equal(now.onDisk.Raw, c.before.onDisk.Raw) && !c.savedSince(now):
		l.settle(c.path, now, c.after.Text)
		return outcome{sent, " The editor has not saved it, so commands and grep don't see the change yet."}, nil
	default:
		l.settle(c.path, now, now.onDisk.Text)
		err := c.env.Record(history.NewFileChange(c.path, c.after.Raw, now.onDisk.Raw))
		return outcome{now.version, " The editor changed the text as it saved it, so read it before you edit those lines again."}, err
	}
}

// savedSince tells an editor that didn't save from one that formatted the change away.
func (c change) savedSince(now snapshot) bool {
	return !now.info.ModTime().Equal(c.before.info.ModTime())
}
