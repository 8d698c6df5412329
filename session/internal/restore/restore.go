// Package restore moves files back and forth along their recorded changes.
//
// A file is moved only from a state that the record knows, so what anyone else wrote is never lost.
// A move is idempotent: one that was cut short is finished by repeating it.
package restore

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/atomicfile"
)

// An editor opens each file that it is asked about, so it is asked only about a turn of
// moderate size. What it holds unsaved is safe either way, since it shows the conflict itself.
const (
	maxEditorFiles = 500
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
	// Events are the session's history.
	Events []history.Event
	// Kept returns the content that a change refers to.
	Kept   func(ref string) ([]byte, error)
	Editor Editor
}

// move is one call of [Project.Move].
type move struct {
	Project
	way Direction
}

// Move takes each changed file to where it was before the changes, or after them.
// The outcomes are in the order of the paths. Once ctx has ended, the files that remain fail.
func (p Project) Move(ctx context.Context, changes []history.FileChange, way Direction) []Outcome {
	chains := chainsOf(changes)
	if len(chains) > maxEditorFiles {
		p.Editor = Editor{}
	}
	sweep(chains)
	m := &move{Project: p, way: way}
	outcomes := make([]Outcome, len(chains))
	settled := make([]bool, len(chains))
	// What must go goes first, innermost first, since it may stand where something else belongs.
	for i, c := range slices.Backward(chains) {
		if c.createsOrDeletes() && ctx.Err() == nil {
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

// clear removes the file if it should be gone, or be of another kind. It reports whether that settles the path.
func (m *move) clear(ctx context.Context, c *chain) (Outcome, bool) {
	found, err := readFile(c.path)
	if err != nil {
		return Outcome{}, false // it may be readable once its directory is restored
	}
	way := c.travel(found.state, m.way)
	if !found.exists || way.end.exists && way.end.mode.Type() == found.mode.Type() {
		return Outcome{}, false
	}
	// Nothing is removed for the sake of a file that can't then be made.
	_, err = way.content(found.content, m.Kept)
	if err != nil {
		return outcomeOf(found, way, err), true
	}
	handled, err := m.moveInEditor(ctx, c, found, way)
	if !handled && err == nil {
		err = found.remove()
	}
	return outcomeOf(found, way, err), handled || err != nil || !way.end.exists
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
	way := c.travel(found.state, m.way)
	if handled, err := m.moveInEditor(ctx, c, found, way); handled || err != nil {
		return outcomeOf(found, route{end: state{exists: true}}, err)
	}
	content, err := way.content(found.content, m.Kept)
	switch {
	case err != nil || len(way.steps) == 0:
	case way.end.exists:
		err = found.become(way.end, content)
	case found.exists:
		err = found.remove()
	}
	return outcomeOf(found, way, err)
}

// outcomeOf tells of a file that was sent along a route, with this error.
func outcomeOf(found file, way route, err error) Outcome {
	outcome := Outcome{Path: found.path, IsDir: found.mode.IsDir() || way.end.mode.IsDir(), Reason: err}
	for _, taken := range way.steps {
		outcome.IsDir = outcome.IsDir || !way.end.exists && taken.from.mode.IsDir()
	}
	switch {
	case errors.Is(err, atomicfile.ErrChanged), errors.Is(err, fs.ErrExist):
		outcome.Fate, outcome.Reason = Left, errChangedSince
	case slices.Contains([]error{errChangedSince, errUnsaved, errNotEmpty, errNotKept}, err):
		outcome.Fate = Left
	case err != nil:
		outcome.Fate = Failed
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			outcome.Reason = cause.Err
		}
	case way.stopped != nil && len(way.steps) == 0:
		outcome.Fate, outcome.Reason = Left, way.stopped
	case errors.Is(way.stopped, errChangedSince):
		outcome.Fate, outcome.Reason = Partial, errChangedBetween
	case way.stopped != nil:
		outcome.Fate, outcome.Reason = Partial, way.stopped
	case !way.end.exists:
		outcome.Fate = Removed
	}
	return outcome
}
