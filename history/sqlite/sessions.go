package sqlite

import (
	"database/sql"
	"errors"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/internal/cursor"
	"github.com/acpagent/acp-agent/history/internal/record"
)

const selectInfo = `SELECT id, cwd, title, created, updated FROM sessions `

func (db *database) insertSession(id, cwd string, now time.Time) (key int64, err error) {
	defer db.trimLog(createLogLimit)
	err = db.write(func() error {
		added, err := db.exec(`INSERT OR IGNORE INTO sessions VALUES (NULL, ?1, ?2, '', ?3, ?3, 0)`, id, cwd, now.UnixMicro())
		if err != nil {
			return err
		}
		if added == 0 {
			return history.ErrExists
		}
		key, err = db.sessionKey(id)
		return err
	})
	return key, err
}

func (db *database) sessionKey(id string) (int64, error) {
	key, err := db.number(`SELECT key FROM sessions WHERE id = ?`, id)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, history.ErrNotFound
	}
	return key, err
}

// extent returns a session's key and its highest Seq. If its row is damaged, the index and its events still tell.
func (db *database) extent(id string) (key, last int64, err error) {
	if key, err = db.sessionKey(id); err != nil {
		return 0, 0, err
	}
	last, err = db.number(`SELECT last_seq FROM sessions WHERE key = ?`, key)
	if isDamage(err) {
		last, err = db.number(`SELECT coalesce(max(id), ?1) - ?1 FROM events WHERE id BETWEEN ?1 AND ?2`,
			eventID(key, 0), eventID(key, maxSeq))
	}
	return key, last, err
}

func (db *database) info(id string) (history.Info, error) {
	found, err := db.infos(selectInfo+`WHERE id = ?`, id)
	if err != nil {
		return history.Info{}, err
	}
	if len(found) == 0 {
		return history.Info{}, history.ErrNotFound
	}
	return found[0], nil
}

func (db *database) list(cwd string, after cursor.Position, limit int) ([]history.Info, error) {
	// The plus keeps SQLite from planning the statement anew for each limit.
	const page = `(updated, id) < (?, ?) ORDER BY updated DESC, id DESC LIMIT +?`
	if cwd == "" {
		return db.infos(selectInfo+`WHERE `+page, after.Updated, after.ID, limit)
	}
	return db.infos(selectInfo+`WHERE cwd = ? AND `+page, cwd, after.Updated, after.ID, limit)
}

func (db *database) infos(query string, args ...any) ([]history.Info, error) {
	var found []history.Info
	err := db.each(func(row *sql.Rows) error {
		var info history.Info
		var created, updated int64
		if err := row.Scan(&info.ID, &info.Cwd, &info.Title, &created, &updated); err != nil {
			return err
		}
		info.Created, info.Updated = record.Time(created), record.Time(updated)
		found = append(found, info)
		return nil
	}, query, args...)
	return found, err
}

func (db *database) deleteSession(id string) error {
	if _, err := db.sessionKey(id); err != nil {
		return err
	}
	if err := db.locks.acquire(id); err != nil {
		return err
	}
	err := db.write(func() error {
		key, err := db.sessionKey(id) // it may have changed before the lock was taken
		if err != nil {
			return err
		}
		if _, err := db.exec(`DELETE FROM events WHERE id BETWEEN ? AND ?`, eventID(key, 0), eventID(key, maxSeq)); err != nil {
			return err
		}
		_, err = db.exec(`DELETE FROM sessions WHERE key = ?`, key)
		return err
	})
	return errors.Join(err, db.locks.release(id))
}
