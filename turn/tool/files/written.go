package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// maxWatched is how many of the files that were written last are looked at before each step.
	maxWatched = 200
	// maxEarlier is how many of a file's earlier contents are recognized.
	maxEarlier = 32
)

// writtenFiles notices when somebody changes what the tools wrote, as a user does who rejects
// an edit in the editor's review. A model that didn't hear of it would build on code that is gone.
type writtenFiles struct {
	mu sync.Mutex
	// files ends with the one that was written last.
	files []*writtenFile
}

type writtenFile struct {
	path, name string
	// info is from the last look, and nil if the file wasn't there.
	info fs.FileInfo
	// sum is that of the content as the tools left it, and earlier are those that they replaced.
	sum     []byte
	earlier [][]byte
	// told is set from when the model hears of a change until it reads the file, so that typing is reported once.
	told bool
}

// afterCall comes after the call's hooks, so what a formatter among them did counts as the call's work.
func (w *writtenFiles) afterCall(_ context.Context, env *turn.Env, call turn.FinishedCall) string {
	switch {
	case call.Name == readName && !call.Failed:
		for _, location := range call.Locations {
			w.reread(location.Path)
		}
	case slices.Contains([]string{writeName, editName, patchName}, call.Name) && !call.Failed:
		for _, change := range call.Changes {
			w.watch(change, display(env, change.Path))
		}
	default:
		w.forget(call.Changes)
	}
	return ""
}

func (w *writtenFiles) watch(change history.FileChange, name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	file := &writtenFile{path: change.Path, name: oneLine(name), info: look(change.Path)}
	if i := w.index(change.Path); i >= 0 {
		file.earlier = w.files[i].earlier
		w.files = slices.Delete(w.files, i, i+1)
	}
	if !change.Deleted {
		file.sum = change.AfterSum
	}
	if !change.Created {
		file.earlier = appendBounded(file.earlier, change.BeforeSum, maxEarlier)
	}
	w.files = appendBounded(w.files, file, maxWatched)
}

// appendBounded drops the first item if the list would be longer than limit.
func appendBounded[T any](list []T, item T, limit int) []T {
	if len(list) == limit {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, item)
}

func (w *writtenFiles) index(path string) int {
	return slices.IndexFunc(w.files, func(file *writtenFile) bool { return file.path == path })
}

// forget is for changes that the model knows of, or that left the conversation with their turn.
func (w *writtenFiles) forget(changes []history.FileChange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, change := range changes {
		if i := w.index(change.Path); i >= 0 {
			w.files = slices.Delete(w.files, i, i+1)
		}
	}
}

func (w *writtenFiles) reread(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := w.index(path); i >= 0 && w.files[i].told {
		file := w.files[i]
		file.told = false
		file.info = look(path)
		file.sum = sumOf(path)
	}
}

// news says what has become of the files. It opens only those whose size or time has changed.
func (w *writtenFiles) news() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var lines []string
	for _, file := range w.files {
		if fate := file.fate(); fate != "" {
			file.told = true
			lines = append(lines, "- "+file.name+" "+fate)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "[Since you changed these files, somebody else has: the user, unless it was the check, a job or a command of yours. " +
		"Don't put back what the user took out unless asked, and read a file before you rely on it.\n" + strings.Join(lines, "\n") + "]"
}

// fate is empty unless there is something new to tell.
func (f *writtenFile) fate() string {
	if f.told {
		return ""
	}
	last := f.info
	f.info = look(f.path)
	if last == nil && f.info == nil || last != nil && f.info != nil && isUnchanged(last, f.info) {
		return ""
	}
	sum := sumOf(f.path)
	switch {
	case f.info == nil:
		return "was deleted"
	case sum != nil && bytes.Equal(sum, f.sum):
		return ""
	case slices.ContainsFunc(f.earlier, func(earlier []byte) bool { return bytes.Equal(sum, earlier) }):
		return "is back as it was before your change"
	default:
		return "was changed"
	}
}

func look(path string) fs.FileInfo {
	info, _ := os.Lstat(path)
	return info
}

func isUnchanged(a, b fs.FileInfo) bool {
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && os.SameFile(a, b)
}

// sumOf returns a file's sum as a [history.FileChange] has it, or nil if it is gone or too large to read in passing.
func sumOf(path string) []byte {
	content, _, err := disk.ReadHead(path, smallBytes+1)
	if err != nil || len(content) > smallBytes {
		return nil
	}
	sum := sha256.Sum256(content)
	return sum[:]
}
