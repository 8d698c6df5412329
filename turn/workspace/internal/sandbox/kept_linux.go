package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn/workspace/internal/clone"
)

const (
	// keptSets is how many of a project's sessions can keep their downloads at one time.
	keptSets = 3
	// maxKeptBytes is the size past which a set is dropped when its session ends.
	maxKeptBytes = 4 << 30
	// inUse is a file that a set has from when it is taken until it has been tidied.
	inUse = "/in-use"
)

// takeSet locks the set of overlays below dir that is free and was used last, for as long as this process lives.
// It returns nothing if all are taken.
func takeSet(dir string) string {
	var sets []string
	used := map[string]time.Time{}
	for i := range keptSets {
		set := dir + "/" + strconv.Itoa(i)
		sets = append(sets, set)
		if info, err := os.Stat(set); err == nil {
			used[set] = info.ModTime()
		}
	}
	slices.SortStableFunc(sets, func(a, b string) int { return used[b].Compare(used[a]) })
	for _, set := range sets {
		if makeDir(set) != nil {
			continue
		}
		if _, err := lockDir(set); err == nil {
			return set
		}
	}
	return ""
}

// tidySet leaves in an unmounted set only what commands have added to these overlays, and nothing if that is over limit.
func tidySet(set string, overlays []overlay, limit int64) {
	var wanted []string
	for _, o := range overlays {
		limit -= o.dropChanges()
		_ = clone.Remove(string(o.Work) + "/work") // the kernel locks it, which would stop the user's own rm -r of the data directory
		wanted = append(wanted, string(o.Work))
	}
	entries, _ := os.ReadDir(set) // what can't be listed can't be removed
	for _, entry := range entries {
		if path := set + "/" + entry.Name(); limit < 0 || !slices.Contains(wanted, path) {
			_ = clone.Remove(path) // the next session tries again
		}
	}
}

// dropChanges takes back what commands did to files that the host has, and returns the size of the rest.
// So a dependency that one session has patched or removed is whole in the next, and no stale copy hides the user's file.
func (o overlay) dropChanges() (size int64) {
	_ = filepath.WalkDir(o.upper(), func(path string, entry fs.DirEntry, err error) error {
		var ours, hosts unix.Stat_t
		if err != nil || unix.Lstat(path, &ours) != nil {
			return nil //nolint:nilerr // an overlay can't show it either
		}
		onHost := unix.Lstat(paths.Rebase(path, o.upper(), string(o.Path)), &hosts) == nil
		isRemoval := entry.Type()&fs.ModeCharDevice != 0
		switch {
		case entry.IsDir() && onHost && hosts.Mode&unix.S_IFMT != unix.S_IFDIR:
			_ = clone.Remove(path)
			return fs.SkipDir
		case entry.IsDir():
			_ = unix.Lremovexattr(path, "user.overlay.opaque") // which would hide the host's entries
		case onHost || isRemoval:
			_ = os.Remove(path)
			return nil
		}
		size += ours.Blocks * 512
		return nil
	})
	return size
}
