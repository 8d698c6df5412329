// Package ignore says which files git would ignore, without running it.
package ignore

import (
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/internal/disk"
	"github.com/acpagent/acp-agent/internal/paths"
)

const maxFileBytes = 1 << 20

// Rules are the patterns in force in one directory. They never change, and nil ignores nothing.
type Rules struct {
	outer    *Rules
	prefix   int // the length of the patterns' directory, with its separator
	patterns []pattern
}

// Above returns the rules that dir inherits from its repository's root down, or
// without a repository from top, which is dir or lies above it. Rules that ignore dir
// itself are dropped, since whoever names such a directory wants to see what is in it.
func Above(dir, top string) *Rules {
	root, inRepository := paths.Repository(dir)
	if inRepository {
		top = root
	}
	var rules *Rules
	if !inRepository {
		rules = rules.with(top, globalExcludes(""))
	}
	parents := paths.Descent(top, dir)
	for i, parent := range parents[:len(parents)-1] {
		if rules = rules.Enter(parent, parent == root, true); rules.Ignores(parents[i+1], true) {
			rules = nil
		}
	}
	return rules
}

// Enter returns the rules inside dir, given whether it has a .git and may have a .gitignore.
func (r *Rules) Enter(dir string, hasGit, hasIgnore bool) *Rules {
	if hasGit {
		// A repository owes nothing to one that it lies in.
		gitDir := commonDir(dir)
		r = (*Rules)(nil).with(dir, globalExcludes(gitDir)).with(dir, filepath.Join(gitDir, "info", "exclude"))
	}
	if hasIgnore {
		r = r.with(dir, filepath.Join(dir, ".gitignore"))
	}
	return r
}

func (r *Rules) with(dir, file string) *Rules {
	patterns := parse(read(file))
	if len(patterns) == 0 {
		return r
	}
	return &Rules{outer: r, prefix: len(strings.TrimSuffix(dir, string(filepath.Separator))) + 1, patterns: patterns}
}

// Ignores reports whether the rules leave out an entry of their directory, given its whole path.
func (r *Rules) Ignores(path string, isDir bool) bool {
	path = filepath.ToSlash(path)
	name := path[strings.LastIndexByte(path, '/')+1:]
	for ; r != nil; r = r.outer {
		for i := len(r.patterns) - 1; i >= 0; i-- {
			if p := &r.patterns[i]; p.matches(path[r.prefix:], name, isDir) {
				return !p.negated
			}
		}
	}
	return false
}

// read takes a file that it can't read for an empty one, as git does.
func read(path string) string {
	data, _, _ := disk.ReadHead(path, maxFileBytes)
	return string(data)
}
