package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// database is an open store: one connection, and the locks on its sessions.
type database struct {
	*connection
	path  string
	locks *locks
	// uncounted is about how many pages this process has added to the log since it measured that.
	uncounted int
}

// ifMissing says what to do when there is no database yet.
type ifMissing int

const (
	reportMissing ifMissing = iota
	createMissing
)

// A commit under synchronous=NORMAL is in the operating system's hands, and so
// survives a kill, but only a checkpoint waits for the disk. The page count
// keeps the assumption of staleBytes true.
const settings = `
	PRAGMA synchronous = NORMAL;
	PRAGMA secure_delete = ON;
	PRAGMA cell_size_check = ON;
	PRAGMA cache_size = -512;
	PRAGMA wal_autocheckpoint = 0;
	PRAGMA journal_size_limit = 1048576;
	PRAGMA max_page_count = 33554431;`

func openDatabase(ctx context.Context, dir string, missing ifMissing) (*database, error) {
	path, err := filepath.Abs(filepath.Join(dir, databaseName))
	if err != nil {
		return nil, err
	}
	if err := ensureFile(path, missing); err != nil {
		return nil, err
	}
	conn, err := connect(path, "rw")
	if err != nil {
		return nil, err
	}
	db := &database{connection: conn, path: path, uncounted: uncountedLimit}
	err = retryWhileBusy(ctx, func() error {
		if err := db.migrate(migrations()); err != nil {
			return err
		}
		return db.script(settings)
	})
	if err == nil {
		db.locks, err = openLocks(filepath.Join(dir, lockName))
	}
	if err != nil {
		_ = db.closeKeepingLog() // err is the one to report
		return nil, err
	}
	return db, nil
}

// creating keeps other stores from locking a new file before its creator has
// closed it, since a close drops all of the process's POSIX locks on a file.
var creating sync.Mutex

// ensureFile creates the database ahead of SQLite, which gives its other files the same permissions.
func ensureFile(path string, missing ifMissing) error {
	creating.Lock()
	defer creating.Unlock()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if missing == reportMissing {
		return errNoDatabase
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func (db *database) close() error {
	return errors.Join(db.closeKeepingLog(), db.locks.close())
}

// write runs f in a transaction, unless a newer program has changed the format meanwhile.
func (db *database) write(f func() error) error {
	return db.transact("BEGIN IMMEDIATE", func() error {
		if _, err := db.knownVersion(len(migrations())); err != nil {
			return err
		}
		return f()
	})
}
