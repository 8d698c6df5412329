package snapshot

import (
	"cmp"
	"context"
	"errors"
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

var (
	// ErrTooManyFiles is the lasting error for a project past the limit.
	ErrTooManyFiles = errors.New("the project has more than a million files outside its ignored directories")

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
	// written are the paths that file tools have written.
	written map[string]bool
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
	if r.written == nil {
		r.written = make(map[string]bool)
	}
	r.written[change.Path] = true
	if r.notes != nil {
		r.notes[change.Path] = append(r.notes[change.Path], change)
	}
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
		r.journal.freeze()
	case len(r.running) > 0:
		r.journal.mark(r.running[len(r.running)-1].marker)
	default:
		r.journal.unmark()
	}
}
