package files

import (
	"hash/maphash"
	"io/fs"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// ledger is what one session remembers of its files.
type ledger struct {
	// writing is held from a write's last check until it is done.
	writing *semaphore.Weighted
	seed    maphash.Seed
	opened  time.Time

	mu    sync.Mutex
	seen  map[reading]version
	pairs map[string]pair
}

// reading is a file as one conversation knows it.
type reading struct{ conversation, path string }

// version identifies a file's content. The zero value is that of a missing file.
type version struct {
	exists bool
	size   int64
	sum    uint64
}

// pair is a file's text on disk and in the editor, when last both were seen.
type pair struct {
	disk, buffer version
	standing     standing
}

// standing is how the editor's text relates to the disk's.
type standing int

const (
	inStep     standing = iota
	unsaved             // the editor's is newer
	stale               // the disk's is newer
	diverged            // both changed, and the editor's may or may not build on the disk's
	conflicted          // each has changes that the other lacks
)

func newLedger() *ledger {
	return &ledger{
		writing: semaphore.NewWeighted(1), seed: maphash.MakeSeed(), opened: time.Now(),
		seen: make(map[reading]version), pairs: make(map[string]pair),
	}
}

func (l *ledger) versionOf(text string) version {
	return version{exists: true, size: int64(len(text)), sum: maphash.String(l.seed, text)}
}

// versionOfLarge stands in for the content of a file that is read only in part.
func versionOfLarge(info fs.FileInfo) version {
	return version{exists: true, size: info.Size(), sum: uint64(info.ModTime().UnixNano())}
}

// see notes that the call's conversation knows this version of the target.
func (l *ledger) see(t target, v version) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen[reading{t.env.Conversation(), t.path}] = v
}

func (l *ledger) lastSeen(t target) (version, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	v, ok := l.seen[reading{t.env.Conversation(), t.path}]
	return v, ok
}

// versionsOf overlooks a final newline, which some editors leave out of a buffer.
func (l *ledger) versionsOf(s snapshot, inBuffer string) (disk, buffer version) {
	if s.info != nil {
		disk = l.versionOf(strings.TrimSuffix(s.onDisk.Text, "\n"))
	}
	return disk, l.versionOf(strings.TrimSuffix(inBuffer, "\n"))
}

// compare notes a file's text on disk and in the editor, and tells from the last ones which is newer.
func (l *ledger) compare(path string, s snapshot, inBuffer string) standing {
	disk, buffer := l.versionsOf(s, inBuffer)
	l.mu.Lock()
	defer l.mu.Unlock()
	last, known := l.pairs[path]
	if !known {
		last = pair{disk: disk, buffer: disk}
		if s.info != nil && s.info.ModTime().After(l.opened) {
			last.standing = diverged // a command may have written it behind the editor's back
		}
	}
	now := pair{disk, buffer, last.next(disk, buffer)}
	l.pairs[path] = now
	return now.standing
}

// settle notes both versions of a file after a write through the editor.
func (l *ledger) settle(path string, s snapshot, inBuffer string) {
	disk, buffer := l.versionsOf(s, inBuffer)
	l.mu.Lock()
	defer l.mu.Unlock()
	now := pair{disk, buffer, inStep}
	if disk != buffer {
		now.standing = unsaved
	}
	l.pairs[path] = now
}

// next returns the standing of the versions that came after p's.
func (p pair) next(disk, buffer version) standing {
	diskChanged, bufferChanged := disk != p.disk, buffer != p.buffer
	switch {
	case disk == buffer:
		return inStep
	case !diskChanged && !bufferChanged:
		return p.standing
	case diskChanged && bufferChanged:
		if buffer == p.disk { // the editor reloaded, but is behind again
			return stale
		} else if disk == p.buffer { // the user saved, and typed on
			return unsaved
		}
		return diverged
	case diskChanged && (p.standing == inStep || p.standing == stale):
		return stale
	case diskChanged || p.standing == conflicted:
		return conflicted
	case p.standing == stale || p.standing == diverged:
		return diverged
	default:
		return unsaved
	}
}
