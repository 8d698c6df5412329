package sqlite

import (
	"fmt"
	"strconv"
)

// migrations returns the scripts that lead from each format to the next; format 0 is
// an empty file. A change adds a script, and a fixture: see TestOpensEveryFormat.
func migrations() []string { return []string{format1} }

// Times are microseconds since the Unix epoch. For an event's id, see eventID.
const format1 = `
	CREATE TABLE sessions (
		key      INTEGER PRIMARY KEY,
		id       TEXT    NOT NULL UNIQUE,
		cwd      TEXT    NOT NULL,
		title    TEXT    NOT NULL,
		created  INTEGER NOT NULL,
		updated  INTEGER NOT NULL,
		last_seq INTEGER NOT NULL
	);
	CREATE INDEX sessions_by_time ON sessions (updated, id);
	CREATE INDEX sessions_by_cwd ON sessions (cwd, updated, id);
	CREATE TABLE events (id INTEGER PRIMARY KEY, record BLOB NOT NULL);`

func (c *connection) version() (int, error) {
	version, err := c.number("PRAGMA user_version")
	return int(version), err
}

// knownVersion returns the database's format, and refuses one above newest.
func (c *connection) knownVersion(newest int) (int, error) {
	version, err := c.version()
	if err == nil && (version < 0 || version > newest) {
		err = fmt.Errorf("it has format %d, which is newer than this program's format %d; upgrade the program", version, newest)
	}
	return version, err
}

// migrate brings the database to the last format in one transaction.
func (c *connection) migrate(scripts []string) error {
	version, err := c.knownVersion(len(scripts))
	if err != nil || version == len(scripts) {
		return err
	}
	if version == 0 {
		// An empty database has nothing that a power cut could take, so a first start needn't wait for the disk.
		if err := c.script("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL"); err != nil {
			return err
		}
	}
	return c.transact("BEGIN IMMEDIATE", func() error {
		version, err := c.knownVersion(len(scripts)) // another process may have come first
		if err != nil {
			return err
		}
		for i, script := range scripts[version:] {
			if err := c.script(script); err != nil {
				return fmt.Errorf("moving to format %d: %w", version+i+1, err)
			}
		}
		return c.setVersion(len(scripts))
	})
}

func (c *connection) setVersion(version int) error {
	return c.script("PRAGMA user_version = " + strconv.Itoa(version))
}
