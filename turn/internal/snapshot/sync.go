package snapshot

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"
)

// wasteBytes is how much of the pack may be old versions, beyond the project's own size, before it is started afresh.
const wasteBytes = 1 << 30

// catchUp takes in what has changed since the last scan. That is the user's work, unless a command is running.
func (r *Recorder) catchUp(ctx context.Context, heads []head) error {
	if r.refusal != nil {
		return r.refusal
	}
	if len(r.running) > 0 {
		return r.recordFor(context.WithoutCancel(ctx), r.running[len(r.running)-1])
	}
	r.unfinished = false // the session has gone on, so its log holds what the store refused
	if r.tree != nil && r.isWasteful() {
		r.discard()
	}
	stamps := gitStamps(heads)
	rejudge := r.newPatterns || !slices.Equal(stamps, r.gitStamps)
	r.gitStamps = stamps
	r.newPatterns = false
	if r.tree == nil {
		return r.start(ctx)
	}
	_, err := r.sync(ctx, r.roots, rejudge)
	if err == nil && r.newPatterns {
		r.newPatterns = false
		_, err = r.sync(ctx, r.roots, true)
	}
	return err
}

// isWasteful reports whether old versions have taken so much of the pack that new copies are better:
// more than the project's own size and then some, or half of the room that the first copies left.
func (r *Recorder) isWasteful() bool {
	grown := r.copies.end.Load() - r.fresh
	return grown > min(r.fresh+wasteBytes, (r.copies.limit-r.fresh)/2+copyBytes)
}

// start makes the first copies.
func (r *Recorder) start(ctx context.Context) error {
	var err error
	if r.folder.parent != "" {
		r.folder.sweep()
		r.journal, err = openJournal(r.folder)
	}
	if err == nil {
		err = r.openCopies()
	}
	if err != nil {
		r.discard()
		return fmt.Errorf("there is no place for copies of the project's files: %w", err)
	}
	r.tree = &node{}
	if _, err := r.sync(ctx, r.roots, true); err != nil {
		return err
	}
	r.fresh = r.copies.end.Load()
	r.newPatterns = false
	return nil
}

func (r *Recorder) openCopies() error {
	file, err := r.folder.open(copiesName)
	if err == nil {
		r.copies, err = newPack(file, r.limits.TotalBytes)
	}
	return err
}

// discard forgets the tree. The commands that are running then have nothing to be compared with.
func (r *Recorder) discard() {
	if r.copies != nil {
		_ = r.copies.file.Close()
	}
	r.journal.close(r.unfinished)
	r.tree = nil
	r.copies = nil
	r.journal = nil
	r.running = nil
}

func (r *Recorder) recordFor(ctx context.Context, c *Command) error {
	differences, err := r.sync(ctx, r.roots, false)
	if err != nil {
		return err
	}
	changes := r.describe(differences, c.marker.Since, time.Time{})
	if len(changes.Files) == 0 {
		return nil
	}
	err = c.record(changes)
	r.unfinished = r.unfinished || err != nil
	return err
}

// sync brings the tree, the copies and the index up to date. If it fails they are only partly so, and are discarded.
func (r *Recorder) sync(ctx context.Context, roots []string, rejudge bool) ([]difference, error) {
	s := &scan{ctx: ctx, skip: r.skip(), limit: r.limits.Files, rejudge: rejudge}
	differences, err := s.run(r.tree, roots)
	if err == nil {
		err = r.copyContents(ctx, differences)
	}
	if errors.Is(err, ErrTooManyFiles) {
		r.refusal = err
	}
	if err != nil {
		r.discard()
		return nil, err
	}
	r.journal.add(differences)
	r.reportGaps(differences)
	r.newPatterns = r.newPatterns || slices.ContainsFunc(differences, func(d difference) bool {
		return filepath.Base(d.path) == ".gitignore" && d.isChange()
	})
	return differences, nil
}

// reportGaps tells of files that are past a limit. One that can't be read may have just been removed, which is no news.
func (r *Recorder) reportGaps(differences []difference) {
	var missing []difference
	for _, d := range differences {
		if d.new != nil && (d.new.gap == tooLarge || d.new.gap == noRoom) {
			missing = append(missing, d)
		}
	}
	if len(missing) > 0 && r.uncovered != nil {
		r.uncovered(len(missing), missing[0].path, missing[0].new.gap.String())
		r.uncovered = nil
	}
}
