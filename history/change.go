package history

import (
	"bytes"
	"crypto/sha256"
	"io/fs"
	"slices"
)

// FileChange records one write by a file tool, so that it can be taken back
// and made again. It holds only the span of bytes that differs.
type FileChange struct {
	// Path is absolute, with links resolved.
	Path string `json:"path"`
	// Created is set if the file did not exist before.
	Created bool `json:"created,omitempty"`
	// Dirs are the directories that were made for the file, outermost first.
	Dirs []string `json:"dirs,omitempty"`
	// Perm is the permission that a created file was given, if known.
	Perm fs.FileMode `json:"perm,omitempty"`

	Offset    int    `json:"offset"`
	Removed   []byte `json:"removed,omitempty"`
	Inserted  []byte `json:"inserted,omitempty"`
	BeforeSum []byte `json:"before_sum"`
	AfterSum  []byte `json:"after_sum"`
}

// NewFileChange records that the file at path went from before to after.
func NewFileChange(path string, before, after []byte) FileChange {
	shorter := min(len(before), len(after))
	head, tail := 0, 0
	for head < shorter && before[head] == after[head] {
		head++
	}
	for tail < shorter-head && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	return FileChange{
		Path:      path,
		Offset:    head,
		Removed:   bytes.Clone(before[head : len(before)-tail]),
		Inserted:  bytes.Clone(after[head : len(after)-tail]),
		BeforeSum: checksum(before),
		AfterSum:  checksum(after),
	}
}

// Revert returns the content before the change. It fails unless content is exactly what the change left.
func (c FileChange) Revert(content []byte) ([]byte, bool) {
	return c.splice(content, c.AfterSum, c.Inserted, c.Removed)
}

// Apply returns the content after the change. It fails unless content is exactly what the change found.
func (c FileChange) Apply(content []byte) ([]byte, bool) {
	return c.splice(content, c.BeforeSum, c.Removed, c.Inserted)
}

func (c FileChange) splice(content, wantSum, out, in []byte) ([]byte, bool) {
	end := c.Offset + len(out)
	if c.Offset < 0 || end > len(content) || !bytes.Equal(checksum(content), wantSum) {
		return nil, false
	}
	return slices.Concat(content[:c.Offset], in, content[end:]), true
}

func checksum(content []byte) []byte {
	sum := sha256.Sum256(content)
	return sum[:]
}
