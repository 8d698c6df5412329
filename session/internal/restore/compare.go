package restore

import (
	"bytes"
	"io/fs"
	"iter"
	"slices"

	"github.com/acpagent/acp-agent/history"
)

// Version is a file or a link at one time. The zero value is one that doesn't exist.
type Version struct {
	Exists bool
	// Mode has a permission only if that is known.
	Mode    fs.FileMode
	Content []byte
}

// Comparison is the net effect of changes on one file or link.
type Comparison struct {
	Path          string
	Before, After Version
	// Unknown, if set, says why the two versions can't be given. Spans then has the changes that hold their text.
	Unknown error
	Spans   []history.FileChange
}

// Compare yields the files that the changes leave different, in the order of the paths. It writes nothing.
// Since a change holds only a span, the rest of each file comes from the disk.
func (p Project) Compare(changes []history.FileChange) iter.Seq[Comparison] {
	return func(yield func(Comparison) bool) {
		for _, c := range chainsOf(changes) {
			isDir := !slices.ContainsFunc(c.changes, func(change history.FileChange) bool { return !change.IsDir() && !change.Perm.IsDir() })
			if isDir {
				continue
			}
			compared := p.compare(c)
			before, after := compared.Before, compared.After
			same := before.Exists == after.Exists && before.Mode == after.Mode && bytes.Equal(before.Content, after.Content)
			if (compared.Unknown != nil || !same) && !yield(compared) {
				return
			}
		}
	}
}

func (p Project) compare(c *chain) Comparison {
	compared := Comparison{Path: c.path}
	found, err := readFile(c.path)
	if err == nil {
		compared.Before, err = p.versionAt(c.travel(found.state, Backward), found)
	}
	if err == nil {
		compared.After, err = p.versionAt(c.travel(found.state, Forward), found)
	}
	if err == nil {
		return compared
	}
	if without, ok := c.takeOut(found); ok {
		return Comparison{Path: c.path, Before: Version{Exists: true, Content: without}, After: Version{Exists: true, Content: found.content}}
	}
	spans := slices.DeleteFunc(slices.Clone(c.changes), func(change history.FileChange) bool { return len(change.Removed)+len(change.Inserted) == 0 })
	return Comparison{Path: c.path, Unknown: err, Spans: spans}
}

func (p Project) versionAt(trip route, found file) (Version, error) {
	if trip.stopped != nil || !trip.end.exists || trip.end.mode.IsDir() {
		return Version{}, trip.stopped
	}
	content, err := trip.content(found.content, p.Kept)
	version := Version{Exists: true, Mode: trip.end.mode, Content: content}
	if !trip.end.exact {
		version.Mode = version.Mode.Type()
	}
	return version, err
}

// takeOut returns a file that someone else has edited too as it would be without the chain's edits,
// if the text of each is found in it just once. That is good enough to show, and never to write.
func (c *chain) takeOut(found file) ([]byte, bool) {
	content := found.content
	for _, change := range slices.Backward(c.changes) {
		if change.Created || change.Modes != nil || len(change.Inserted) == 0 || bytes.Count(content, change.Inserted) != 1 {
			return nil, false
		}
		content = bytes.Replace(content, change.Inserted, change.Removed, 1)
	}
	return content, true
}
