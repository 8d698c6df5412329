package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
)

// Fingerprint returns a digest of the names, modes and contents of all the watched files as they are now.
// It also covers the stamp of any other file that a file tool has written, as in an ignored directory.
func (r *Recorder) Fingerprint(ctx context.Context) (string, error) {
	if err := r.busy.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.busy.Release(1)
	if err := r.catchUp(ctx, headsOf(r.roots)); err != nil {
		return "", err
	}
	r.announce()
	return r.digest(), nil
}

// LastFingerprint is [Recorder.Fingerprint] for the files as the last scan found them. It is empty if there was none.
func (r *Recorder) LastFingerprint(ctx context.Context) string {
	if r.busy.Acquire(ctx, 1) != nil {
		return ""
	}
	defer r.busy.Release(1)
	if r.tree == nil {
		return ""
	}
	return r.digest()
}

func (r *Recorder) digest() string {
	r.notesMu.Lock()
	unwatched := maps.Clone(r.written)
	r.notesMu.Unlock()

	hash := sha256.New()
	var record []byte
	add := func(path string, essence version) {
		record = appendRecord(record[:0], path, &essence)
		hash.Write(record)
	}
	r.tree.walk("", func(path string, n *node) {
		delete(unwatched, path)
		if n.gap == noGap {
			add(path, version{stamp: stamp{mode: n.mode}, blob: blob{sum: n.blob.sum}})
		} else {
			add(path, version{stamp: n.stamp})
		}
	})
	for _, path := range slices.Sorted(maps.Keys(unwatched)) {
		now, _ := anywhere.stat(path) // a missing file has a stamp of its own, the empty one
		add(path, version{stamp: now})
	}
	return hex.EncodeToString(hash.Sum(nil))
}
