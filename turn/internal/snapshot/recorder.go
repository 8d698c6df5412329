package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/acpagent/acp-agent/history"
)

// The default limits.
const (
	MaxFiles      = 1_000_000
	MaxFileBytes  = 256 << 20
	MaxTotalBytes = 8 << 30
)

// wasteBytes is how much of the pack may be old versions, beyond the project's own size, before it is started afresh.
const wasteBytes = 1 << 30

var (
	// ErrTooManyFiles is the lasting error for a project past the limit.
	ErrTooManyFiles = fmt.Errorf("the project has more than %d files outside its ignored directories", MaxFiles)

	errClosed = errors.New("the session has ended")
	errLost   = errors.New("the copies of the project were lost while it ran")
)

// Options say what a [Recorder] watches, and where its copies go.
type Options struct {
	// Roots are absolute, with links resolved.
	Roots []string
	// Skip, if set, lists such paths to leave out of them. It is called at the first scan.
	Skip func() []string
	// Dir, if set, gets a folder for Session. Skip must name it.
	Dir, Session string
	Limits       Limits
	// Uncovered, if set, is told of files that have no copy: how many, and one with its reason. It is called at most once.
	Uncovered func(count int, path, reason string)
}

// Limits bound the copies. A zero field takes its default.
type Limits struct {
	Files, FileBytes, TotalBytes int64
}

// Recorder watches one session's commands. It is safe for concurrent use, and does nothing before the first.
type Recorder struct {
	roots     []string
	skip      func() map[string]bool
	folder    folder
	limits    Limits
	uncovered func(count int, path, reason string)

	// busy guards all down to notesMu. Unlike a mutex, the wait for it can be cancelled.
	busy    *semaphore.Weighted
	refusal error // once set, no command is watched
	tree    *node // nil when there are no copies
	copies  *pack
	fresh   int64 // the pack's size when it was new
	journal *journal
	kept    keep
	logged  int // how many bytes of content the changes have held
	running []*Command
	// unfinished is set if the log didn't take a command's changes, which the journal must then keep.
	unfinished bool
	// gitStamps and newPatterns tell when to judge again which directories are ignored.
	gitStamps   []stamp
	newPatterns bool
	// turn is that of the latest command, and since is when its first began.
	turn  string
	since time.Time

	notesMu sync.Mutex
	notes   map[string][]history.FileChange // nil when no command runs
}

// New returns a recorder, which the caller must close.
func New(options Options) *Recorder {
	r := &Recorder{
		roots:  slices.Compact(slices.Sorted(slices.Values(options.Roots))),
		folder: folderOf(options.Dir, options.Session), uncovered: options.Uncovered, busy: semaphore.NewWeighted(1),
		limits: Limits{
			Files:      cmp.Or(options.Limits.Files, MaxFiles),
			FileBytes:  cmp.Or(options.Limits.FileBytes, MaxFileBytes),
			TotalBytes: cmp.Or(options.Limits.TotalBytes, MaxTotalBytes),
		},
	}
	r.kept = keep{folder: r.folder, limit: r.limits.TotalBytes}
	// A root inside another is scanned once, as a root. The system's own directories hold no files to copy.
	r.skip = sync.OnceValue(func() map[string]bool {
		paths := slices.Concat(options.Roots, []string{"/dev", "/proc", "/sys"})
		if options.Skip != nil {
			paths = append(paths, options.Skip()...)
		}
		skip := make(map[string]bool)
		for _, path := range paths {
			skip[path] = true
		}
		return skip
	})
	return r
}

// Command is a command that is being watched.
type Command struct {
	recorder *Recorder
	marker   marker
	record   func(Changes) error
}

// Ended is the last of what is known of a command.
type Ended struct {
	Changes
	Moves []history.HeadMove
}

// Begin starts to watch a command of this turn, which is about to run. The caller must [Command.End] it.
//
// record stores changes, and must not call the recorder. Commands that run at the same time can't
// be told apart: a change goes to the next that ends, or to the latest when another begins.
func (r *Recorder) Begin(ctx context.Context, turn string, record func(Changes) error) (*Command, error) {
	if err := r.busy.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.busy.Release(1)
	if turn != r.turn {
		r.turn = turn
		r.since = time.Now()
	}
	heads := headsOf(r.roots)
	if err := r.catchUp(ctx, heads); err != nil {
		return nil, err
	}
	c := &Command{recorder: r, record: record, marker: marker{Turn: turn, Since: r.since, Roots: r.roots, Heads: heads}}
	r.running = append(r.running, c)
	r.announce()
	return c, nil
}

// End records what the command changed, and returns how it moved HEAD.
// It can't be cancelled, since a cancelled command still owes its record.
func (c *Command) End(ctx context.Context) ([]history.HeadMove, error) {
	r := c.recorder
	ctx = context.WithoutCancel(ctx)
	if err := r.busy.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.busy.Release(1)
	if !slices.Contains(r.running, c) {
		return nil, cmp.Or(r.refusal, errLost)
	}
	err := r.recordFor(ctx, c)
	r.running = slices.DeleteFunc(r.running, func(other *Command) bool { return other == c })
	r.announce()
	return movesSince(c.marker.Heads), err
}

// Note tells the recorder of a change that a file tool is about to make, so that no running command is credited with it.
func (r *Recorder) Note(change history.FileChange) {
	r.notesMu.Lock()
	defer r.notesMu.Unlock()
	if r.notes != nil {
		r.notes[change.Path] = append(r.notes[change.Path], change)
	}
}

// Fingerprint returns a digest of the names, modes and contents of all the watched files as they are now.
func (r *Recorder) Fingerprint(ctx context.Context) (string, error) {
	if err := r.busy.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.busy.Release(1)
	if err := r.catchUp(ctx, headsOf(r.roots)); err != nil {
		return "", err
	}
	r.announce()
	hash := sha256.New()
	var record []byte
	r.tree.walk("", func(path string, n *node) {
		essence := version{stamp: stamp{mode: n.mode}, blob: blob{sum: n.blob.sum}}
		if n.gap != noGap {
			essence = version{stamp: n.stamp}
		}
		record = appendRecord(record[:0], path, &essence)
		hash.Write(record)
	})
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// Kept returns the content that a change refers to.
func (r *Recorder) Kept(ctx context.Context, ref string) ([]byte, error) {
	if err := r.busy.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.busy.Release(1)
	return r.kept.read(ref)
}

// Close drops the copies, unless a later process needs them to finish a command's record.
func (r *Recorder) Close() {
	_ = r.busy.Acquire(context.Background(), 1) // only a context can make it fail
	defer r.busy.Release(1)
	r.refusal = errClosed
	r.unfinished = r.unfinished || len(r.running) > 0
	r.discard()
	r.kept.close()
}

// announce tells file tools and later processes whether a command runs.
func (r *Recorder) announce() {
	r.notesMu.Lock()
	if len(r.running) == 0 {
		r.notes = nil
	} else if r.notes == nil {
		r.notes = make(map[string][]history.FileChange)
	}
	r.notesMu.Unlock()

	switch {
	case r.unfinished:
	case len(r.running) > 0:
		r.journal.mark(r.running[len(r.running)-1].marker)
	default:
		r.journal.unmark()
	}
}

// catchUp takes in what has changed since the last scan. That is the user's work, unless a command is running.
func (r *Recorder) catchUp(ctx context.Context, heads []head) error {
	if r.refusal != nil {
		return r.refusal
	}
	if len(r.running) > 0 {
		return r.recordFor(context.WithoutCancel(ctx), r.running[len(r.running)-1])
	}
	r.unfinished = false // the session has gone on, so its log holds what the store refused
	if r.tree != nil && r.copies.end.Load() > min(2*r.fresh+wasteBytes, (r.fresh+r.copies.limit+1)/2+copyBytes) {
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
