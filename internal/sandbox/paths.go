package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxLinks = 40

// resolve follows an absolute path as the kernel does, even where it dangles.
// It returns where that ends, and every directory and link on the way.
func resolve(path string) (target string, steps []string) {
	target = "/"
	names := strings.Split(path, "/")
	for links := 0; len(names) > 0; {
		next := filepath.Join(target, names[0])
		names, steps = names[1:], append(steps, next)
		link, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			target = next
			continue
		}
		links++
		if filepath.IsAbs(link) {
			target = "/"
		}
		names = append(strings.Split(link, "/"), names...)
	}
	return target, steps
}

func resolveAll(paths []string) []string {
	targets := make([]string, len(paths))
	for i, path := range paths {
		targets[i], _ = resolve(path)
	}
	return targets
}

// within reports whether a clean path is one of dirs or lies below one.
func within(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
	})
}

// exists reports whether a resolved path names something other than a loop of links.
func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// against makes path absolute without cleaning it, which would misread "link/..".
func against(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}
