package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/internal/paths"
)

// The search for repositories in a root runs before every command, so it is bounded.
const (
	searchDepth   = 3
	searchDirs    = 1000
	searchEntries = 1000 // in one directory

	maxGitFileBytes = 1 << 20
)

// guardRepositories guards the repository at root and those a little below it.
func (b *builder) guardRepositories(root string) {
	level, seen := []string{root}, 0
	for depth := 0; len(level) > 0; depth++ {
		var next []string
		for _, dir := range level {
			if b.guardIfLocked(dir) {
				continue
			}
			b.guardWorkTree(dir)
			if depth == searchDepth || seen >= searchDirs {
				continue
			}
			for _, child := range subdirectories(dir, searchEntries) {
				if name := filepath.Base(child); name != ".git" && name != "node_modules" && seen < searchDirs {
					next, seen = append(next, child), seen+1
				}
			}
		}
		level = next
	}
}

// guardWorkTree guards dir's .git, which is a git directory or a file that names one.
func (b *builder) guardWorkTree(dir string) {
	dotGit := dir + "/.git"
	info, err := os.Stat(dotGit)
	if err != nil {
		return
	}
	if info.IsDir() {
		b.guardGitDir(dotGit)
		return
	}
	b.guardInside(dotGit, nil)
	if gitDir, ok := gitDirIn(readGitFile(dotGit)); ok {
		b.guardGitDir(against(dir, gitDir))
	}
}

// guardGitDir guards all in a git directory that can make git run a program.
func (b *builder) guardGitDir(path string) {
	dir, steps := resolve(path)
	b.pin(steps)
	if b.gitDirs[dir] || !b.changeable(dir) || b.guardIfLocked(dir) || !isGitDir(dir) {
		return
	}
	b.gitDirs[dir] = true

	shared := dir
	if common := readGitFile(dir + "/commondir"); common != "" {
		shared = against(dir, common)
		b.guardInside(dir+"/commondir", nil)
		b.guardInside(dir+"/gitdir", nil)
		b.guardGitDir(shared)
	} else {
		// A commondir would move config and hooks elsewhere, and git accepts no empty one to mount over.
		b.plan.forbidden = append(b.plan.forbidden, dir+"/commondir")
	}
	if !exists(dir+"/gitdir") || shared == dir {
		b.guardInside(dir+"/hooks", makeDir)
		b.guardInside(dir+"/config", makeFile)
	}
	if _, on := configValue(readGitFile(shared+"/config"), "worktreeConfig"); on {
		b.guardInside(dir+"/config.worktree", makeFile)
	}
	if workTree, ok := configValue(readGitFile(dir+"/config"), "worktree"); ok {
		b.guardWorkTree(against(dir, workTree))
	}
	b.guardGitDirsIn(dir + "/worktrees")
	b.guardGitDirsIn(dir + "/modules")
}

// guardGitDirsIn searches in depth, since a submodule's name may have slashes.
func (b *builder) guardGitDirsIn(parent string) {
	if b.guardIfLocked(parent) {
		return
	}
	for _, dir := range subdirectories(parent, -1) {
		if isGitDir(dir) {
			b.guardGitDir(dir)
		} else {
			b.guardGitDirsIn(dir)
		}
	}
}

// guardIfLocked guards a whole directory if its mode keeps the search out.
// Otherwise one command could lock a repository away, for the next to unlock unguarded.
func (b *builder) guardIfLocked(dir string) bool {
	file, err := os.Open(dir + "/.")
	if err == nil {
		file.Close()
	}
	locked := errors.Is(err, fs.ErrPermission)
	if locked {
		b.guardInside(dir, nil)
	}
	return locked
}

// guardInside makes path read-only. What can't be changed anyway gets no
// mount, or a link that a command left could bring a hidden file into view.
func (b *builder) guardInside(path string, create func(path string) error) {
	if target, steps := resolve(path); !b.changeable(target) {
		b.pin(steps)
		return
	}
	b.guard(path, readOnly, create)
}

// allowWorktreeData lets a root that is a linked worktree commit, which writes
// to its main repository. That repository must name the root in return, since
// a command could have written the root's .git.
func (b *builder) allowWorktreeData(root string) {
	named, ok := gitDirIn(readGitFile(root + "/.git"))
	if !ok {
		return
	}
	gitDir, _ := resolve(against(root, named))
	back, _ := resolve(against(gitDir, readGitFile(gitDir+"/gitdir")))
	if paths.Within(gitDir, b.writable...) || filepath.Base(filepath.Dir(gitDir)) != "worktrees" || back != root+"/.git" {
		return
	}
	common := filepath.Dir(filepath.Dir(gitDir))
	b.reveal(common)
	for _, dir := range []string{gitDir, common + "/objects", common + "/refs", common + "/reftable", common + "/logs"} {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			b.allow(dir)
		}
	}
}

// isGitDir accepts any of several marks, so that removing one doesn't end the guard.
func isGitDir(dir string) bool {
	return exists(dir+"/HEAD") || exists(dir+"/commondir") || exists(dir+"/config") && exists(dir+"/hooks")
}

// subdirectories looks at no more than limit entries, unless that is negative.
func subdirectories(dir string, limit int) []string {
	file, err := os.Open(dir + "/.") // which fails for a named pipe, where dir alone would block
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := file.ReadDir(limit) // what can't be listed has nothing to find
	var dirs []string
	for _, entry := range entries {
		if entry.Type() == fs.ModeDir {
			dirs = append(dirs, dir+"/"+entry.Name())
		}
	}
	return dirs
}

// readGitFile returns a small regular file's text without its last line end, or else nothing.
func readGitFile(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxGitFileBytes {
		return ""
	}
	text, _ := os.ReadFile(path) // git can't read it either
	return strings.TrimRight(string(text), "\r\n")
}

func gitDirIn(dotGit string) (string, bool) { return strings.CutPrefix(dotGit, "gitdir: ") }

// configValue finds a key in any section of a config file, in the form in which git writes it.
func configValue(config, key string) (string, bool) {
	for line := range strings.Lines(config) {
		name, value, _ := strings.Cut(line, "=")
		if strings.EqualFold(strings.TrimSpace(name), key) {
			return strings.Trim(strings.TrimSpace(value), `"`), true
		}
	}
	return "", false
}
