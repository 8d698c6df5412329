package files

import (
	"strings"
	"sync"
	"time"
)

// editorTracker tells whether the editor or the disk has a file's newer text. The protocol
// doesn't say whether a buffer is saved, so it remembers both texts and watches which one moves.
type editorTracker struct {
	// opened is when the session began.
	opened time.Time

	mu    sync.Mutex
	pairs map[string]pair
}

// pair is a file's text on disk and in the editor, when last both were seen.
type pair struct {
	disk, buffer version
	relation     relation
}

// relation is how the editor's text relates to the disk's.
type relation int

const (
	inStep     relation = iota
	unsaved             // the editor's is newer
	stale               // the disk's is newer
	diverged            // both changed, and the editor's may or may not build on the disk's
	conflicted          // each has changes that the other lacks
)

// newPair overlooks a final newline, which some editors leave out of a buffer.
func newPair(s snapshot, inBuffer string) pair {
	p := pair{buffer: versionOf(strings.TrimSuffix(inBuffer, "\n"))}
	if s.info != nil {
		p.disk = versionOf(strings.TrimSuffix(s.onDisk.Text, "\n"))
	}
	return p
}

// compare notes a file's text on disk and in the editor, and tells from the last ones which is newer.
func (e *editorTracker) compare(path string, s snapshot, inBuffer string) relation {
	now := newPair(s, inBuffer)
	e.mu.Lock()
	defer e.mu.Unlock()
	last, known := e.pairs[path]
	if !known {
		last = pair{disk: now.disk, buffer: now.disk}
		if s.info != nil && s.info.ModTime().After(e.opened) {
			last.relation = diverged // a command may have written it behind the editor's back
		}
	}
	now.relation = last.next(now.disk, now.buffer)
	e.pairs[path] = now
	return now.relation
}

// wrote notes both versions of a file after a write through the editor.
func (e *editorTracker) wrote(path string, s snapshot, inBuffer string) {
	now := newPair(s, inBuffer)
	if now.disk != now.buffer {
		now.relation = unsaved
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pairs[path] = now
}

// next returns the relation of the versions that came after p's.
func (p pair) next(disk, buffer version) relation {
	diskChanged := disk != p.disk
	bufferChanged := buffer != p.buffer
	switch {
	case disk == buffer:
		return inStep
	case !diskChanged && !bufferChanged:
		return p.relation
	case diskChanged && bufferChanged:
		if buffer == p.disk { // the editor reloaded, but is behind again
			return stale
		}
		if disk == p.buffer { // the user saved, and typed on
			return unsaved
		}
		return diverged
	case diskChanged && (p.relation == inStep || p.relation == stale):
		return stale
	case diskChanged || p.relation == conflicted:
		return conflicted
	case p.relation == stale || p.relation == diverged:
		return diverged
	default:
		return unsaved
	}
}
