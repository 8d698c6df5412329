package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"sync/atomic"
)

var (
	errNoRoom  = errors.New("there is no room for the copy")
	errDamaged = errors.New("its copy is damaged")
)

// pack is a file of contents, one after another. Its methods may be called concurrently.
// It is never synced, so each blob is checked against its sum when it is read.
type pack struct {
	file  *os.File
	limit int64
	end   atomic.Int64
}

// newPack continues file. It grows to limit at most, and takes no more than half of the disk's free space.
func newPack(file *os.File, limit int64) (*pack, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	p := &pack{file: file, limit: limit}
	p.end.Store(info.Size())
	if free, known := freeBytes(file); known {
		p.limit = min(limit, info.Size()+free/2)
	}
	return p, nil
}

func (p *pack) room() int64 { return p.limit - p.end.Load() }

// add stores what source has, up to size bytes. A failure to write is errNoRoom.
func (p *pack) add(source io.Reader, size int64, buffer []byte) (blob, error) {
	if size > 0 && size > p.room() {
		return blob{}, errNoRoom
	}
	added := blob{offset: p.end.Add(size) - size}
	hash := sha256.New()
	for added.length < size {
		n, err := source.Read(buffer[:min(size-added.length, int64(len(buffer)))])
		hash.Write(buffer[:n])
		if _, err := p.file.WriteAt(buffer[:n], added.offset+added.length); err != nil {
			return blob{}, errNoRoom
		}
		added.length += int64(n)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return blob{}, err
		}
	}
	hash.Sum(added.sum[:0])
	return added, nil
}

func (p *pack) addBytes(content []byte) (blob, error) {
	return p.add(bytes.NewReader(content), int64(len(content)), make([]byte, min(len(content), copyBytes)))
}

func (p *pack) open(b blob) io.Reader { return io.NewSectionReader(p.file, b.offset, b.length) }

func (p *pack) read(b blob) ([]byte, error) {
	content := make([]byte, b.length)
	if _, err := io.ReadFull(p.open(b), content); err != nil || sha256.Sum256(content) != b.sum {
		return nil, errDamaged
	}
	return content, nil
}
