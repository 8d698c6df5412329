package diagnostics

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/internal/text"
	"github.com/acpagent/acp-agent/turn/tool/diagnostics/internal/lsp"
)

const (
	// maxFileBytes is the size of the largest file that is checked.
	maxFileBytes = 1 << 20
	// maxEditBytes bounds the text that is read for one tool call, which may have changed thousands of files.
	maxEditBytes = 16 << 20
)

// edit is what became of one file.
type edit struct {
	path string
	// before and after are its texts, in the form of [text.Document.Text].
	before, after    string
	created, deleted bool
	// unexamined is set if the texts are missing: the file is too large, is not text,
	// has changed again, or is not of the kind that the server in question checks.
	unexamined bool
}

// editsOf rebuilds the texts from the record of changes and the disk, in order of each file's first change.
func editsOf(changes []history.FileChange) []edit {
	var order []string
	byPath := map[string][]history.FileChange{}
	for _, change := range changes {
		if byPath[change.Path] == nil {
			order = append(order, change.Path)
		}
		byPath[change.Path] = append(byPath[change.Path], change)
	}
	edits := make([]edit, len(order))
	room := maxEditBytes
	for i, path := range order {
		edits[i] = editOf(byPath[path], min(room, maxFileBytes))
		room = max(0, room-len(edits[i].before)-len(edits[i].after))
	}
	return edits
}

// editOf takes the changes of one file.
func editOf(changes []history.FileChange, limit int) edit {
	e := edit{path: changes[0].Path, created: changes[0].Created, unexamined: true}
	after, _, err := disk.ReadHead(e.path, int64(limit)+1)
	e.deleted = errors.Is(err, fs.ErrNotExist)
	if err != nil && !e.deleted || len(after) > limit {
		return e
	}
	before, known := contentBefore(changes, after)
	if !known || len(before) > limit {
		return e
	}
	oldDocument, wasText := text.Decode(before)
	newDocument, isText := text.Decode(after)
	if wasText && isText {
		e.before = oldDocument.Text
		e.after = newDocument.Text
		e.unexamined = false
	}
	return e
}

// contentBefore takes a file's changes back, in memory.
func contentBefore(changes []history.FileChange, content []byte) (before []byte, known bool) {
	if changes[0].Created {
		return nil, true
	}
	for _, change := range slices.Backward(changes) {
		content, known = change.Revert(content)
		if !known {
			return nil, false
		}
	}
	return content, true
}

// readText returns the text of a file, unless it is missing, too large or not text.
func readText(path string) (string, bool) {
	raw, _, err := disk.ReadHead(path, maxFileBytes+1)
	if err != nil || len(raw) > maxFileBytes {
		return "", false
	}
	document, isText := text.Decode(raw)
	return document.Text, isText
}

// withoutTexts is the edit for a server that only needs to know that it happened.
func (e edit) withoutTexts() edit {
	return edit{path: e.path, created: e.created, deleted: e.deleted, unexamined: true}
}

// followedBy joins two edits of one file.
func (e edit) followedBy(next edit) edit {
	next.before = e.before
	next.created = e.created
	return next
}

func (e edit) event() lsp.Event {
	switch {
	case e.deleted:
		return lsp.Deleted
	case e.created:
		return lsp.Created
	}
	return lsp.Changed
}

// lines returns the first and the last line of the old text that the edit touched, counting from zero.
func (e edit) lines() (first, last int) {
	start := text.FirstDifference(e.before, e.after)
	end := len(e.before)
	for newEnd := len(e.after); end > start && newEnd > start && e.before[end-1] == e.after[newEnd-1]; newEnd-- {
		end--
	}
	return strings.Count(e.before[:start], "\n"), strings.Count(e.before[:end], "\n")
}
