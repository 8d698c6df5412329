package restore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/acpagent/acp-agent/history"
)

// errNotKept is for content that the record names and can't supply.
var errNotKept = errors.New("its content is no longer kept")

// state is what is at a path, short of the content itself. The zero value is nothing.
type state struct {
	exists bool
	sum    []byte
	// mode always has the right kind. Its permission counts only if exact is set.
	mode  fs.FileMode
	exact bool
}

func (s state) matches(other state) bool {
	if !s.exists || !other.exists {
		return s.exists == other.exists
	}
	if s.exact && other.exact && s.mode != other.mode {
		return false
	}
	return s.mode.Type() == other.mode.Type() && bytes.Equal(s.sum, other.sum)
}

func checksum(content []byte) []byte {
	sum := sha256.Sum256(content)
	return sum[:]
}

// step is one change, in the direction of travel.
type step struct {
	from, to state
	// splice turns from's content into to's, unless ref names that whole.
	splice func(content []byte) ([]byte, bool)
	ref    string
	// irreversible says why the step can't be taken.
	irreversible string
}

func stepOf(change history.FileChange, way Direction) step {
	before := state{exists: !change.Created, sum: change.BeforeSum, mode: 0o666}
	after := state{exists: !change.Deleted, sum: change.AfterSum, mode: 0o666}
	if change.Perm != 0 {
		after.mode = change.Perm
	}
	if modes := change.Modes; modes != nil {
		before.mode = modes.Before
		after.mode = modes.After
		before.exact = modes.Before.Type() != fs.ModeSymlink
		after.exact = modes.After.Type() != fs.ModeSymlink
	}
	if way == Backward {
		return step{from: after, to: before, splice: change.Revert, ref: change.BeforeRef, irreversible: change.Irreversible}
	}
	return step{from: before, to: after, splice: change.Apply, ref: change.AfterRef, irreversible: change.Irreversible}
}

// chain is the changes to one path, oldest first.
type chain struct {
	path    string
	changes []history.FileChange
}

// chainsOf sorts changes by path, so that a directory comes before what is in it.
func chainsOf(changes []history.FileChange) []*chain {
	byPath := make(map[string]*chain)
	add := func(change history.FileChange) {
		if byPath[change.Path] == nil {
			byPath[change.Path] = &chain{path: change.Path}
		}
		byPath[change.Path].add(change)
	}
	for _, change := range changes {
		for _, dir := range change.Dirs {
			add(history.FileChange{Path: dir, Created: true, Perm: fs.ModeDir | 0o777, AfterSum: checksum(nil)})
		}
		add(change)
	}
	var chains []*chain
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		chains = append(chains, byPath[path])
	}
	return chains
}

// add appends a change. If that found the file as the last one did, and not as
// the last one left it, the last was never made, or was taken back.
func (c *chain) add(change history.FileChange) {
	if n := len(c.changes); n > 0 && change.Irreversible == "" && c.changes[n-1].Irreversible == "" {
		last := stepOf(c.changes[n-1], Forward)
		found := stepOf(change, Forward).from
		if found.matches(last.from) && !found.matches(last.to) {
			c.changes = c.changes[:n-1]
		}
	}
	c.changes = append(c.changes, change)
}

// createsOrDeletes reports whether the chain can lead to nothing, or to another kind of file.
func (c *chain) createsOrDeletes() bool {
	return slices.ContainsFunc(c.changes, func(change history.FileChange) bool { return change.Created || change.Deleted })
}

// route is how far a file can be taken along its chain.
type route struct {
	steps []step
	end   state
	// stopped is nil if end is the far end of the chain.
	stopped error
}

// travel follows the chain from a state. That may be any state that the chain knows,
// since a recorded write may never have happened, and an earlier move may have been cut short.
func (c *chain) travel(start state, way Direction) route {
	changes := slices.Clone(c.changes)
	if way == Backward {
		slices.Reverse(changes)
	}
	r := route{end: start}
	for _, change := range changes {
		next := stepOf(change, way)
		switch {
		case next.irreversible != "":
			r.stopped = errors.New(next.irreversible)
			return r
		case r.end.matches(next.from):
			r.take(next)
			r.stopped = nil
		case r.end.matches(next.to):
			r.stopped = nil
		default:
			r.stopped = errChangedSince
		}
	}
	return r
}

// take makes a step. One that says nothing of a file's permission leaves that as it is.
func (r *route) take(next step) {
	previous := r.end
	r.end = next.to
	if previous.exists && !next.to.exact {
		r.end.mode = previous.mode
		r.end.exact = previous.exact
	}
	r.steps = append(r.steps, next)
}

// passesNothing reports whether the path is empty at some point, so that the route ends with another file than it began with.
func (r *route) passesNothing() bool {
	return slices.ContainsFunc(r.steps, func(s step) bool { return !s.to.exists })
}

// content returns what the file holds at the route's end, given what it holds at the start.
func (r *route) content(start []byte, kept func(ref string) ([]byte, error)) ([]byte, error) {
	content := start
	for _, next := range r.steps {
		switch {
		case !next.to.exists || bytes.Equal(next.to.sum, checksum(nil)):
			content = nil
		case bytes.Equal(next.from.sum, next.to.sum):
		case next.ref != "":
			content, _ = kept(next.ref) // the sum below is the judge
		default:
			content, _ = next.splice(content)
		}
	}
	if r.end.exists && !bytes.Equal(checksum(content), r.end.sum) {
		return nil, errNotKept
	}
	return content, nil
}
