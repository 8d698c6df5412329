package turn

import (
	"cmp"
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
	// beforeJobs is the fingerprint of the files when the first command went on in the background.
	beforeJobs string
	// clock counts the calls of add.
	clock int
}

// touchedFile is the net effect on a file or link.
type touchedFile struct {
	path             string
	created, deleted bool
	// rewritten is the clock at its last change. A command's making it doesn't count, since a check leaves much behind.
	rewritten int
	// unsaved is set if the disk didn't get its last change, to the sum of what the disk had.
	unsaved string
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

func (t *touchedFiles) add(changes []history.FileChange, byCommand bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clock++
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
		file.unsaved = ""
		if !byCommand || !change.Created {
			file.rewritten = t.clock
		}
		t.files[change.Path] = file
	}
}

func (t *touchedFiles) addUnknown() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unknown = true
}

func (t *touchedFiles) now() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.clock
}

func (t *touchedFiles) noteUnsaved(path, sum string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if file, known := t.files[path]; known {
		file.unsaved = sum
		t.files[path] = file
	}
}

func (t *touchedFiles) noteJob(fingerprint string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.beforeJobs = cmp.Or(t.beforeJobs, fingerprint)
}

// allowForJobs takes the files for changed if they differ from what a job began with. It calls fingerprint only if there was one.
func (t *touchedFiles) allowForJobs(fingerprint func() string) {
	t.mu.Lock()
	before := t.beforeJobs
	t.mu.Unlock()
	if before != "" && before != fingerprint() {
		t.addUnknown()
	}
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
