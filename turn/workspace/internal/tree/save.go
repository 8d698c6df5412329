package tree

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/acpagent/acp-agent/turn/workspace/internal/store"
)

// A saved tree lies in the store, with each watched directory as a content: its listing. That has an entry for each
// child, with the sum of the child's content or listing. So one sum names the whole tree, and saving it again
// adds only the directories above what has changed.
//
// An entry is entryFields numbers as varints, the sum and the name.
const (
	entryFields = 8
	// usualEntryBytes is the size of an entry with a short name.
	usualEntryBytes = 68
)

// The flags of an entry.
const (
	flagRacy = 2 << iota
	flagWatched
	// The zone is in the two bits from here.
	zoneShift  = 3
	flagLinked = 1 << (zoneShift + 2)
)

var errDamaged = errors.New("the saved state of the files is damaged")

// Key names the roots and what is left out of them. Only a tree with the same key can be a seed for [Tree.Cover].
func (t *Tree) Key() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", t.roots(), slices.Sorted(maps.Keys(t.skip())))))
}

// Save stores the covered roots as the last scan saw them, and returns the sum for [Tree.Load].
func (t *Tree) Save() (store.Sum, error) {
	t.saved = true
	err := t.save(t.top)
	return t.top.sum, err
}

func (t *Tree) save(dir *node) error {
	var listing []byte
	for _, n := range dir.children {
		if n.watched && n.sum == (store.Sum{}) {
			if err := t.save(n); err != nil {
				return err
			}
		}
		flags := int64(n.zone) << zoneShift
		if n.racy {
			flags |= flagRacy
		}
		if n.watched {
			flags |= flagWatched
		}
		if n.linked {
			flags |= flagLinked
		}
		for _, field := range [entryFields]int64{int64(len(n.name)), flags, int64(n.gap), int64(n.mode), n.size, n.mtime, n.ctime, int64(n.inode)} {
			listing = binary.AppendVarint(listing, field)
		}
		listing = append(listing, n.sum[:]...)
		listing = append(listing, n.name...)
	}
	sum, err := t.contents.AddBytes(listing)
	if err == nil {
		dir.sum = sum
	}
	return err
}

// Load covers the roots with a saved tree, so that the next scan finds what has changed since that was saved.
func (t *Tree) Load(saved store.Sum) error {
	if err := t.Preload(saved); err != nil {
		return err
	}
	t.top, t.preloaded = t.preloaded.top, loaded{}
	t.saved = true
	t.listUncopied()
	return nil
}

// loaded is a saved tree as it was read from one edition of the store.
type loaded struct {
	top  *node
	from store.Edition
}

// Preload does most of the work of a later [Tree.Load] or [Tree.Cover] with the same sum. It changes nothing that the tree says.
func (t *Tree) Preload(saved store.Sum) error {
	edition := t.contents.Edition()
	if t.preloaded.top != nil && t.preloaded.top.sum == saved && t.preloaded.from == edition {
		return nil
	}
	top := &node{Version: Version{sum: saved}}
	err := load(t.contents, top)
	if err == nil {
		t.preloaded = loaded{top, edition}
	}
	return err
}

// load gives top all the nodes below it.
func load(contents *store.Store, top *node) error {
	var group errgroup.Group
	group.SetLimit(workers())
	var visit func(dir *node, depth int) error
	visit = func(dir *node, depth int) error {
		listing, err := contents.Read(dir.sum)
		if err != nil || depth > maxDepth {
			return errDamaged
		}
		// A directory's nodes share one allocation, which the collector has far less to do with than with one for each.
		nodes := make([]node, 0, len(listing)/usualEntryBytes+1)
		for len(listing) > 0 {
			var n node
			if n.name, listing, err = parseEntry(listing, &n.Version, nil); err != nil {
				return err
			}
			if !n.mode.IsDir() && n.gap == NoGap && !contents.Has(n.sum) { // a power cut took it
				n.gap = NoRoom
			}
			nodes = append(nodes, n)
		}
		dir.children = make([]*node, len(nodes))
		for i := range nodes {
			n := &nodes[i]
			dir.children[i] = n
			if n.watched && !group.TryGo(func() error { return visit(n, depth+1) }) {
				if err := visit(n, depth+1); err != nil {
					return err
				}
			}
		}
		return nil
	}
	err := visit(top, 0)
	return cmp.Or(group.Wait(), err)
}

// parseEntry reads one entry into v, and any numbers that follow the usual ones into more.
func parseEntry(data []byte, v *Version, more []int64) (name string, rest []byte, err error) {
	var f [entryFields]int64
	for _, fields := range [][]int64{f[:], more} {
		for i := range fields {
			var length int
			fields[i], length = binary.Varint(data)
			if length <= 0 {
				return "", nil, errDamaged
			}
			data = data[length:]
		}
	}
	nameBytes, flags := f[0], f[1]
	if nameBytes < 0 || nameBytes > int64(len(data)-len(v.sum)) {
		return "", nil, errDamaged
	}
	*v = Version{
		stamp: stamp{mode: fs.FileMode(f[3]), size: f[4], mtime: f[5], ctime: f[6], inode: uint64(f[7]), linked: flags&flagLinked != 0},
		sum:   store.Sum(data), gap: Gap(f[2]), zone: zone(flags >> zoneShift & 3),
		racy: flags&flagRacy != 0, watched: flags&flagWatched != 0,
	}
	data = data[len(v.sum):]
	return string(data[:nameBytes]), data[nameBytes:], nil
}

// KeepSaved names to a collection all that a saved tree needs. A damaged one needs nothing.
func KeepSaved(contents *store.Store, saved store.Sum, keep func(store.Sum)) {
	top := &node{Version: Version{sum: saved}}
	if load(contents, top) == nil {
		top.walk("", func(_ string, n *node) { keep(n.sum) })
	}
}

// Keep names to a collection all that the tree needs.
func (t *Tree) Keep(keep func(store.Sum)) {
	if t.top != nil {
		t.top.walk("", func(_ string, n *node) { keep(n.sum) })
	}
	for _, v := range t.looked {
		keep(v.Sum())
	}
}
