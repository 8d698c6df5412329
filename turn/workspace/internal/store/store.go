// Package store keeps contents under their SHA-256 sums.
//
// All contents lie one after another in one file, the pack, since a file for each would make
// the first copy of a project several times slower. A large content is cut into chunks, so that
// a small change to it adds little. Nothing is synced: each content is checked when it is read.
//
// A store in a directory is shared by all processes that open it, and an index beside the pack says
// where each content lies. One without a directory has no name on disk, and ends with its process.
package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/acpagent/acp-agent/internal/disk"
)

// Sum is the SHA-256 sum of a content.
type Sum [sha256.Size]byte

// Empty is the sum of no bytes, which every store has.
var Empty = Sum(sha256.Sum256(nil))

var (
	// ErrFull is the error for a content that would pass the store's limit, or that the disk refused.
	ErrFull = errors.New("there is no room for a copy")
	// ErrMissing is the error for a content that the store doesn't have, or has only damaged.
	ErrMissing = errors.New("its content is no longer kept")
)

// extent is where the pack has a content.
type extent struct {
	offset int64
	length uint32
	// chunked is set if what lies there is the sums of the content's chunks.
	chunked bool
}

// Store is safe for concurrent use. All methods but Acquire and Close need it to be acquired.
type Store struct {
	dir   string
	limit int64

	// entering guards users, and the files against being opened or closed. The wait for it can be cancelled.
	entering *semaphore.Weighted
	users    int
	pack     *os.File
	index    *index // nil without a directory

	mu      sync.RWMutex
	extents map[Sum]extent
	// unindexed are the contents that only this process knows of so far.
	unindexed []Sum
	// end is the pack's length, and ceiling what that may grow to. base is the size of what the last collection left.
	end, ceiling, base int64
}

// New returns the store in dir, or with an empty dir one that has no name. It opens nothing yet.
// The store holds at most limit bytes, and never takes more than half of the disk's free space at a time.
func New(dir string, limit int64) *Store {
	return &Store{dir: dir, limit: limit, entering: semaphore.NewWeighted(1)}
}

// Acquire waits until no other process uses the store, and takes in what they have added.
// Any number of goroutines may have acquired one Store at a time. Each must call Release.
func (s *Store) Acquire(ctx context.Context) error {
	if err := s.entering.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.entering.Release(1)
	var err error
	switch {
	case s.users > 0:
	case s.dir != "":
		err = s.openIndexed(ctx)
	case s.pack == nil:
		s.extents = make(map[Sum]extent)
		s.pack, err = unnamed()
	}
	if err != nil {
		return err
	}
	s.users++
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ceiling = s.limit
	if free, known := freeBytes(s.pack); known {
		s.ceiling = min(s.limit, s.end+free/2)
	}
	return nil
}

// Release lets other processes in, if this was the last user here.
func (s *Store) Release() {
	_ = s.entering.Acquire(context.Background(), 1) // only a context can make it fail
	defer s.entering.Release(1)
	s.users--
	if s.users == 0 && s.dir != "" {
		s.closeIndexed()
	}
}

// Close drops a store that has no name. Nobody may have it acquired.
func (s *Store) Close() {
	if s.dir == "" && s.pack != nil {
		_ = s.pack.Close()
	}
}

// unnamed prefers /var/tmp on Linux, where /tmp is often held in memory.
func unnamed() (*os.File, error) {
	if runtime.GOOS == "linux" && os.Getenv("TMPDIR") == "" {
		if file, err := disk.Unnamed("/var/tmp"); err == nil {
			return file, nil
		}
	}
	return disk.Unnamed(os.TempDir())
}

// Room returns how many more bytes the store would take.
func (s *Store) Room() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ceiling - s.end
}

// Has reports whether the store has a content, without checking it for damage.
func (s *Store) Has(sum Sum) bool {
	_, found := s.find(sum)
	return found || sum == Empty
}

func (s *Store) find(sum Sum) (extent, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	at, found := s.extents[sum]
	return at, found
}

// put adds data to the pack under sum, unless the store has that.
func (s *Store) put(sum Sum, data []byte, chunked bool) error {
	s.mu.Lock()
	_, known := s.extents[sum]
	at := extent{offset: s.end, length: uint32(len(data)), chunked: chunked}
	fits := s.end+int64(len(data)) <= s.ceiling
	if fits && !known {
		s.end += int64(len(data))
	}
	s.mu.Unlock()
	if known || len(data) == 0 {
		return nil
	}
	if !fits {
		return ErrFull
	}
	if _, err := s.pack.WriteAt(data, at.offset); err != nil {
		return ErrFull
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.extents[sum] = at
	if s.dir != "" {
		s.unindexed = append(s.unindexed, sum)
	}
	return nil
}

// Size returns the length of a content, and whether the store has it.
func (s *Store) Size(sum Sum) (size int64, found bool) {
	pieces, found := s.piecesOf(sum)
	return sizeOf(pieces), found || sum == Empty
}

func sizeOf(pieces []extent) (size int64) {
	for _, piece := range pieces {
		size += int64(piece.length)
	}
	return size
}

// Read returns a content, or fails with [ErrMissing].
func (s *Store) Read(sum Sum) ([]byte, error) {
	if sum == Empty {
		return nil, nil
	}
	pieces, found := s.piecesOf(sum)
	if !found {
		return nil, ErrMissing
	}
	content := make([]byte, sizeOf(pieces))
	rest := content
	for _, piece := range pieces {
		if _, err := s.pack.ReadAt(rest[:piece.length], piece.offset); err != nil {
			return nil, ErrMissing
		}
		rest = rest[piece.length:]
	}
	if sha256.Sum256(content) != sum {
		return nil, ErrMissing
	}
	return content, nil
}

// Copy writes a content to w, a chunk at a time. If it fails, w may have been given damaged bytes.
func (s *Store) Copy(w io.Writer, sum Sum) error {
	pieces, found := s.piecesOf(sum)
	if !found && sum != Empty {
		return ErrMissing
	}
	buffer, _ := buffers.Get().(*buffer)
	defer buffers.Put(buffer)
	hash := sha256.New()
	for _, piece := range pieces {
		chunk := buffer[:min(int(piece.length), len(buffer))]
		if _, err := s.pack.ReadAt(chunk, piece.offset); err != nil {
			return ErrMissing
		}
		hash.Write(chunk)
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	if Sum(hash.Sum(nil)) != sum {
		return ErrMissing
	}
	return nil
}

// piecesOf returns where a content's bytes lie, in order.
func (s *Store) piecesOf(sum Sum) ([]extent, bool) {
	at, found := s.find(sum)
	if !found {
		return nil, false
	}
	if !at.chunked {
		return []extent{at}, true
	}
	chunks := s.chunksAt(at)
	pieces := make([]extent, len(chunks))
	for i, chunk := range chunks {
		pieces[i], found = s.find(chunk)
		if !found {
			return nil, false
		}
	}
	return pieces, len(pieces) > 0
}

// chunksAt reads the sums of a chunked content's chunks. It returns none if they can't be read.
func (s *Store) chunksAt(at extent) []Sum {
	list := make([]byte, at.length)
	if _, err := s.pack.ReadAt(list, at.offset); err != nil {
		return nil
	}
	return ParseSums(list)
}

// ParseSums splits sums that lie one after another. A last one that is cut short is left out.
func ParseSums(list []byte) []Sum {
	sums := make([]Sum, len(list)/len(Sum{}))
	for i := range sums {
		sums[i] = Sum(list[i*len(Sum{}):])
	}
	return sums
}
