package rules

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/acpagent/acp-agent/turn"
)

const (
	globCharacters = `*?[]{}\`
	maxLinks       = 40
	// foldsCase is set where another letter case usually names the same file.
	foldsCase = runtime.GOOS == "darwin" || runtime.GOOS == "windows"
)

func validatePathPattern(pattern string) error {
	if !doublestar.ValidatePattern(pattern) {
		return errors.New("the path has an unclosed [ or {, or ends in a backslash")
	}
	if runtime.GOOS == "windows" && strings.Contains(pattern, `:\`) {
		return errors.New("write the path with forward slashes")
	}
	return nil
}

// checkFile rules on reading or writing a resolved path.
func (p *project) checkFile(of kind, file string) turn.Ruling {
	if by := p.fileDeniedBy(of, file); by != nil {
		return denied(by)
	}
	if p.protects(file) || of == kindWrite && controlsGit(file) {
		return mustAsk("%s controls what git or the agent runs, or holds its secrets.", file)
	}
	slashed := filepath.ToSlash(file)
	switch {
	case find(p.allow, of, func(r *rule) bool { return r.matchesFile(slashed) }) != nil:
		return turn.Ruling{Decision: turn.Allow}
	case !within(p.root, file):
		if strings.HasSuffix(file, " ") { // a rule is trimmed, and would name another file
			return turn.Ruling{}
		}
		return propose(of, escapeGlob(slashed))
	case of == kindWrite:
		return propose(of, "**")
	}
	return turn.Ruling{}
}

// fileDeniedBy also keeps a file that may not be read from being written, since an edit shows it.
func (p *project) fileDeniedBy(of kind, file string) *rule {
	file = fold(filepath.ToSlash(file))
	matches := func(r *rule) bool { return r.matchesFile(file) }
	by := find(p.deny, of, matches)
	if by == nil && of == kindWrite {
		by = find(p.deny, kindRead, matches)
	}
	return by
}

func (r *rule) matchesFile(slashed string) bool {
	return slices.ContainsFunc(r.globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, slashed) })
}

func (p *project) protects(file string) bool {
	file = fold(file)
	return slices.ContainsFunc(p.protected, func(dir string) bool { return within(dir, file) })
}

// anchor returns the absolute globs that a read or write rule stands for in the project at root.
func (r *rule) anchor(root string) []string {
	base, pattern := root, r.pattern
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		base, pattern = resolve(root, expandHome("~")), rest
	} else if filepath.IsAbs(pattern) || r.deny && strings.HasPrefix(pattern, "**/") {
		base = ""
	}
	glob := path.Join(escapeGlob(filepath.ToSlash(base)), pattern)
	globs := []string{glob}

	// Paths are checked with their links resolved. An allow rule doesn't follow a link
	// in the project, or in the place of a single file: it may have been planted there.
	fixed, rest := splitGlob(glob)
	if filepath.IsAbs(fixed) && (r.deny || base != root && rest != "") {
		globs = append(globs, path.Join(escapeGlob(filepath.ToSlash(resolve(root, fixed))), rest))
	}
	globs = slices.Compact(globs)
	if r.deny {
		for i, each := range globs {
			globs[i] = fold(each)
			globs = append(globs, path.Join(globs[i], "**"))
		}
	}
	return globs
}

// splitGlob separates the leading names that have no wildcard, unescaped, from the rest.
func splitGlob(glob string) (fixed, rest string) {
	fixed, rest = doublestar.SplitPattern(glob + "/")
	return fixed, strings.TrimSuffix(rest, "/")
}

func escapeGlob(text string) string {
	var escaped strings.Builder
	for i := range len(text) {
		if strings.IndexByte(globCharacters, text[i]) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(text[i])
	}
	return escaped.String()
}

func fold(file string) string {
	if foldsCase {
		return strings.ToLower(file)
	}
	return file
}

// within reports whether file is dir or lies below it. Both are clean and absolute.
func within(dir, file string) bool {
	rest, ok := strings.CutPrefix(file, dir)
	return ok && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1]))
}

// controlsGit reports whether a write to file could make git run a program.
func controlsGit(file string) bool {
	names := strings.Split(strings.ToLower(filepath.ToSlash(file)), "/")
	i := slices.Index(names, ".git")
	return i >= 0 && (slices.Contains(names[i:], "hooks") || oneOf(names[len(names)-1], ".git config config.worktree commondir"))
}

// expandHome replaces the shell's spellings of the home directory at the start of file.
func expandHome(file string) string {
	first, _, _ := strings.Cut(file, "/")
	if home, err := os.UserHomeDir(); err == nil && oneOf(first, "~ $HOME ${HOME}") {
		return home + file[len(first):]
	}
	return file
}

// resolve makes file absolute against dir and follows its links one name at a time, dangling ones too.
func resolve(dir, file string) string {
	if !filepath.IsAbs(file) {
		file = dir + string(filepath.Separator) + file
	}
	resolved, names := splitRoot(file)
	for links := 0; len(names) > 0; {
		next := filepath.Join(resolved, names[0])
		names = names[1:]
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			resolved = next
			continue
		}
		links++
		root, more := splitRoot(target)
		if filepath.IsAbs(target) {
			resolved = root
		}
		names = append(more, names...)
	}
	return resolved
}

func splitRoot(file string) (root string, names []string) {
	volume := filepath.VolumeName(file)
	return volume + string(filepath.Separator), strings.Split(filepath.ToSlash(file[len(volume):]), "/")
}
