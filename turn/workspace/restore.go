package workspace

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/atomicfile"
	"github.com/acpagent/acp-agent/internal/heavy"
	"github.com/acpagent/acp-agent/internal/text"
	"github.com/acpagent/acp-agent/turn/workspace/internal/board"
	"github.com/acpagent/acp-agent/turn/workspace/internal/store"
	"github.com/acpagent/acp-agent/turn/workspace/internal/tree"
)

// bulkFiles is the size of a restore past which files are written side by side and not synced, and the editor is not asked
// about each, since it would open them all. What it holds unsaved is safe anyway: it shows the conflict itself.
const bulkFiles = 500

// maxWriters is about as many as a file system serves at a time, and bounds the contents that are in memory.
const maxWriters = 4

// The reasons to leave a file alone, beside a change that is irreversible.
var (
	errChangedSince   = errors.New("it has changed since")
	errChangedBetween = errors.New("it was changed by something else during the turn")
	errUnsaved        = errors.New("it has unsaved changes in the editor")
	errNotEmpty       = errors.New("it holds other files")
)

// errNoRoom fails a file whose present version may be a save of the user's, and would be lost.
var errNoRoom = errors.New("there is no room for a copy of what it holds now")

// Fate is what a restore did with a path.
type Fate int

// The fates of a path.
const (
	Restored Fate = iota
	Removed
	// Partial is a file that went as far as a change that is not on record.
	Partial
	// Left is a file that must stay as it is.
	Left
	// Failed is a file that could not be read or written. Another try may succeed.
	Failed
)

// Outcome tells what a restore did with one path.
type Outcome struct {
	Path string
	Kind history.ChangeKind
	// Ref is the name of a ref, such as "refs/heads/main".
	Ref string
	// Was is the object that a ref has been moved away from, by which the user can still find it.
	Was   string
	IsDir bool
	Fate  Fate
	// Reason is set unless the file was Restored or Removed.
	Reason error
}

// Restore returns the files to the state before changes, such as a turn's, or takes them on to the state after.
// Once ctx has ended, the files that remain fail.
//
// A file or a ref moves only from a version that the changes know, so what anybody else did is never lost.
// A restore that was cut short is finished by repeating it.
func (p *Project) Restore(ctx context.Context, changes []history.FileChange, way Direction) []Outcome {
	r := p.record
	var plain, moves, inGit []history.FileChange
	for _, change := range changes {
		switch {
		case len(change.MovedFrom) > 0:
			moves = append(moves, change)
		case change.GitDirBytes > 0:
			inGit = append(inGit, change)
		default:
			plain = append(plain, change)
		}
	}
	chains := chainsOf(plain)
	if err := r.busy.Acquire(ctx, 1); err != nil {
		return []Outcome{{Path: p.roots[0], IsDir: true, Fate: Failed, Reason: err}}
	}
	defer r.busy.Release(1)
	noRoom := r.makeUpForRoom(ctx, chains, way)
	chains = slices.DeleteFunc(chains, func(c chain) bool { return noRoom[c.path] })

	m := &restore{Project: p, way: way, elsewhere: make(map[string][]string)}
	m.writer = writer{atomicfile.Create, atomicfile.Replace}
	m.past = sync.OnceValue(func() []history.Event {
		events, _ := r.options.Log.Outline(ctx, 0) // without them, a file with unsaved text is only left alone
		return events
	})
	bulk := &restore{Project: p.As(Author{}), way: way, elsewhere: m.elsewhere, workers: min(runtime.GOMAXPROCS(0), maxWriters)}
	bulk.writer = writer{atomicfile.CreateInBulk, atomicfile.ReplaceInBulk}
	if len(chains) > bulkFiles {
		m = bulk
		defer heavy.Burst()()
		// Else each file would open the store again. Of several, to hold one while waiting for the next could deadlock.
		if stores := r.stores(); len(stores) == 1 && stores[0].Acquire(ctx) == nil {
			defer stores[0].Release()
		}
	}
	notices := make([]board.Notice, len(chains))
	paths := make([]string, len(chains))
	for i, c := range chains {
		notices[i] = noticeOf(c.path, c.ends(way).to.Sum)
		paths[i] = c.path
	}
	r.mu.Lock()
	r.page.Post(notices...)
	hasJobs := len(r.jobs) > 0
	r.mu.Unlock()

	var others []Outcome
	outcomes := m.files(ctx, chains, func() { others = append(m.moves(moves), bulk.git(ctx, inGit)...) })
	outcomes = append(outcomes, others...)

	p.Accept(paths...)
	if len(r.watches) > 0 || hasJobs { // or else the next look could take all this for their work
		ctx := context.WithoutCancel(ctx)
		_ = r.withStore(ctx, func() error { return r.disown(ctx, outcomes, len(inGit) > 0) })
	}
	for path := range noRoom {
		outcomes = append(outcomes, Outcome{Path: path, Fate: Failed, Reason: errNoRoom})
	}
	return outcomes
}

// disown takes in what a restore has changed as nobody's work. It runs inside withStore.
func (r *record) disown(ctx context.Context, outcomes []Outcome, inGit bool) error {
	for _, outcome := range outcomes {
		_, found := r.tree.Look(outcome.Path)
		r.advance(link{changes: r.describe(found, false)})
	}
	if !inGit {
		return nil
	}
	// A ref may lie in other files than its own, which only a scan finds.
	var author Author
	if n := len(r.watches); n > 0 {
		author = r.watches[n-1].author
	}
	turn, _ := r.turnOf(author)
	found, err := r.tree.Scan(ctx, turn.began, time.Time{})
	var watched, others []tree.Change
	for _, c := range r.withoutOthers(found) {
		if len(r.watches) > 0 && !r.tree.InGit(c.Path) {
			watched = append(watched, c)
		} else {
			others = append(others, c)
		}
	}
	r.advance(link{changes: r.describe(others, false), blind: err != nil})
	return r.enter(author, watched)
}

// files restores the paths of chains, and returns their outcomes in that order.
// It calls halfway when all that was missing has been made, and nothing has been removed yet.
func (m *restore) files(ctx context.Context, chains []chain, halfway func()) []Outcome {
	swept := make(map[string]bool)
	for _, c := range chains {
		if dir := filepath.Dir(c.path); !swept[dir] {
			swept[dir] = true
			atomicfile.Sweep(dir) // of what a write that was killed has left
		}
	}
	outcomes := make([]Outcome, len(chains))
	settled := make([]bool, len(chains))
	// What is missing comes first, so that a kill halfway through a rename leaves both names and not neither.
	adds := func(i int) bool { return chains[i].createsOrDeletes() && m.onlyAdds(chains[i]) }
	for _, i := range m.fillAll(ctx, chains, outcomes, adds) {
		settled[i] = outcomes[i].Fate != Failed // a removal may yet make room for it
	}
	halfway()
	// What must go is next, innermost first, since it may stand where something else belongs.
	for i, c := range slices.Backward(chains) {
		if !settled[i] && c.createsOrDeletes() && ctx.Err() == nil {
			outcomes[i], settled[i] = m.clear(ctx, c)
		}
	}
	// A directory that is to be locked comes last, since nothing below it can be reached then.
	locks := func(c chain) bool {
		to := c.ends(m.way).to
		return to.Mode.IsDir() && to.ExactMode && to.Mode&0o100 == 0
	}
	m.fillAll(ctx, chains, outcomes, func(i int) bool { return !settled[i] && !locks(chains[i]) })
	for i, c := range slices.Backward(chains) {
		if !settled[i] && locks(c) {
			outcomes[i] = m.fill(ctx, c)
		}
		outcomes[i].Kind = c.kind()
	}
	return outcomes
}

// fillAll fills the chosen chains in order, and returns their indexes. With several workers the regular files come last,
// when their directories are ready, and side by side.
func (m *restore) fillAll(ctx context.Context, chains []chain, outcomes []Outcome, chosen func(i int) bool) (filled []int) {
	var files []int
	for i, c := range chains {
		if !chosen(i) {
			continue
		}
		filled = append(filled, i)
		if m.workers > 1 && m.standsAlone(c) {
			files = append(files, i)
		} else {
			outcomes[i] = m.fill(ctx, c)
		}
	}
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range m.workers {
		workers.Go(func() {
			for next := taken.Add(1) - 1; next < int64(len(files)); next = taken.Add(1) - 1 {
				outcomes[files[next]] = m.fill(ctx, chains[files[next]])
			}
		})
	}
	workers.Wait()
	return filled
}

// standsAlone reports whether filling a chain touches nothing that another's does: it is a regular
// file at both ends, has no other name, and lies in a directory whose permission needs no widening.
func (m *restore) standsAlone(c chain) bool {
	if ends := c.ends(m.way); !ends.from.Mode.IsRegular() || !ends.to.Mode.IsRegular() {
		return false
	}
	dir, err := os.Lstat(filepath.Dir(c.path))
	return err == nil && dir.Mode()&0o700 == 0o700 && !tree.HasOtherNames(c.path)
}

// moves gives what was moved without a copy its other name again, if that is free.
func (m *restore) moves(changes []history.FileChange) (outcomes []Outcome) {
	if m.way == Backward {
		changes = slices.Clone(changes)
		slices.Reverse(changes)
	}
	for _, change := range changes {
		from, to := string(change.MovedFrom), change.Path
		if m.way == Backward {
			from, to = to, from
		}
		blocked, err := isBlocked(filepath.Dir(to))
		switch {
		case change.Irreversible != "" && m.way == Backward:
			outcomes = append(outcomes, Outcome{Path: from, Kind: change.Kind, IsDir: change.IsDir(), Fate: Left, Reason: errors.New(change.Irreversible)})
			continue
		case err != nil || !exists(from) && exists(to):
		case blocked || exists(to) || !exists(from):
			err = errChangedSince
		default:
			if err = os.MkdirAll(filepath.Dir(to), newDirPerm); err == nil {
				err = os.Rename(from, to)
			}
		}
		outcome := outcomeOf(entry{path: to}, route{end: Version{Exists: true}}, err)
		outcome.IsDir = change.IsDir()
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

// restore is one call of [Project.Restore].
type restore struct {
	*Project
	way    Direction
	writer writer
	// workers is how many files may be written at a time, if more than one.
	workers int
	// elsewhere has the answers of checkedOutElsewhere.
	elsewhere map[string][]string
	// past returns the session's history, which may be long and is seldom needed.
	past func() []history.Event
}

// createsOrDeletes reports whether the chain can lead to nothing, or to another kind of file.
func (c chain) createsOrDeletes() bool {
	return slices.ContainsFunc(c.changes, func(change history.FileChange) bool { return change.Created || change.Deleted })
}

// onlyAdds reports whether the restore makes a file at a path where nothing is in its way.
func (m *restore) onlyAdds(c chain) bool {
	if _, err := os.Lstat(c.path); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	blocked, err := isBlocked(filepath.Dir(c.path))
	return err == nil && !blocked && c.travel(Version{}, m.way).end.Exists
}

// contentAt returns what a file holds at the end of a route, given what it holds now.
func (m *restore) contentAt(ctx context.Context, c chain, trip route, now []byte) ([]byte, error) {
	if trip.end.Sum == sumOf(now) {
		return now, nil
	}
	return m.record.content(context.WithoutCancel(ctx), c, trip.end, tree.MaxFileBytes, func() []byte { return now })
}

// clear removes the file if it should be gone, or be of another kind. It reports whether that settles the path.
func (m *restore) clear(ctx context.Context, c chain) (Outcome, bool) {
	found, err := readEntry(c.path)
	if err != nil {
		return Outcome{}, false // it may be readable once its directory is restored
	}
	trip := c.travel(found.Version, m.way)
	if !found.Exists || trip.end.Exists && trip.end.Mode.Type() == found.Mode.Type() {
		return Outcome{}, false
	}
	// Nothing is removed for the sake of a file that can't then be made.
	if _, err := m.contentAt(ctx, c, trip, found.content); err != nil {
		return outcomeOf(found, trip, err), true
	}
	handled, err := m.inEditor(ctx, c, found, trip)
	if !handled && err == nil {
		err = found.remove()
	}
	return outcomeOf(found, trip, err), handled || err != nil || !trip.end.Exists
}

// fill gives the file its content and mode.
func (m *restore) fill(ctx context.Context, c chain) Outcome {
	if err := context.Cause(ctx); err != nil {
		return Outcome{Path: c.path, Fate: Failed, Reason: err}
	}
	found, err := readEntry(c.path)
	if err != nil {
		return outcomeOf(found, route{}, err)
	}
	trip := c.travel(found.Version, m.way)
	if handled, err := m.inEditor(ctx, c, found, trip); handled || err != nil {
		return outcomeOf(found, route{end: Version{Exists: true}}, err)
	}
	content, err := m.contentAt(ctx, c, trip, found.content)
	// If the path was empty at some point, the file there now is another one, and may have other names too.
	replaced := slices.ContainsFunc(trip.steps, func(s step) bool { return !s.to.Exists })
	switch {
	case err != nil || len(trip.steps) == 0:
	case trip.end.Exists && found.Exists && found.Mode.IsRegular() && replaced:
		err = found.makeWayFor(trip.end, content, m.writer)
	case trip.end.Exists:
		err = found.become(trip.end, content, m.writer)
	case found.Exists:
		err = found.remove()
	}
	return outcomeOf(found, trip, err)
}

// inEditor deals with a file that has unsaved text. It reports whether it has, and the disk is to be left as it is.
func (m *restore) inEditor(ctx context.Context, c chain, onDisk entry, trip route) (handled bool, err error) {
	editor := m.author.Editor
	if editor.Read == nil || !onDisk.Exists || !onDisk.Mode.IsRegular() || len(onDisk.content) > EditorBytes {
		return false, nil
	}
	f, err := m.Read(ctx, c.path, text.Charset{})
	if err != nil || !f.HasUnsavedText() {
		return false, context.Cause(ctx)
	}
	unsaved := c.travel(Version{Exists: true, Sum: sumOf(f.Current.Raw)}, m.way)
	if unsaved.stopped != nil {
		return true, errUnsaved
	}
	// An editor that doesn't save has the turn's text in its buffer, and the disk is as some turn found it.
	behind := trip.stopped == nil && trip.end.matches(onDisk.Version) || trip.stopped != nil && slices.ContainsFunc(m.past(), func(e history.Event) bool {
		return e.Change != nil && e.Change.Path == c.path && stepOf(*e.Change, Forward).from.matches(onDisk.Version)
	})
	if !behind || !unsaved.end.Exists || editor.Write == nil {
		return false, nil
	}
	wanted, err := m.contentAt(ctx, c, unsaved, f.Current.Raw)
	if err != nil || bytes.Equal(wanted, f.Current.Raw) {
		return false, err
	}
	result, err := m.write(ctx, Change{From: f, Content: wanted})
	if err == nil {
		m.written.note(f, result)
	}
	return true, err
}

// outcomeOf tells of a file that was sent along a route, with this error.
func outcomeOf(found entry, trip route, err error) Outcome {
	outcome := Outcome{Path: found.path, IsDir: found.Mode.IsDir() || trip.end.Mode.IsDir(), Reason: err}
	for _, taken := range trip.steps {
		outcome.IsDir = outcome.IsDir || !trip.end.Exists && taken.from.Mode.IsDir()
	}
	switch {
	case errors.Is(err, atomicfile.ErrChanged), errors.Is(err, fs.ErrExist):
		outcome.Fate = Left
		outcome.Reason = errChangedSince
	case slices.Contains([]error{errChangedSince, errUnsaved, errNotEmpty, store.ErrMissing}, err):
		outcome.Fate = Left
	case err != nil:
		outcome.Fate = Failed
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			outcome.Reason = cause.Err
		}
	case trip.stopped != nil && len(trip.steps) == 0:
		outcome.Fate = Left
		outcome.Reason = trip.stopped
	case errors.Is(trip.stopped, errChangedSince):
		outcome.Fate = Partial
		outcome.Reason = errChangedBetween
	case trip.stopped != nil:
		outcome.Fate = Partial
		outcome.Reason = trip.stopped
	case !trip.end.Exists:
		outcome.Fate = Removed
	}
	return outcome
}
