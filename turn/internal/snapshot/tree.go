package snapshot

import (
	"crypto/sha256"
	"io/fs"
	"path/filepath"
	"time"
)

// stamp is what the system says of a file without reading it. Times are in nanoseconds.
type stamp struct {
	mode  fs.FileMode
	size  int64
	mtime int64
	// ctime can't be set by a program, so it gives away one that puts mtime back. Where there is none, it is mtime.
	ctime int64
	inode uint64
}

// recordable leaves out pipes, sockets and devices.
func (s stamp) recordable() bool {
	return s.mode.IsRegular() || s.mode.IsDir() || s.mode.Type() == fs.ModeSymlink
}

// isRecent reports whether a file's time may belong to the same tick of its file system's clock as now, or a later one.
// A time in whole seconds comes from a file system that may count in two.
func isRecent(nanoseconds int64, now time.Time) bool {
	tick := 25 * time.Millisecond
	if nanoseconds%int64(time.Second) == 0 {
		tick += 2 * time.Second
	}
	return nanoseconds >= now.Add(-tick).UnixNano()
}

// gap is why a file's content is not in the pack.
type gap uint8

const (
	noGap gap = iota
	tooLarge
	noRoom
	unreadable
)

func (g gap) String() string {
	switch g {
	case tooLarge:
		return "it is too large to keep a copy of"
	case noRoom:
		return "there was no room for a copy of it"
	default:
		return "it could not be read"
	}
}

// blob is where a pack has some content.
type blob struct {
	offset, length int64
	sum            [sha256.Size]byte
}

// version is a file, link or directory at one time.
type version struct {
	stamp
	// blob is a file's content or a link's target, unless there is a gap.
	blob blob
	gap  gap
	// racy is set if the stamp was so recent that another change may leave it as it is.
	racy bool
	// watched is set for a directory whose children are in the tree, and not for an ignored one.
	watched bool
}

// sameAs reports whether nothing that undo restores differs.
func (v *version) sameAs(other *version) bool {
	switch {
	case v.mode != other.mode:
		return false
	case v.mode.IsDir():
		return true
	case v.gap == noGap && other.gap == noGap:
		return v.blob.sum == other.blob.sum
	default:
		return v.looksUnwritten(other)
	}
}

// looksUnwritten is the best guess at the content of a file that can't be compared.
func (v *version) looksUnwritten(other *version) bool {
	return v.size == other.size && v.mtime == other.mtime && v.inode == other.inode
}

// node is an entry of the tree. That of a root has an absolute path for its name.
type node struct {
	name string
	version
	children []*node // sorted by name
}

// walk visits n, whose path is given, and then all below it.
func (n *node) walk(path string, visit func(path string, n *node)) {
	visit(path, n)
	for _, child := range n.children {
		child.walk(join(path, child.name), visit)
	}
}

// join is [filepath.Join] for a clean directory and a name, without the cost of cleaning.
func join(dir, name string) string {
	if dir == "" || dir[len(dir)-1] == filepath.Separator {
		return dir + name
	}
	return dir + string(filepath.Separator) + name
}

// difference is a path whose stamp is new, or in doubt. The side on which nothing is there is nil.
// Both sides are of one kind.
type difference struct {
	path string
	// old is a copy, and new points into the tree.
	old, new *version
}

func (d difference) isChange() bool {
	return d.old == nil || d.new == nil || !d.old.sameAs(d.new)
}
