package snapshot

import (
	"bytes"
	"crypto/sha256"
	"path/filepath"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/text"
)

const (
	// A session's log is held in memory, so it gets only this much of what one command,
	// and all of them, changed. The rest is kept apart, on disk.
	commandLogBytes = 2 << 20
	sessionLogBytes = 16 << 20
	// spanFileBytes is the size of the largest file that is read whole, to find the span that differs.
	spanFileBytes = 4 << 20

	// A command's diffs are those of its first few text files of moderate size.
	maxDiffs      = 10
	diffFileBytes = 256 << 10
)

// Why a change can't be taken back, beside a [gap].
const (
	wasIgnored = "what was in it is not on record, as with any ignored directory and `.git`"
	wasMovedIn = "it was moved here from outside the record, and may be the only copy"
	wasLater   = "it changed after the agent was stopped"
)

// Changes are what a command did.
type Changes struct {
	Files []history.FileChange
	// Diffs are whole texts, of some of the files.
	Diffs []history.Diff
}

// describer turns one scan's differences into changes.
type describer struct {
	*Recorder
	Changes
	// room is how much content the log can still be given.
	room int
	// since is when the turn's first command began.
	since time.Time
	// until, if set, is the latest time at which the command can have changed a file.
	until time.Time
	// vacated are the inodes of files that are gone or changed, which may have been renamed.
	vacated map[uint64]bool
	// arrived are the paths that are new since then. A directory that is moved gets a new time, and what is in it doesn't.
	arrived map[string]bool
}

func (r *Recorder) describe(differences []difference, since, until time.Time) Changes {
	room := min(commandLogBytes, sessionLogBytes-r.logged)
	w := &describer{Recorder: r, room: room, since: since, until: until, vacated: make(map[uint64]bool), arrived: make(map[string]bool)}
	for _, d := range differences {
		if d.old != nil {
			w.vacated[d.old.inode] = true
		} else {
			w.arrived[d.path] = isRecent(d.new.ctime, since) || w.arrived[filepath.Dir(d.path)]
		}
	}
	for _, d := range differences {
		d = r.pastFileTools(d)
		isNewAndIgnored := d.old == nil && d.new != nil && d.new.mode.IsDir() && !d.new.watched
		switch {
		case d.old == nil && d.new == nil || !d.isChange() || isNewAndIgnored:
		case d.becameHardLink():
			// As two changes, so that undo takes the name away and doesn't write into the other file.
			w.Files = append(w.Files, w.change(difference{path: d.path, old: d.old}), w.change(difference{path: d.path, new: d.new}))
		default:
			w.Files = append(w.Files, w.change(d))
		}
	}
	r.logged += room - w.room
	return w.Changes
}

// becameHardLink reports whether a file was replaced by one that has another name too.
func (d difference) becameHardLink() bool {
	return d.old != nil && d.new != nil && d.new.mode.IsRegular() && d.old.inode != d.new.inode && hasOtherNames(d.path)
}

func (w *describer) change(d difference) history.FileChange {
	before, after := d.old.orEmpty(), d.new.orEmpty()
	change := history.FileChange{Irreversible: w.obstacle(d)}
	if change.Irreversible == "" {
		var err error
		change, err = w.contents(d, before.blob, after.blob)
		if err != nil {
			change = history.FileChange{Irreversible: err.Error()}
		}
	}
	change.Path = d.path
	change.Created = d.old == nil
	change.Deleted = d.new == nil
	if change.Created || change.Deleted || before.mode != after.mode || !after.mode.IsRegular() {
		change.Modes = &history.FileModes{Before: before.mode, After: after.mode}
	}
	return change
}

// orEmpty gives a missing file, and a directory, the blob of no content.
func (v *version) orEmpty() version {
	var filled version
	if v != nil {
		filled = *v
	}
	if v == nil || v.mode.IsDir() {
		filled.blob = blob{sum: sha256.Sum256(nil)}
	}
	return filled
}

// obstacle says why undo must leave the path alone, if it must. It never removes what it couldn't bring back.
func (w *describer) obstacle(d difference) string {
	switch {
	case d.old != nil && d.old.gap != noGap:
		return d.old.gap.String()
	case d.new == nil && d.old.mode.IsDir() && !d.old.watched:
		return wasIgnored
	case d.new == nil || d.new.mode.IsDir():
		return ""
	case d.new.gap != noGap:
		return d.new.gap.String()
	case !w.until.IsZero() && d.new.ctime > w.until.UnixNano():
		return wasLater
	case d.old == nil && !w.vacated[d.new.inode] && w.arrived[d.path]:
		if born, known := birth(d.path); known && !isRecent(born, w.since) {
			return wasMovedIn
		}
	}
	return ""
}

// contents returns a change that holds the span which differs, or else refers to the whole contents.
func (w *describer) contents(d difference, before, after blob) (history.FileChange, error) {
	change := history.FileChange{BeforeSum: bytes.Clone(before.sum[:]), AfterSum: bytes.Clone(after.sum[:])}
	if before.sum == after.sum {
		return change, nil
	}
	if max(before.length, after.length) <= spanFileBytes && w.mayShow(before, after) {
		old, err := w.copies.read(before)
		if err != nil {
			return change, err
		}
		now, err := w.copies.read(after)
		if err != nil {
			return change, err
		}
		w.addDiff(d, old, now)
		span := history.NewFileChange(d.path, old, now)
		if size := len(span.Removed) + len(span.Inserted); size <= w.room {
			w.room -= size
			return span, nil
		}
	}
	var err error
	change.BeforeRef, err = w.kept.add(w.copies, before)
	if err == nil {
		change.AfterRef, err = w.kept.add(w.copies, after)
	}
	return change, err
}

// mayShow reports whether the contents could go in the log or in a diff, and so are worth reading.
func (w *describer) mayShow(before, after blob) bool {
	leastSpan := max(before.length, after.length) - min(before.length, after.length)
	return leastSpan < int64(w.room) || len(w.Diffs) < maxDiffs && max(before.length, after.length) <= diffFileBytes
}

func (w *describer) addDiff(d difference, old, now []byte) {
	isFile := d.old.orEmpty().mode.IsRegular() && d.new.orEmpty().mode.IsRegular()
	if !isFile || len(w.Diffs) == maxDiffs || max(len(old), len(now)) > diffFileBytes {
		return
	}
	before, wasText := text.Decode(old)
	after, isText := text.Decode(now)
	if wasText && isText && before.Text != after.Text {
		w.Diffs = append(w.Diffs, history.Diff{Path: d.path, Old: before.Text, New: after.Text, Created: d.old == nil, Deleted: d.new == nil})
	}
}

// pastFileTools leaves out of a difference what file tools did while the command ran, which is on record already.
func (r *Recorder) pastFileTools(d difference) difference {
	r.notesMu.Lock()
	defer r.notesMu.Unlock()
	for len(r.notes[d.path]) > 0 && (d.old != nil || d.new != nil) && d.isChange() {
		noted := r.notes[d.path][0]
		r.notes[d.path] = r.notes[d.path][1:]
		before := d.old.orEmpty()
		old, err := r.copies.read(before.blob)
		content, applies := noted.Apply(old)
		if err != nil || !applies || noted.Created != (d.old == nil) || !before.mode.IsRegular() || !d.new.orEmpty().mode.IsRegular() {
			continue
		}
		written := before
		written.blob, err = r.copies.addBytes(content)
		if noted.Created {
			written.mode = d.new.orEmpty().mode
		}
		if noted.Deleted {
			d.old = nil
		} else if err == nil {
			d.old = &written
		}
	}
	return d
}
