// Package search finds files and lines in a tree. It works in parallel, and yields in the order of the names.
package search

import (
	"context"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/acpagent/acp-agent/internal/ignore"
	"github.com/acpagent/acp-agent/internal/paths"
)

// lookahead is how many of a directory's subdirectories are listed before the walk gets to them.
const lookahead = 8

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// Tree is a directory to search. What git would ignore in it is left out, as
// are .git, links to directories, and links that lead out of Top.
type Tree struct {
	// Dir is absolute, with links resolved.
	Dir string
	// Top is Dir or lies above it. Outside a repository, ignore files count from there down.
	Top string
	// Depth is the most names that a file's path below Dir may have. Zero is no limit.
	Depth int
	// Keep, if set, chooses files by their path below Dir, with slashes. It is called concurrently.
	Keep func(path string) bool
	// Enter, if set, chooses directories by their absolute path. It is called concurrently.
	Enter func(dir string) bool
}

// File is a regular file in a tree, or with Err a file or directory that could not be read.
type File struct {
	Path string
	// Target is Path with links resolved.
	Target string
	Err    error
}

// entry is a file, or a directory whose list can be had.
type entry struct {
	File
	list func() []entry
}

// Files yields the tree's files until ctx ends.
func (t Tree) Files(ctx context.Context) iter.Seq[File] {
	return func(yield func(File) bool) {
		var ahead errgroup.Group
		ahead.SetLimit(workers())
		defer ahead.Wait() //nolint:errcheck // its functions never fail
		walk(ctx, &ahead, t.list(t.Dir, ignore.Above(t.Dir, t.Top), 1), yield)
	}
}

func walk(ctx context.Context, ahead *errgroup.Group, entries []entry, yield func(File) bool) bool {
	unlisted := entries
	waiting := 0
	for i, e := range entries {
		for ; len(unlisted) > 0 && waiting < lookahead; unlisted = unlisted[1:] {
			if list := unlisted[0].list; list != nil {
				waiting++
				ahead.TryGo(func() error {
					list()
					return nil
				})
			}
		}
		if e.list == nil {
			if !yield(e.File) {
				return false
			}
			continue
		}
		if ctx.Err() != nil || !walk(ctx, ahead, e.list(), yield) {
			return false
		}
		waiting--
		entries[i].list = nil // lets go of the listing
	}
	return true
}

func (t Tree) list(dir string, rules *ignore.Rules, depth int) []entry {
	found, err := os.ReadDir(dir)
	if err != nil {
		return []entry{{File: File{Path: dir, Target: dir, Err: err}}}
	}
	rules = rules.Enter(dir, has(found, ".git"), has(found, ".gitignore"))
	prefix := withSeparator(dir)
	below := len(withSeparator(t.Dir))
	entries := make([]entry, 0, len(found))
	for _, item := range found {
		path := prefix + item.Name()
		inherited, admitted := rules.Admit(path, item.IsDir())
		switch {
		case item.Name() == ".git" || !admitted:
		case item.IsDir():
			if depth != t.Depth && (t.Enter == nil || t.Enter(path)) {
				entries = append(entries, entry{list: sync.OnceValue(func() []entry { return t.list(path, inherited, depth+1) })})
			}
		case t.Keep == nil || t.Keep(filepath.ToSlash(path[below:])):
			if target, ok := t.target(path, item.Type()); ok {
				entries = append(entries, entry{File: File{Path: path, Target: target}})
			}
		}
	}
	return entries
}

// target returns the regular file below Top that path is or links to.
func (t Tree) target(path string, kind fs.FileMode) (string, bool) {
	if kind != fs.ModeSymlink {
		return path, kind.IsRegular()
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil || !paths.Within(target, t.Top) || t.Enter != nil && !t.Enter(filepath.Dir(target)) {
		return "", false
	}
	info, err := os.Stat(target)
	return target, err == nil && info.Mode().IsRegular()
}

func has(sorted []fs.DirEntry, name string) bool {
	_, found := slices.BinarySearchFunc(sorted, name, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
	return found
}

func withSeparator(dir string) string {
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator)
}
