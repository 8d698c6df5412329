package paths

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
)

// Repository returns the root of the git work tree that dir is in.
func Repository(dir string) (root string, found bool) {
	for {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, true
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", false
		}
		dir = parent
	}
}

// Descent lists the directories from top down to dir, which lies below it.
func Descent(top, dir string) []string {
	if parent := filepath.Dir(dir); dir != top && parent != dir {
		return append(Descent(top, parent), dir)
	}
	return []string{dir}
}

// Project lists the directories from the root of cwd's repository down to cwd,
// with links resolved. Outside a repository it lists only cwd.
func Project(cwd string) []string {
	if resolved, err := filepath.EvalSymlinks(cwd); err == nil {
		cwd = resolved
	}
	root, _ := Repository(cwd)
	return Descent(cmp.Or(root, cwd), cwd)
}

// Key is a file name for dir that a person can recognize and no other directory shares.
func Key(dir string) string {
	name := strings.Trim(clip.Head(filepath.Base(dir), 64), `./\`)
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("%s-%x", name, sum[:12])
}
