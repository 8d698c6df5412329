package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/acpagent/acp-agent/internal/atomicfile"
)

// A store's directory has a lock, a pack and an index, which is a [header] and then an entry for each content.
// An entry is written after its content, so a kill can only lose contents that nothing refers to yet.
const (
	lockName   = "lock"
	indexName  = "index"
	packPrefix = "pack-"

	// format is that of the directory. Format 1 had a pack for each session, and no store.
	format = 2
	// An entry is a sum, an offset and a length, whose top bit says whether the content is chunked.
	entryBytes = len(Sum{}) + 8 + 4
	chunkedBit = 1 << 31

	lockRetry = 2 * time.Millisecond
)

// header opens the index, in little-endian order.
type header struct {
	Format uint64
	// Edition tells other processes when to read the whole index again.
	Edition Edition
	// Pack names the pack.
	Pack [8]byte
	// Base is [Store.base].
	Base int64
	// Synced is how many of the entries are known to have their contents on the disk. The others were
	// written during the run of the system that Boot names, and are as good as long as that lasts.
	Synced int64
	Boot   [16]byte
}

const headerBytes = 64

// Edition changes whenever a store in a directory has its index rewritten. Within one edition, no content is lost.
type Edition [16]byte

// Edition returns the present one.
func (s *Store) Edition() Edition {
	if s.index == nil {
		return Edition{}
	}
	return s.index.Edition
}

// index is what a process knows of a directory's index. Its files are open only while the store is acquired,
// since Windows can't replace or remove an open file.
type index struct {
	lock *flock.Flock
	file *os.File
	header
	entries int64 // how many have been read or written
}

func (s *Store) packPath(name [8]byte) string {
	return filepath.Join(s.dir, fmt.Sprintf("%s%x", packPrefix, name))
}

// openIndexed locks the directory, opens its files and reads the entries that are new.
func (s *Store) openIndexed(ctx context.Context) (err error) {
	if s.index == nil {
		s.index = &index{}
	}
	x := s.index
	x.lock, err = lockDir(ctx, s.dir)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			s.closeIndexed()
		}
	}()
	x.file, err = os.OpenFile(filepath.Join(s.dir, indexName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}

	var found header
	_ = binary.Read(x.file, binary.LittleEndian, &found) // an index without a whole header has nothing
	switch found.Format {
	case format:
	case 0:
		found = header{Format: format, Boot: bootID()}
		rand.Read(found.Edition[:])
		rand.Read(found.Pack[:])
		if err := errors.Join(x.file.Truncate(0), x.writeHeader(found)); err != nil {
			return err
		}
	default:
		return fmt.Errorf("%s was written by a newer version of acp-agent", s.dir)
	}
	if found.Edition != x.Edition {
		x.entries = 0
		s.extents = nil
		s.end = 0
	}
	x.header = found
	s.base = found.Base
	s.pack, err = os.OpenFile(s.packPath(found.Pack), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}

	info, err := x.file.Stat()
	if err != nil {
		return err
	}
	fresh := make([]byte, max((info.Size()-headerBytes)/int64(entryBytes)-x.entries, 0)*int64(entryBytes))
	if _, err := x.file.ReadAt(fresh, headerBytes+x.entries*int64(entryBytes)); err != nil {
		return err
	}
	if s.extents == nil {
		s.extents = make(map[Sum]extent, len(fresh)/entryBytes)
	}
	restarted := x.entries == 0 && (found.Boot != bootID() || found.Boot == [16]byte{})
	var doubtful []Sum
	for entry := range slices.Chunk(fresh, entryBytes) {
		sum, at := parseEntry(entry)
		s.extents[sum] = at
		s.end = max(s.end, at.offset+int64(at.length))
		if restarted && x.entries >= found.Synced {
			doubtful = append(doubtful, sum)
		}
		x.entries++
	}
	if restarted {
		return s.verify(doubtful)
	}
	return nil
}

// verify drops those of the contents that a power cut has damaged. A damaged content that stayed
// in the index would never be stored again, and so could not be restored when it is needed.
func (s *Store) verify(doubtful []Sum) error {
	intact := true
	for _, sum := range doubtful {
		if s.Copy(io.Discard, sum) != nil {
			delete(s.extents, sum)
			intact = false
		}
	}
	x := s.index
	if len(doubtful) > 0 {
		if err := s.pack.Sync(); err != nil {
			return err
		}
	}
	x.Boot = bootID()
	x.Synced = x.entries
	if intact {
		return x.writeHeader(x.header)
	}
	x.Synced = int64(len(s.extents))
	return s.rewriteIndex(x.header, s.extents)
}

func (x *index) writeHeader(h header) error {
	return binary.Write(io.NewOffsetWriter(x.file, 0), binary.LittleEndian, h)
}

// rewriteIndex replaces the index in one step, with one that has only these contents.
func (s *Store) rewriteIndex(h header, extents map[Sum]extent) error {
	rand.Read(h.Edition[:])
	var out bytes.Buffer
	_ = binary.Write(&out, binary.LittleEndian, h) // a buffer takes everything
	var end int64
	for sum, at := range extents {
		out.Write(appendEntry(out.AvailableBuffer(), sum, at))
		end = max(end, at.offset+int64(at.length))
	}
	x := s.index
	path := x.file.Name()
	_ = x.file.Close()
	written := atomicfile.Write(path, out.Bytes(), 0o600)
	var err error
	x.file, err = os.OpenFile(path, os.O_RDWR, 0)
	if written == nil {
		x.header = h
		x.entries = int64(len(extents))
		s.extents = extents
		s.unindexed = nil
		s.end = end
	}
	return errors.Join(written, err)
}

// Flush makes the contents that were added known to other processes. Call it before anything on disk refers to them.
func (s *Store) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unindexed) == 0 {
		return nil
	}
	entries := make([]byte, 0, len(s.unindexed)*entryBytes)
	for _, sum := range s.unindexed {
		entries = appendEntry(entries, sum, s.extents[sum])
	}
	x := s.index
	if _, err := x.file.WriteAt(entries, headerBytes+x.entries*int64(entryBytes)); err != nil {
		return ErrFull
	}
	x.entries += int64(len(s.unindexed))
	s.unindexed = nil
	return nil
}

func (s *Store) closeIndexed() {
	x := s.index
	if s.Flush() != nil {
		// Another process may now write over those contents, so the index is read afresh.
		s.unindexed = nil
		x.Edition = Edition{}
	}
	_ = s.pack.Close()
	_ = x.file.Close()
	_ = x.lock.Close()
}

func appendEntry(out []byte, sum Sum, at extent) []byte {
	length := at.length
	if at.chunked {
		length |= chunkedBit
	}
	out = append(out, sum[:]...)
	out = binary.LittleEndian.AppendUint64(out, uint64(at.offset))
	return binary.LittleEndian.AppendUint32(out, length)
}

// parseEntry bounds what it returns, so that a damaged entry costs a failed read and no more.
func parseEntry(entry []byte) (Sum, extent) {
	const maxOffset, maxLength = 1<<48 - 1, 1<<24 - 1
	length := binary.LittleEndian.Uint32(entry[len(Sum{})+8:])
	return Sum(entry), extent{
		offset: int64(binary.LittleEndian.Uint64(entry[len(Sum{}):]) & maxOffset),
		length: length & maxLength, chunked: length&chunkedBit != 0,
	}
}

// lockDir makes dir and waits for its lock. The system frees the lock of a process that dies.
func lockDir(ctx context.Context, dir string) (*flock.Flock, error) {
	for {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		// Over NFS, an exclusive lock needs a file that is open for writing.
		lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDWR|os.O_CREATE))
		_, err := lock.TryLockContext(ctx, lockRetry)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		// The last holder may have removed the store, and a lock on a file that is gone keeps nobody out.
		held, err := lock.Stat()
		if err != nil {
			return nil, errors.Join(err, lock.Close())
		}
		if named, err := os.Stat(lock.Path()); err == nil && os.SameFile(held, named) {
			return lock, nil
		}
		_ = lock.Close()
	}
}
