package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn/workspace/internal/store"
	"github.com/acpagent/acp-agent/turn/workspace/internal/tree"
)

// The base of a copy is the latest state that it and its original had in common. Its work is how it differs from that.

// baseMove is a turn that brought the two together on some files.
type baseMove struct {
	Turn string
	// Merged is set if the work went to the original, and not the original's changes to the copy.
	Merged bool `json:",omitempty"`
	Undone bool `json:",omitempty"`
	Files  []baseFile
	// Tips are the objects that the original got refs for.
	Tips []string `json:",omitempty"`
}

type baseFile struct {
	Name    []byte // which may not be UTF-8
	Version Version
}

// comparison is what is known of a copy and its base at one time.
type comparison struct {
	*Copy
	base  *tree.Tree
	moved map[string]Version
	// now has the copy's version of each name that may differ from the base.
	now map[string]Version
	// unseen are the paths of ignored directories that were written to, and are too large to compare.
	unseen []string
}

// compare finds the work in a kept copy. It reads only the files that have been touched since the copy was made.
func (c *Copy) compare(ctx context.Context) (*comparison, error) {
	r := c.record
	k := &comparison{Copy: c, base: r.newTree(c.topPaths()), moved: map[string]Version{}, now: map[string]Version{}}
	for _, move := range c.manifest.Moves {
		for _, file := range move.Files {
			if !move.Undone {
				k.moved[string(file.Name)] = file.Version
			}
		}
	}
	err := r.using(ctx, func() error {
		now, sum := r.newTree(c.topPaths()), sumFrom(c.manifest.Base)
		if err := now.Load(sum); err != nil {
			return fmt.Errorf("%w; the copy's files are in %s", err, c.roots[0])
		}
		changes, err := now.CatchUp(ctx)
		candidates := slices.Collect(maps.Keys(k.moved))
		for _, change := range changes {
			candidates = append(candidates, c.layout.Name(change.Path))
		}
		for _, unkept := range now.Unkept() {
			if unkept.Old.Mode().IsDir() && c.hasNewer(unkept.Path) {
				k.unseen = append(k.unseen, unkept.Path)
			}
		}
		if len(changes) == 0 {
			k.base = now
		} else if err := k.base.Load(sum); err != nil {
			return err
		}
		for _, name := range candidates {
			path := c.layout.Locate(name)
			seen, covered := now.Saw(path)
			old, wasCovered := k.base.Saw(path)
			switch {
			case !covered, !c.isMerged(name), paths.Within(path, k.unseen...), old == nil && seen.IsRebuilt():
			case wasCovered, c.hasNewer(path): // otherwise it has only come into view, as when it is no longer ignored
				k.now[name] = versionOf(seen)
			}
		}
		return err
	})
	return k, err
}

// using is [record.withStore] for a caller that doesn't hold busy.
func (r *record) using(ctx context.Context, work func() error) error {
	if err := r.busy.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.busy.Release(1)
	return r.withStore(ctx, work)
}

// isMerged reports whether a name is among the files that go between a copy and its original.
// The git directories don't, but for that of a repository that was started in the copy.
func (c *Copy) isMerged(name string) bool {
	if paths.Within(name, c.manifest.Skip...) || c.layout.Overlaid(name) {
		return false
	}
	for dir := name; c.layout.Holds(dir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) != ".git" {
			continue
		}
		_, missing := os.Lstat(filepath.Join(c.layout.Locate(dir), "objects", "info", "alternates"))
		if missing == nil || slices.Contains(c.layout.Repositories, filepath.Dir(dir)) || !isDir(c.layout.Locate(dir)) {
			return false
		}
	}
	return true
}

func isDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// hasNewer reports whether anything at or below a path was written after the copy was made.
func (c *Copy) hasNewer(path string) (found bool) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // no command could write there either
		}
		if info, err := entry.Info(); err == nil && info.ModTime().After(c.manifest.Made) {
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}

func versionOf(v *tree.Version) Version {
	if v == nil {
		return Version{}
	}
	return Version{Exists: true, Sum: v.Sum(), Mode: v.Mode(), ExactMode: v.Mode().Type() != fs.ModeSymlink}
}

func (k *comparison) baseOf(name string) Version {
	if version, moved := k.moved[name]; moved {
		return version
	}
	seen, _ := k.base.Saw(k.layout.Locate(name))
	return versionOf(seen)
}

// work returns the sorted names that differ from the base. One that is too large to have a sum differs if it was touched.
func (k *comparison) work() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k.now)), func(name string) bool {
		now := k.now[name]
		return k.baseOf(name).matches(now) && (!now.Exists || now.Sum != store.Sum{})
	})
}

// changesOf returns the way from one version of a path to another, as the log has it.
func changesOf(path string, before, after Version) []history.FileChange {
	if before.Exists && after.Exists && before.Mode.Type() != after.Mode.Type() {
		return append(changesOf(path, before, Version{}), changesOf(path, Version{}, after)...)
	}
	sumOf := func(v Version) []byte {
		if !v.Exists {
			return store.Empty[:]
		}
		return v.Sum[:]
	}
	return []history.FileChange{{
		Path: path, Created: !before.Exists, Deleted: !after.Exists, BeforeSum: sumOf(before), AfterSum: sumOf(after),
		Modes: &history.FileModes{Before: before.Mode, After: after.Mode},
	}}
}

// Work returns how a session's copy differs from what it last had in common with its original, whoever changed it.
// The copy's [Project.Contents] has the two sides.
func (c *Copy) Work(ctx context.Context) (Diff, error) {
	k, err := c.compare(ctx)
	if err != nil {
		return nil, err
	}
	var changes []history.FileChange
	for _, name := range k.work() {
		changes = append(changes, changesOf(c.layout.Locate(name), k.baseOf(name), k.now[name])...)
	}
	return Compare(changes), nil
}

// Installed returns the overlaid directories in which packages were installed or changed, which no file of the work may show.
func (c *Copy) Installed() (dirs []string) {
	for i, overlay := range c.layout.Overlays {
		pattern := "lib/*/site-packages/*.dist-info"
		if filepath.Base(overlay.Name) == "node_modules" {
			pattern = "[^.]*" // tools keep their caches under names with a dot
		}
		if found, _ := fs.Glob(os.DirFS(c.layout.Changes(i)), pattern); len(found) > 0 {
			dirs = append(dirs, filepath.Join(overlay.Name, filepath.Dir(found[0])))
		}
	}
	return dirs
}

// Moved tells a session's copy that turns were undone, or else redone, since some may have moved its base.
func (c *Copy) Moved(turns []history.Turn, undone bool) error {
	m, changed := c.manifest, false
	for i, move := range m.Moves {
		if slices.ContainsFunc(turns, func(t history.Turn) bool { return t.Run == move.Turn }) {
			m.Moves[i].Undone = undone
			changed = true
		}
	}
	if !changed {
		return nil
	}
	return m.save()
}
