package sandbox

import (
	"os"
	"path/filepath"

	"github.com/acpagent/acp-agent/internal/paths"
)

// resolve follows an absolute path as the kernel does, even where it dangles.
// It returns where that ends, and every directory and link on the way.
func resolve(path string) (target string, steps []string) {
	target, _ = paths.Follow(path, func(step string) { steps = append(steps, step) }) // a loop of links ends at nothing that exists
	return target, steps
}

func resolveAll(list []string) []string {
	targets := make([]string, len(list))
	for i, path := range list {
		targets[i], _ = resolve(path)
	}
	return targets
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
