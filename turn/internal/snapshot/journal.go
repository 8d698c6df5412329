package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"
	"time"

	"github.com/gofrs/flock"
)

const (
	markerFormat = 1
	// While a command runs, its marker is touched every heartbeat. A file that changed
	// more than afterlife past the last touch was changed by someone else, after the kill.
	heartbeat = 50 * time.Millisecond
	afterlife = 200 * time.Millisecond
)

// marker says that a command is running, and what the tree was before it.
type marker struct {
	Format int
	Turn   string
	Since  time.Time
	Roots  []string
	Heads  []head
	// IndexBytes is how much of the index counts, and IndexSum is the checksum of that.
	IndexBytes int64
	IndexSum   uint32
}

// journal writes what a later process needs to finish the record of a command. A nil one does nothing.
// A write that fails costs only that ability, so it is not reported.
type journal struct {
	folder        folder
	lock          *flock.Flock
	index, marker *os.File
	size          int64
	sum           uint32
	stopHeartbeat func()
}

// openJournal starts the folder afresh.
func openJournal(f folder) (*journal, error) {
	j := &journal{folder: f}
	err := os.MkdirAll(f.path(""), 0o700)
	if err != nil {
		return nil, err
	}
	j.lock, err = f.lock()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{markerName, indexName, copiesName} {
		_ = os.Remove(f.path(name))
	}
	j.index, err = f.open(indexName)
	if err == nil {
		j.marker, err = f.open(markerName)
	}
	if err != nil {
		j.close(false)
		return nil, err
	}
	return j, nil
}

// add brings the index up to date. A new stamp on the same content is left out: it costs a recovery only one more read.
func (j *journal) add(differences []difference) {
	if j == nil {
		return
	}
	var records []byte
	for i, d := range differences {
		if d.isChange() || d.new.mode.IsDir() {
			records = appendRecord(records, d.path, d.new)
		}
		if len(records) >= copyBytes || len(records) > 0 && i == len(differences)-1 {
			_, _ = j.index.WriteAt(records, j.size) // if it fails, the sum will not match
			j.size += int64(len(records))
			j.sum = crc32.Update(j.sum, crc32.IEEETable, records)
			records = records[:0]
		}
	}
}

// mark says that a command runs, and that all up to now is on record.
func (j *journal) mark(m marker) {
	if j == nil {
		return
	}
	m.Format = markerFormat
	m.IndexBytes = j.size
	m.IndexSum = j.sum
	encoded, _ := json.Marshal(m)
	_, _ = j.marker.WriteAt(encoded, 0) // what remains of a longer one is never read
	if j.stopHeartbeat == nil {
		j.stopHeartbeat = touchRepeatedly(j.marker.Name())
	}
}

// unmark says that no command runs.
func (j *journal) unmark() {
	if j != nil {
		j.freeze()
		_ = j.marker.Truncate(0)
	}
}

// freeze leaves the marker as a kill would now.
func (j *journal) freeze() {
	if j != nil && j.stopHeartbeat != nil {
		j.stopHeartbeat()
		j.stopHeartbeat = nil
	}
}

func touchRepeatedly(path string) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(heartbeat)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				_ = os.Chtimes(path, time.Time{}, time.Now())
			case <-stopping:
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// close leaves the files for [Recorder.Recover] if a command's record is unfinished, and else removes them.
func (j *journal) close(unfinished bool) {
	if j == nil {
		return
	}
	j.freeze()
	_ = j.index.Close()
	_ = j.marker.Close()
	if unfinished {
		_ = j.lock.Close()
	} else {
		j.folder.clear(j.lock)
	}
}

// Recover finishes the record of a command during which the session's last process was killed, if there was one.
// It must come before any other use of the recorder. If record fails, a later process can try again.
func (r *Recorder) Recover(ctx context.Context, record func(turn string, ended Ended) error) error {
	if r.folder.parent == "" {
		return nil
	}
	m, lastAlive, found := readMarker(r.folder.path(markerName))
	if !found {
		return nil
	}
	lock, err := r.folder.lock()
	if err != nil {
		return err
	}
	changes, err := r.changesSince(ctx, m, lastAlive.Add(afterlife))
	r.discard()
	if err == nil {
		err = record(m.Turn, Ended{Changes: changes, Moves: movesSince(m.Heads)})
	}
	if err != nil && !errors.Is(err, errBadIndex) {
		return errors.Join(err, lock.Close())
	}
	r.folder.clear(lock)
	return err
}

func readMarker(path string) (m marker, touched time.Time, found bool) {
	file, err := os.Open(path)
	if err != nil {
		return m, touched, false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || json.NewDecoder(file).Decode(&m) != nil {
		return m, touched, false
	}
	return m, info.ModTime(), m.Format == markerFormat
}

func (r *Recorder) changesSince(ctx context.Context, m marker, until time.Time) (Changes, error) {
	index, err := os.ReadFile(r.folder.path(indexName))
	if err != nil || m.IndexBytes < 0 || m.IndexBytes > int64(len(index)) || crc32.ChecksumIEEE(index[:m.IndexBytes]) != m.IndexSum {
		return Changes{}, errBadIndex
	}
	r.tree, err = readIndex(index[:m.IndexBytes], m.Roots)
	if err != nil {
		return Changes{}, err
	}
	if err := r.openCopies(); err != nil {
		return Changes{}, err
	}
	differences, err := r.sync(ctx, m.Roots, false)
	if err != nil {
		return Changes{}, err
	}
	return r.describe(differences, m.Since, until), nil
}
