package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// copyBytes is the size of the buffer through which a file is copied.
const copyBytes = 128 << 10

var buffers = sync.Pool{New: func() any { return new([copyBytes]byte) }}

// copyContents puts the content of each file that is new, or may be, into the pack.
func (r *Recorder) copyContents(ctx context.Context, differences []difference) error {
	var files []difference
	var total int64
	for _, d := range differences {
		if d.new != nil && !d.new.mode.IsDir() {
			files = append(files, d)
			total += d.new.size
		}
	}
	if total > r.copies.room() {
		// The room goes to small files first, which are what people write.
		slices.SortFunc(files, func(a, b difference) int { return cmp.Compare(a.new.size, b.new.size) })
	}
	var taken atomic.Int64
	work := func() {
		buffer, _ := buffers.Get().(*[copyBytes]byte)
		defer buffers.Put(buffer)
		for i := taken.Add(1) - 1; i < int64(len(files)) && ctx.Err() == nil; i = taken.Add(1) - 1 {
			r.copyContent(files[i], buffer[:])
		}
	}
	const filesPerWorker = 8
	var helpers sync.WaitGroup
	for range min(workers()-1, len(files)/filesPerWorker) {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return context.Cause(ctx)
}

func (r *Recorder) copyContent(d difference, buffer []byte) {
	if d.new.size > r.limits.FileBytes {
		d.new.gap = tooLarge
		return
	}
	copied, err := r.readContent(d, buffer)
	switch {
	case err == nil:
		d.new.blob = copied
		d.new.gap = noGap
	case d.old != nil && d.old.looksUnwritten(d.new):
		// It still has its old blob, so a chmod that locked the owner out can be undone.
	case errors.Is(err, errNoRoom):
		d.new.gap = noRoom
	default:
		d.new.gap = unreadable
	}
}

// readContent returns the old blob if that is still right, and else a new one.
func (r *Recorder) readContent(d difference, buffer []byte) (blob, error) {
	hasOld := d.old != nil && d.old.gap == noGap
	if d.new.mode.Type() == fs.ModeSymlink {
		target, err := os.Readlink(d.path)
		if err != nil {
			return blob{}, err
		}
		return r.copies.addBytes([]byte(target))
	}
	file, err := os.OpenFile(d.path, readFlags, 0)
	if err != nil {
		return blob{}, err
	}
	defer file.Close()
	if hasOld && d.old.blob.length == d.new.size {
		hash := sha256.New()
		if _, err := io.CopyBuffer(hash, io.NewSectionReader(file, 0, d.new.size), buffer); err != nil {
			return blob{}, err
		}
		if [sha256.Size]byte(hash.Sum(nil)) == d.old.blob.sum {
			return d.old.blob, nil
		}
	}
	return r.copies.add(io.NewSectionReader(file, 0, d.new.size), d.new.size, buffer)
}
