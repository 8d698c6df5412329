// Package tree keeps an image of a project's files, and finds out how they have changed.
//
// A [Tree] remembers each file's stamp (its size, times, inode and mode) and the sum of its content,
// which it copies into a store. A scan reads only the files whose stamp is new, so whatever a command
// destroys was copied before. The tree runs no program, and needs nothing from git that a command could destroy.
//
// It sees in two ways. [Tree.Cover] makes it scan whole directories from then on, which costs a first copy.
// [Tree.Look] follows a single path, anywhere, and costs nothing else.
package tree

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn/workspace/internal/store"
)

// The default limits.
const (
	MaxFiles        = 1_000_000
	MaxFileBytes    = 256 << 20
	maxIgnoredFiles = 100_000
	maxIgnoredBytes = 2 << 30
)

// listenFrom is the number of entries from which a scan takes longer than it does to set up a listener and to close it.
const listenFrom = 2000

// ErrTooManyFiles is the error of a scan that passes [Options.Files].
var ErrTooManyFiles = errors.New("the project has more than a million files")

// Options say what a [Tree] covers.
type Options struct {
	// Roots are absolute, with links resolved.
	Roots []string
	// GitDirs, if set, lists git directories outside the roots, which are covered too. It is called at first need.
	GitDirs func() []string
	// Skip, if set, lists such paths to leave out. It is called at first need.
	Skip func() []string
	// Files and FileBytes bound the number of entries, and the size of a file that is copied.
	// IgnoredFiles and IgnoredBytes bound an ignored directory that is. Zero means the default.
	Files, FileBytes, IgnoredFiles, IgnoredBytes int64
}

// Tree is not safe for concurrent use. All of its methods need its store to be acquired.
type Tree struct {
	contents *store.Store
	options  Options
	// roots are the options' and the git directories, sorted.
	roots, gitDirs func() []string
	skip           func() map[string]bool

	// top has a child for each root. It is nil until the roots are covered.
	top *node
	// preloaded is a saved tree that may become top.
	preloaded loaded
	// saved is set once any directory has a saved listing, which a change must then outdate.
	saved bool
	// looked has the paths that were looked at singly, which is newer than what top says of them.
	// The next scan takes over those that it covers.
	looked map[string]*Version
	// known, if set, may give the sum of a file without reading it.
	known func(Change) (store.Sum, bool)
	// uncopied has, as their Old sides, the files and directories whose contents the store lacks.
	uncopied []Change
	// departed are the inodes of the files that commands have removed or replaced since the time departedSince.
	departed      map[uint64]bool
	departedSince time.Time
	// gitStamps and newPatterns tell when to judge again which directories are watched.
	gitStamps   []stamp
	newPatterns bool
	// entries is how many the last scan saw. If the tree listens, and they are worth it, the next scan sets up the listener.
	entries  int64
	listens  bool
	listener *listener
}

// New returns a tree that has seen nothing yet.
func New(contents *store.Store, options Options) *Tree {
	options.Roots = slices.Compact(slices.Sorted(slices.Values(options.Roots)))
	options.Files = cmp.Or(options.Files, MaxFiles)
	options.FileBytes = cmp.Or(options.FileBytes, MaxFileBytes)
	options.IgnoredFiles = cmp.Or(options.IgnoredFiles, maxIgnoredFiles)
	options.IgnoredBytes = cmp.Or(options.IgnoredBytes, maxIgnoredBytes)
	gitDirs := func() []string { return nil }
	if options.GitDirs != nil {
		gitDirs = sync.OnceValue(options.GitDirs)
	}
	roots := sync.OnceValue(func() []string {
		return slices.Compact(slices.Sorted(slices.Values(slices.Concat(options.Roots, gitDirs()))))
	})
	// A root inside another is scanned once, as a root. The system's own directories hold no files to copy.
	skip := sync.OnceValue(func() map[string]bool {
		list := slices.Concat(roots(), []string{"/dev", "/proc", "/sys"})
		if options.Skip != nil {
			list = append(list, options.Skip()...)
		}
		set := make(map[string]bool)
		for _, path := range list {
			set[path] = true
		}
		return set
	})
	return &Tree{contents: contents, options: options, roots: roots, gitDirs: gitDirs, skip: skip, looked: make(map[string]*Version)}
}

// Close releases what the tree holds of the system. The tree must not be used again.
func (t *Tree) Close() {
	if t.listener != nil {
		t.listener.close()
		t.listener = nil
	}
}

// Covers reports whether scans cover the roots.
func (t *Tree) Covers() bool { return t.top != nil }

// Cover makes the first copy of the roots. If seed names a saved tree of the same roots, only what has changed since is read.
func (t *Tree) Cover(ctx context.Context, seed store.Sum) error {
	if seed == (store.Sum{}) || t.Load(seed) != nil {
		t.top, t.preloaded = &node{}, loaded{}
		t.listens = t.known == nil // beside reading every file, a listener costs nothing
	}
	t.gitStamps = gitStamps(t.options.Roots)
	t.newPatterns = false
	_, err := t.sync(&scan{ctx: ctx, rejudge: true, first: true})
	return err
}

// Unkept returns, as the Old sides, what is too large to copy or has found no room, so that a change to it can't be undone.
func (t *Tree) Unkept() []Change {
	return slices.DeleteFunc(slices.Clone(t.uncopied), func(c Change) bool { return c.Old.gap != TooLarge && c.Old.gap != NoRoom })
}

func (t *Tree) listUncopied() {
	t.uncopied = nil
	var visit func(path string, dir *node)
	visit = func(path string, dir *node) {
		for _, n := range dir.children {
			if n.isUncopied() {
				t.uncopied = append(t.uncopied, Change{Path: join(path, n.name), Old: new(n.Version)})
			} else if len(n.children) > 0 {
				visit(join(path, n.name), n)
			}
		}
	}
	visit("", t.top)
}

// Below calls visit with each file that the last scan saw below a directory, by its path from there, with slashes.
func (t *Tree) Below(dir string, visit func(name string, v *Version)) {
	if n, _ := t.follow(dir, func(*node) {}); n != nil {
		n.walk("", func(name string, n *node) {
			if n.mode.IsRegular() && name != "" {
				visit(filepath.ToSlash(name), &n.Version)
			}
		})
	}
}

// At returns what the last scan saw at a path.
func (t *Tree) At(path string) *Version {
	v, _ := t.find(path)
	return v
}

// CatchUp returns what has changed while no command was running. Only then does
// the tree follow a change in what git ignores: see [scan.rejudge].
func (t *Tree) CatchUp(ctx context.Context) ([]Change, error) { return t.catchUp(ctx, false) }

// Glance is [Tree.CatchUp] at a fraction of the cost, for just before a command. It looks at every directory,
// but at files only where the system has told of a write. The system doesn't tell of one through a memory map that is
// still open, or through a hard link that is newer than the last scan. The [Tree.Scan] after the command finds those.
func (t *Tree) Glance(ctx context.Context) ([]Change, error) {
	t.listens = t.listens || t.Covers() // a first command has enough to wait for
	return t.catchUp(ctx, true)
}

// MustRejudge reports whether [Tree.CatchUp] may find more than [Tree.Scan] would, since what git ignores may have changed.
func (t *Tree) MustRejudge() bool {
	return t.newPatterns || !slices.Equal(gitStamps(t.options.Roots), t.gitStamps)
}

func (t *Tree) catchUp(ctx context.Context, glance bool) ([]Change, error) {
	if t.top == nil {
		return t.reconcile(nil), nil
	}
	stamps := gitStamps(t.options.Roots)
	rejudge := t.newPatterns || !slices.Equal(stamps, t.gitStamps)
	t.gitStamps = stamps
	found, err := t.sync(&scan{ctx: ctx, rejudge: rejudge, glance: glance})
	t.newPatterns = false
	changes := t.reconcile(found)
	if err == nil && changesJudgement(changes) {
		found, err = t.sync(&scan{ctx: ctx, rejudge: true})
		changes = append(changes, t.reconcile(found)...)
	}
	return changes, err
}

// Scan returns what a command has changed, with the [Change.Obstacle] of each.
// The command's turn began at since. If until is set, the command can't have run past it.
func (t *Tree) Scan(ctx context.Context, since, until time.Time) ([]Change, error) {
	var found []Change
	var err error
	if t.top != nil {
		found, err = t.sync(&scan{ctx: ctx})
	}
	if t.departed == nil || !since.Equal(t.departedSince) {
		t.departed = make(map[uint64]bool)
		t.departedSince = since
	}
	changes := withObstacles(withMoves(t.reconcile(found)), t.departed, since, until)
	t.newPatterns = t.newPatterns || changesJudgement(changes)
	return changes, err
}

// sync brings the nodes and the store up to date, and returns each path whose stamp was new or in doubt.
// If it fails they are only partly so, and the roots must be covered again.
func (t *Tree) sync(s *scan) ([]Change, error) {
	s.tree = t
	s.skip = t.skip()
	s.limit = t.options.Files
	if t.listens && t.listener == nil && !s.first && t.entries >= listenFrom {
		t.listener = newListener()
	}
	if t.listener != nil {
		if written := t.listener.take(); s.glance {
			s.written = written
		}
	}
	found, err := s.run(t.top, t.roots())
	t.entries = s.entries.Load()
	if err == nil {
		err = t.copyContents(s.ctx, found, s.first)
	}
	s.relock()
	if err != nil {
		t.top = nil
		t.uncopied = nil
		return nil, err
	}
	for _, c := range found {
		if t.saved && (c.Old == nil || c.New == nil || *c.Old != *c.New) {
			t.follow(c.Path, func(dir *node) { dir.sum = store.Sum{} })
		}
	}
	if slices.ContainsFunc(found, func(c Change) bool { return c.Old.isUncopied() || c.New.isUncopied() }) {
		t.listUncopied()
	}
	return found, nil
}

// reconcile reduces what a scan found to real changes, from the versions that were last reported. It also
// looks again at the single paths that scans don't cover. The versions that it returns are copies.
func (t *Tree) reconcile(found []Change) []Change {
	var changes []Change
	for _, c := range found {
		if _, looked := t.looked[c.Path]; !looked {
			changes = appendChange(changes, c.Path, c.Old, c.New)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(t.looked)) {
		old := t.looked[path]
		now, covered := t.find(path)
		if covered {
			delete(t.looked, path)
		} else {
			now = t.read(path, old)
			t.looked[path] = now
		}
		changes = appendChange(changes, path, old, now)
	}
	// A change of kind is two changes, whose order must hold.
	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

// Look brings the tree up to date on one path, and has every later scan include it.
// It returns how the path has changed, which is not at all if the tree didn't know it.
// If the file has one of the likely contents, and the store has that, it is only compared and not copied again.
func (t *Tree) Look(path string, likely ...store.Content) (now *Version, changes []Change) {
	old, known := t.looked[path]
	if !known {
		old, known = t.find(path)
	}
	now = t.read(path, old, likely...)
	t.looked[path] = now
	if !known {
		return now, nil
	}
	return now, withObstacles(appendChange(nil, path, old, now), make(map[uint64]bool), time.Unix(0, 0), time.Time{})
}

// read returns what is at a path now. What can't be looked at is taken to be as it was.
func (t *Tree) read(path string, old *Version, likely ...store.Content) *Version {
	now, err := anywhere.stat(path)
	switch {
	case isAbsent(err) || err == nil && !now.recordable():
		return nil
	case err != nil || old != nil && old.isCurrent(now):
		return old
	}
	fresh := &Version{stamp: now, racy: isRecent(now.ctime, time.Now())}
	if now.mode.IsDir() {
		fresh.watched = old == nil || old.watched
		fresh.gap = old.Gap()
	} else {
		t.copyContent(Change{Path: path, Old: old, New: fresh}, false, likely...)
	}
	return fresh
}

// find returns a copy of what the last scan saw at a path, and whether scans cover that.
func (t *Tree) find(path string) (v *Version, covered bool) {
	n, covered := t.follow(path, func(*node) {})
	if n == nil {
		return nil, covered
	}
	return new(n.Version), covered
}

// follow visits each directory on the way to a path, and returns the path's node if it has one.
func (t *Tree) follow(path string, visit func(dir *node)) (n *node, covered bool) {
	if t.top == nil {
		return nil, false
	}
	for _, root := range t.top.children { // sorted, so that the innermost comes last
		if paths.Within(path, root.name) {
			n = root
		}
	}
	if n == nil {
		return nil, false
	}
	at := n.name
	for name := range strings.FieldsFuncSeq(path[len(at):], func(r rune) bool { return r == filepath.Separator }) {
		at = join(at, name)
		if n != nil && n.mode.IsDir() && !n.watched || t.skip()[at] {
			return nil, false
		}
		if n != nil {
			visit(n)
			n = n.child(name)
		}
	}
	return n, true
}
