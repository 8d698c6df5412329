package tree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/acpagent/acp-agent/internal/ignore"
	"github.com/acpagent/acp-agent/turn/workspace/internal/repo"
	"github.com/acpagent/acp-agent/turn/workspace/internal/store"
)

// maxDepth is how deep directories are watched. What lies below is not.
const maxDepth = 128

// scan brings a tree's stamps up to date, in place. It reads no content.
type scan struct {
	ctx     context.Context
	started time.Time
	skip    map[string]bool
	limit   int64
	// rejudge asks again which directories are watched. Otherwise only a new one is judged: a command
	// that changes the patterns must not seem to have created all the files that it uncovers.
	rejudge bool
	// first is set if the session has not judged any directory yet.
	first bool
	// glance asks for written. That, if set, has all the directories in which a file was heard to be written.
	glance  bool
	written map[dirKey]bool
	tree    *Tree

	// idle is how many more goroutines may be at work. One that waits for others is not.
	idle    atomic.Int64
	entries atomic.Int64

	mu      sync.Mutex
	changes []Change
	// unlocked are the directories whose permission the scan has widened, outermost first.
	unlocked []unlocked
}

type unlocked struct {
	path string
	dir  *node
}

// place is a directory that the scan is in.
type place struct {
	path   string
	depth  int
	handle directory
	zone   zone
	// unlocked is set if a command has taken the permission to enter this directory, or one above it.
	unlocked bool
	// quiet is set if the directory has the same names as at the last scan, and none of its files was heard to be written.
	quiet bool
	// rules is costly, and is called only to judge a subdirectory. It is nil above the roots.
	rules func() *ignore.Rules
}

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// run scans the roots, which become the children of top. The changes are sorted by path.
func (s *scan) run(top *node, roots []string) ([]Change, error) {
	s.started = time.Now()
	s.idle.Store(int64(2*workers() - 1))
	s.update(place{handle: anywhere}, top, slices.Sorted(slices.Values(roots)), true)
	if s.entries.Load() > s.limit {
		return nil, ErrTooManyFiles
	}
	// A change of kind is two changes, whose order must hold.
	slices.SortStableFunc(s.changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return s.changes, context.Cause(s.ctx)
}

func (s *scan) note(c Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes = append(s.changes, c)
}

func (s *scan) noteGone(path string, gone *node) {
	gone.walk(path, func(path string, n *node) { s.note(Change{Path: path, Old: new(n.Version)}) })
}

// update looks at each child of dir. If it was listed afresh, names are what is in it.
func (s *scan) update(in place, dir *node, names []string, listed bool) {
	if listed {
		dir.children = s.match(in, dir.children, names)
	}
	if s.entries.Add(int64(len(dir.children))) > s.limit || s.ctx.Err() != nil {
		return
	}
	var below sync.WaitGroup
	defer func() {
		s.idle.Add(1)
		below.Wait()
		s.idle.Add(-1)
	}()
	dir.children = slices.DeleteFunc(dir.children, func(child *node) bool {
		if in.quiet && !child.changesUnheard() {
			return false
		}
		old, exists := s.restamp(in, child)
		if exists && child.mode.IsDir() {
			s.start(&below, func() { s.enter(in, child, old) })
		}
		return !exists
	})
}

// start does work on another goroutine if one is free, and else at once.
func (s *scan) start(group *sync.WaitGroup, work func()) {
	if s.idle.Load() <= 0 {
		work()
		return
	}
	s.idle.Add(-1)
	group.Go(func() {
		defer s.idle.Add(1)
		work()
	})
}

// unseen is the mode of a node that has only just been listed.
const unseen = fs.ModeIrregular

// match returns a node for each name, and notes that the other children are gone. Both lists are sorted.
func (s *scan) match(in place, children []*node, names []string) []*node {
	matched := make([]*node, 0, len(names))
	for _, name := range names {
		for len(children) > 0 && children[0].name < name {
			s.noteGone(join(in.path, children[0].name), children[0])
			children = children[1:]
		}
		switch {
		case len(children) > 0 && children[0].name == name:
			matched = append(matched, children[0])
			children = children[1:]
		case in.zone == gitZone && repo.IsTemporary(name):
		case in.depth == 0 || !s.skip[join(in.path, name)]:
			matched = append(matched, &node{name: name, Version: Version{stamp: stamp{mode: unseen}}})
		}
	}
	for _, child := range children {
		s.noteGone(join(in.path, child.name), child)
	}
	return matched
}

// restamp gives n its present stamp. Of a directory that was there before, it also returns the old version.
func (s *scan) restamp(in place, n *node) (old *Version, exists bool) {
	now, err := in.handle.stat(n.name)
	isNew := n.mode == unseen
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		// What can't be looked at is taken to be as it was.
		return new(n.Version), !isNew
	}
	if err == nil && n.isCurrent(now) {
		return nil, true
	}
	exists = err == nil && now.recordable()
	if !isNew && (!exists || now.mode.Type() != n.mode.Type()) {
		s.noteGone(join(in.path, n.name), n)
		*n = node{name: n.name}
		isNew = true
	}
	if !exists {
		return nil, false
	}
	if !isNew {
		old = new(n.Version)
	}
	n.stamp = now
	if !now.mode.IsDir() {
		n.zone = in.zone
	}
	n.racy = isRecent(now.ctime, s.started)
	if !n.mode.IsDir() {
		s.note(Change{Path: join(in.path, n.name), Old: old, New: &n.Version})
	}
	return old, true
}

// enter scans a directory, if it is watched. old is nil if it is new.
func (s *scan) enter(parent place, dir *node, old *Version) {
	in := place{path: join(parent.path, dir.name), depth: parent.depth + 1}
	if old == nil || s.rejudge {
		s.judge(parent, in.path, dir, old)
	}
	in.zone = dir.zone
	if dir.watched && !s.descend(parent, in, dir, old) {
		// A directory that has never been listed may hold anything, so it is not watched.
		dir.watched = old != nil && old.watched
		dir.racy = true
	}
	if !dir.watched {
		dir.children = s.match(in, dir.children, nil)
	}
	if old == nil || old.mode != dir.mode || old.watched != dir.watched || old.zone != dir.zone {
		dir.sum = store.Sum{}
		s.note(Change{Path: in.path, Old: old, New: &dir.Version})
	}
}

// descend reports whether the directory could be read. Its stamp says if it needs listing again.
func (s *scan) descend(parent, in place, dir *node, old *Version) bool {
	stale := old == nil || !old.watched || old.racy || old.stamp != dir.stamp
	if !stale && in.zone == gitZone && len(dir.name) == 2 && filepath.Base(parent.path) == "objects" {
		return true // git never rewrites a loose object, so only the list of them can change
	}
	in.quiet = !stale && s.written != nil && dir.key != 0 && !s.written[dir.key]
	if in.quiet && !slices.ContainsFunc(dir.children, (*node).changesUnheard) {
		s.entries.Add(int64(len(dir.children)))
		return true
	}
	// What a command has changed below a directory that it then locked would go unseen.
	in.unlocked = parent.unlocked
	if dir.mode&0o500 != 0o500 && old != nil && old.watched && (parent.unlocked || old.stamp != dir.stamp) && os.Chmod(in.path, dir.mode|0o500) == nil {
		in.unlocked = true
		s.mu.Lock()
		s.unlocked = append(s.unlocked, unlocked{in.path, dir})
		s.mu.Unlock()
	}

	open := parent.handle.enter
	if stale {
		open = parent.handle.open
	}
	var err error
	in.handle, err = open(dir.name)
	if err != nil {
		return false
	}
	defer in.handle.close()
	if listener := s.tree.listener; listener != nil && (stale || dir.key == 0) {
		dir.key = listener.add(in.handle)
	}
	var names []string
	if stale {
		names, err = in.handle.list()
		if err != nil {
			return false
		}
		slices.Sort(names)
	}
	in.rules = sync.OnceValue(func() *ignore.Rules {
		inherited, _ := parent.admit(in.path)
		return inherited.Enter(in.path, in.has(".git"), in.has(".gitignore"))
	})
	s.update(in, dir, names, stale)
	return true
}

// relock gives the directories that the scan has unlocked their permissions again.
func (s *scan) relock() {
	for _, u := range slices.Backward(s.unlocked) {
		_ = os.Chmod(u.path, u.dir.mode)
		if now, err := anywhere.stat(u.path); err == nil {
			u.dir.ctime = now.ctime
		}
	}
}

// admit reports whether git sees a subdirectory, and returns the rules that it inherits.
func (p place) admit(dir string) (*ignore.Rules, bool) {
	if p.rules == nil {
		return ignore.Above(dir, dir), true
	}
	return p.rules().Admit(dir, true)
}

func (p place) has(name string) bool {
	_, err := p.handle.stat(name)
	return err == nil
}
