// Package restore moves files back and forth along their recorded changes.
//
// A file is moved only from a state that the record knows, so what anyone else wrote is never lost.
// A move is idempotent: one that was cut short is finished by repeating it.
package restore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/atomicfile"
)

const (
	// bulkFiles is the size of a move past which new files are not synced one by one, and the editor is not asked
	// about each, since it would open them all. What it holds unsaved is safe anyway: it shows the conflict itself.
	bulkFiles = 500
	// maxEditorBytes is the size of the largest file that the editor is asked about.
	maxEditorBytes = 8 << 20
)

// Direction is the way in which files move through their changes.
type Direction bool

// The two directions.
const (
	Backward Direction = false
	Forward  Direction = true
)

// The reasons to leave a file alone, beside a change that is irreversible.
var (
	errChangedSince   = errors.New("it has changed since")
	errChangedBetween = errors.New("it was changed by something else during the turn")
	errUnsaved        = errors.New("it has unsaved changes in the editor")
	errNotEmpty       = errors.New("it holds other files")
)

// Fate is what a move did with a file.
type Fate int

// The fates of a file.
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

// Outcome tells of one path.
type Outcome struct {
	Path  string
	IsDir bool
	Fate  Fate
	// Reason is set unless the file was Restored or Removed.
	Reason error
}

// Project is the files of one session.
type Project struct {
	// Events returns the session's history. That may be long, and is seldom needed.
	Events func() []history.Event
	// Kept returns the content that a change refers to.
	Kept   func(ref string) ([]byte, error)
	Editor Editor
}

// move is one call of [Project.Move].
type move struct {
	Project
	way    Direction
	create createFunc
}

// Move takes each changed file to where it was before the changes, or after them.
// The outcomes are in the order of the paths. Once ctx has ended, the files that remain fail.
func (p Project) Move(ctx context.Context, changes []history.FileChange, way Direction) []Outcome {
	chains := chainsOf(changes)
	m := &move{Project: p, way: way, create: atomicfile.Create}
	if len(chains) > bulkFiles {
		m.Editor = Editor{}
		m.create = atomicfile.CreateInBulk
	}
	sweep(chains)
	outcomes := make([]Outcome, len(chains))
	settled := make([]bool, len(chains))
	// What is missing comes first, so that a kill halfway through a rename leaves both names and not neither.
	for i, c := range chains {
		if c.createsOrDeletes() && m.onlyAdds(c) {
			outcomes[i] = m.fill(ctx, c)
			settled[i] = outcomes[i].Fate != Failed // a removal may yet make room for it
		}
	}
	// What must go is next, innermost first, since it may stand where something else belongs.
	for i, c := range slices.Backward(chains) {
		if !settled[i] && c.createsOrDeletes() && ctx.Err() == nil {
			outcomes[i], settled[i] = m.clear(ctx, c)
		}
	}
	for i, c := range chains {
		if !settled[i] {
			outcomes[i] = m.fill(ctx, c)
		}
	}
	return outcomes
}

// sweep removes what a write that was killed has left beside the files.
func sweep(chains []*chain) {
	swept := make(map[string]bool)
	for _, c := range chains {
		dir := filepath.Dir(c.path)
		if !swept[dir] {
			atomicfile.Sweep(dir)
		}
		swept[dir] = true
	}
}

// onlyAdds reports whether the move makes a file at a path where nothing is in its way.
func (m *move) onlyAdds(c *chain) bool {
	if _, err := os.Lstat(c.path); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	blocked, err := isBlocked(filepath.Dir(c.path))
	return err == nil && !blocked && c.travel(state{}, m.way).end.exists
}

// clear removes the file if it should be gone, or be of another kind. It reports whether that settles the path.
func (m *move) clear(ctx context.Context, c *chain) (Outcome, bool) {
	found, err := readFile(c.path)
	if err != nil {
		return Outcome{}, false // it may be readable once its directory is restored
	}
	trip := c.travel(found.state, m.way)
	if !found.exists || trip.end.exists && trip.end.mode.Type() == found.mode.Type() {
		return Outcome{}, false
	}
	// Nothing is removed for the sake of a file that can't then be made.
	_, err = trip.content(found.content, m.Kept)
	if err != nil {
		return outcomeOf(found, trip, err), true
	}
	handled, err := m.moveInEditor(ctx, c, found, trip)
	if !handled && err == nil {
		err = found.remove()
	}
	return outcomeOf(found, trip, err), handled || err != nil || !trip.end.exists
}

// fill gives the file its content and mode.
func (m *move) fill(ctx context.Context, c *chain) Outcome {
	if err := context.Cause(ctx); err != nil {
		return Outcome{Path: c.path, Fate: Failed, Reason: err}
	}
	found, err := readFile(c.path)
	if err != nil {
		return outcomeOf(found, route{}, err)
	}
	trip := c.travel(found.state, m.way)
	if handled, err := m.moveInEditor(ctx, c, found, trip); handled || err != nil {
		return outcomeOf(found, route{end: state{exists: true}}, err)
	}
	content, err := trip.content(found.content, m.Kept)
	switch {
	case err != nil || len(trip.steps) == 0:
	case trip.end.exists && found.mode.IsRegular() && found.exists && trip.passesNothing():
		err = found.makeWayFor(trip.end, content, m.create)
	case trip.end.exists:
		err = found.become(trip.end, content, m.create)
	case found.exists:
		err = found.remove()
	}
	return outcomeOf(found, trip, err)
}

// outcomeOf tells of a file that was sent along a route, with this error.
func outcomeOf(found file, trip route, err error) Outcome {
	outcome := Outcome{Path: found.path, IsDir: found.mode.IsDir() || trip.end.mode.IsDir(), Reason: err}
	for _, taken := range trip.steps {
		outcome.IsDir = outcome.IsDir || !trip.end.exists && taken.from.mode.IsDir()
	}
	switch {
	case errors.Is(err, atomicfile.ErrChanged), errors.Is(err, fs.ErrExist):
		outcome.Fate = Left
		outcome.Reason = errChangedSince
	case slices.Contains([]error{errChangedSince, errUnsaved, errNotEmpty, errNotKept}, err):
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
	case !trip.end.exists:
		outcome.Fate = Removed
	}
	return outcome
}
