package turn

import (
	"slices"
	"strings"
	"sync"

	"github.com/acpagent/acp-agent/history"
)

// touchedFiles sums up changes by file. It is safe for concurrent use.
type touchedFiles struct {
	mu    sync.Mutex
	files map[string]touchedFile
	// unknown is set if a command ran whose changes are not on record.
	unknown bool
}

// touchedFile is the net effect on a file or link.
type touchedFile struct {
	path             string
	created, deleted bool
}

func (f touchedFile) fate() string {
	switch {
	case f.created:
		return "new"
	case f.deleted:
		return "deleted"
	default:
		return "changed"
	}
}

func (t *touchedFiles) add(changes []history.FileChange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, change := range changes {
		if change.IsDir() {
			continue
		}
		if t.files == nil {
			t.files = make(map[string]touchedFile)
		}
		file, known := t.files[change.Path]
		if !known {
			file = touchedFile{path: change.Path, created: change.Created}
		}
		file.deleted = change.Deleted
		t.files[change.Path] = file
	}
}

func (t *touchedFiles) addUnknown() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unknown = true
}

// list is sorted by path, and leaves out a file that came and went.
func (t *touchedFiles) list() []touchedFile {
	t.mu.Lock()
	defer t.mu.Unlock()
	var files []touchedFile
	for _, file := range t.files {
		if !file.created || !file.deleted {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b touchedFile) int { return strings.Compare(a.path, b.path) })
	return files
}

// mayHaveChanged reports whether any file did, or may have unseen.
func (t *touchedFiles) mayHaveChanged() bool {
	t.mu.Lock()
	unknown := t.unknown
	t.mu.Unlock()
	return unknown || len(t.list()) > 0
}
