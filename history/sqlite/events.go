package sqlite

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/internal/record"
)

const (
	seqBits       = 32
	maxSeq  int64 = 1<<seqBits - 1
)

// eventID keeps a session's events together and in order, with no index to maintain or to lose.
func eventID(key, seq int64) int64 { return key<<seqBits | seq }

func (db *database) appendEvents(key int64, id string, batch record.Batch) error {
	if batch.Last > maxSeq {
		return fmt.Errorf("event %d is past the limit of %d for a session", batch.Last, maxSeq)
	}
	defer db.countWrite(batch.Records)
	return db.write(func() error {
		changed, err := db.exec(
			`UPDATE sessions SET updated = ?, last_seq = ?, title = coalesce(nullif(?, ''), title) WHERE key = ? AND id = ?`,
			batch.Updated.UnixMicro(), batch.Last, batch.Title, key, id)
		if err != nil {
			return err
		}
		if changed == 0 {
			return history.ErrNotFound
		}
		for i, seq := range batch.Seqs {
			if _, err := db.exec(`INSERT OR IGNORE INTO events VALUES (?, ?)`, eventID(key, seq), batch.Records[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// readEvents reads, from one snapshot, a session's latest span of Seqs below before, and returns where that starts.
// Where a damaged page ends the scan early, it marks the next event as damaged and seeks the one after.
func (db *database) readEvents(ctx context.Context, id string, before, span int64) (events []history.Event, first int64, err error) {
	if _, err := db.exec("BEGIN"); err != nil {
		return nil, 0, err
	}
	defer db.exec("ROLLBACK") //nolint:errcheck // nothing was written
	key, highest, err := db.extent(id)
	if err != nil {
		return nil, 0, err
	}
	last := min(highest, before-1)
	first = max(last-span+1, 1)
	next := first
	collect := func(row *sql.Rows) error {
		var rowID int64
		var data sql.RawBytes
		if err := row.Scan(&rowID, &data); err != nil {
			return err
		}
		if seq := rowID - eventID(key, 0); seq >= next && seq <= last {
			events = append(events, record.Decode(seq, data))
			next = seq + 1
		}
		return ctx.Err()
	}
	for next <= last {
		err := db.each(collect, `SELECT id, record FROM events WHERE id BETWEEN ? AND ? ORDER BY id`, eventID(key, next), eventID(key, last))
		if err != nil && !isDamage(err) {
			return nil, 0, err
		}
		// Seqs may have gaps, so only the session's very last event is known to exist.
		if next > last || err == nil && last < highest {
			break
		}
		events = append(events, record.Damaged(next))
		next++
	}
	return events, first, nil
}
