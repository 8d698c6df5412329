package turn

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const maxLinks = 40

// resolve follows links one name at a time, as the system does: cleaning the
// path first would read "link/.." wrongly, and a dangling link still leads somewhere.
func resolve(cwd, path string) (string, error) {
	if path == "" || strings.ContainsRune(path, 0) {
		return "", errors.New("the path is empty or has a NUL in it")
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			path = home + string(filepath.Separator) + rest
		}
	}
	if !filepath.IsAbs(path) {
		path = cwd + string(filepath.Separator) + path
	}
	resolved, names := splitRoot(path)
	for links := 0; len(names) > 0; {
		next := filepath.Join(resolved, names[0])
		names = names[1:]
		target, err := os.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", fmt.Errorf("%s has a loop of links", path)
		}
		root, more := splitRoot(target)
		if filepath.IsAbs(target) {
			resolved = root
		}
		names = append(more, names...)
	}
	return resolved, nil
}

func splitRoot(path string) (root string, names []string) {
	volume := filepath.VolumeName(path)
	return volume + string(filepath.Separator), strings.Split(filepath.ToSlash(path[len(volume):]), "/")
}

func resolveAll(cwd string, paths []string) ([]string, error) {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		var err error
		if resolved[i], err = resolve(cwd, path); err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

// within reports whether path is one of dirs or lies below one.
func within(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		relative, err := filepath.Rel(dir, path)
		return err == nil && relative != ".." && !strings.HasPrefix(relative, ".."+string(filepath.Separator))
	})
}

// withinFold is [within] for guards: on macOS another letter case names the same file.
func withinFold(dirs []string, path string) bool {
	if runtime.GOOS != "darwin" {
		return within(dirs, path)
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return within([]string{strings.ToLower(dir)}, strings.ToLower(path))
	})
}

// controlsGit reports whether a write to path could make git run a program: a
// hook, a config file (a submodule's too), or a file that points git at others.
func controlsGit(path string) bool {
	names := strings.Split(strings.ToLower(filepath.ToSlash(path)), "/")
	i := slices.Index(names, ".git")
	if i < 0 {
		return false
	}
	last := names[len(names)-1]
	return slices.Contains(names[i:], "hooks") || slices.Contains([]string{".git", "config", "config.worktree", "commondir"}, last)
}
