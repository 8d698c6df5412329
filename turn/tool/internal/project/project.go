// Package project says which project a directory belongs to.
package project

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
)

// Dirs lists the directories from cwd up to the root of its repository, with
// links resolved. Outside a repository it lists only cwd.
func Dirs(cwd string) []string {
	if resolved, err := filepath.EvalSymlinks(cwd); err == nil {
		cwd = resolved
	}
	var dirs []string
	for dir := cwd; ; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dirs
		}
		if filepath.Dir(dir) == dir {
			return dirs[:1]
		}
	}
}

// Root returns the last of [Dirs].
func Root(cwd string) string {
	dirs := Dirs(cwd)
	return dirs[len(dirs)-1]
}

// Key is a file name that a person can recognize and no other project shares.
func Key(root string) string {
	name := strings.Trim(clip.Head(filepath.Base(root), 64), `./\`)
	sum := sha256.Sum256([]byte(root))
	return fmt.Sprintf("%s-%x", name, sum[:12])
}
