package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
)

// The index is the tree on disk: a list of records, each a path and its version or its removal, of which the last counts.
// It outlives no more than one kill, so its format is free to change with markerFormat.

// The flags of a record.
const (
	flagGone = 1 << iota
	flagRacy
	flagWatched
)

// recordFields is how many numbers a record begins with. The sum and the path follow.
const recordFields = 10

var errBadIndex = errors.New("the index of the copies is damaged")

func appendRecord(out []byte, path string, v *version) []byte {
	var flags int64
	if v == nil {
		flags = flagGone
		v = &version{}
	}
	if v.racy {
		flags |= flagRacy
	}
	if v.watched {
		flags |= flagWatched
	}
	for _, field := range [recordFields]int64{
		int64(len(path)), flags, int64(v.gap), int64(v.mode), v.size, v.mtime, v.ctime, int64(v.inode), v.blob.offset, v.blob.length,
	} {
		out = binary.AppendVarint(out, field)
	}
	out = append(out, v.blob.sum[:]...)
	return append(out, path...)
}

func readRecord(in *bytes.Buffer) (path string, v *version, err error) {
	var f [recordFields]int64
	for i := range f {
		f[i], err = binary.ReadVarint(in)
		if err != nil {
			return "", nil, errBadIndex
		}
	}
	pathLength := f[0]
	flags := f[1]
	v = &version{
		gap: gap(f[2]), racy: flags&flagRacy != 0, watched: flags&flagWatched != 0,
		stamp: stamp{mode: fs.FileMode(f[3]), size: f[4], mtime: f[5], ctime: f[6], inode: uint64(f[7])},
		blob:  blob{offset: f[8], length: f[9]},
	}
	sumLength := copy(v.blob.sum[:], in.Next(len(v.blob.sum)))
	if sumLength < len(v.blob.sum) || pathLength < 0 || pathLength > int64(in.Len()) || v.blob.length < 0 || v.blob.length > MaxFileBytes {
		return "", nil, errBadIndex
	}
	path = string(in.Next(int(pathLength)))
	if flags&flagGone != 0 {
		return path, nil, nil
	}
	return path, v, nil
}

// readIndex builds the tree of these roots.
func readIndex(index []byte, roots []string) (*node, error) {
	nodes := make(map[string]*node)
	for in := bytes.NewBuffer(index); in.Len() > 0; {
		path, v, err := readRecord(in)
		if err != nil {
			return nil, err
		}
		delete(nodes, path)
		if v != nil {
			v.racy = v.racy || v.mode.IsDir() // a directory's stamp is not kept up to date here
			nodes[path] = &node{name: path, version: *v}
		}
	}
	top := &node{}
	for _, path := range slices.Sorted(maps.Keys(nodes)) {
		n := nodes[path]
		parent := top
		if !slices.Contains(roots, path) {
			n.name = filepath.Base(path)
			parent = nodes[filepath.Dir(path)]
		}
		if parent == nil || parent == n {
			return nil, errBadIndex
		}
		parent.children = append(parent.children, n)
	}
	return top, nil
}
