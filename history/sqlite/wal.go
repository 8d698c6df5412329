package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// A checkpoint waits for the disk, so it is made while the store rests, as it does whenever a model thinks.
// The log is kept short because a process that finds no other running reads all of it.
const (
	// restDelay is how long after its last write the store counts as resting.
	restDelay = 150 * time.Millisecond
	// restLogLimit is how many pages the write-ahead log may have then, and busyLogLimit how many if it never rests.
	restLogLimit = 100
	busyLogLimit = 1000
	// createLogLimit is for a new session, so that processes which end before they rest don't each read a long log.
	createLogLimit = 400
	// A write adds about pagesPerWrite besides its records. The log is measured when uncountedLimit may have been added.
	pagesPerWrite  = 5
	uncountedLimit = 100
	pageBytes      = 4096
)

var errLogInUse = errors.New("the write-ahead log is in use")

// countWrite keeps the log of a store that never rests within its limit.
func (db *database) countWrite(records [][]byte) {
	var size int
	for _, record := range records {
		size += len(record)
	}
	db.uncounted += pagesPerWrite + size/pageBytes
	if db.uncounted > uncountedLimit {
		db.trimLog(busyLogLimit)
	}
}

// trimAtRest has the log trimmed unless another write comes first. The caller holds the store's lock.
func (s *Store) trimAtRest() {
	if s.resting != nil {
		s.resting.Reset(restDelay)
		return
	}
	s.resting = time.AfterFunc(restDelay, func() {
		_ = s.use(context.Background(), reportMissing, func(db *database) error { // it fails only once the store has closed
			db.trimLog(restLogLimit)
			return nil
		})
	})
}

// trimLog starts the log afresh if it has passed limit. SQLite's automatic checkpoint
// leaves that to the next write, and is forgotten if the process ends first, so
// short-lived processes would grow the log for ever.
//
// A failure loses nothing, and a later write tries again.
func (db *database) trimLog(limit int) {
	db.uncounted = 0
	if pages, err := db.checkpoint("NOOP"); err == nil && pages > limit {
		if _, err := db.checkpoint("RESTART"); err == nil {
			_ = db.beginLog()
		}
	}
}

// checkpoint returns the length of the log in pages.
func (db *database) checkpoint(mode string) (pages int, err error) {
	var blocked, moved int
	err = db.each(func(row *sql.Rows) error { return row.Scan(&blocked, &pages, &moved) }, "PRAGMA wal_checkpoint("+mode+")")
	if err == nil && blocked != 0 {
		err = errLogInUse
	}
	return pages, err
}

// beginLog makes the first write after a checkpoint, which waits for the disk, so that a start needn't.
func (db *database) beginLog() error {
	return db.write(func() error { return db.setVersion(len(migrations())) })
}

// closeKeepingLog closes the connection without the checkpoint, and its waits
// for the disk, that SQLite makes when the last one closes. The driver has no
// switch for that, so the last one to close is one that may not write.
func (db *database) closeKeepingLog() error {
	if last, err := connect(db.path, "ro"); err == nil {
		defer last.close()
		_, _ = last.version() // reading joins the log; without that, the close is only slower
	}
	return db.connection.close()
}
