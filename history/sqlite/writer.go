package sqlite

import (
	"context"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/internal/record"
)

// writer is the hold on one session.
type writer struct {
	store *Store
	id    string
	key   int64
	last  int64  // the highest Seq that is stored
	locks *locks // nil unless the session is held
}

// hold locks the session, and keeps the lock if then succeeds.
func (w *writer) hold(db *database, then func() error) error {
	if err := db.locks.acquire(w.id); err != nil {
		return err
	}
	w.locks = db.locks
	err := then()
	if err != nil {
		_ = w.Close() // err is the one to report
	}
	return err
}

func (w *writer) Append(ctx context.Context, events []history.Event) error {
	if w.locks == nil {
		return history.ErrSealed
	}
	batch, err := record.NewBatch(events, w.last)
	if err != nil || len(batch.Seqs) == 0 {
		return err
	}
	err = w.store.use(ctx, reportMissing, func(db *database) error {
		defer w.store.trimAtRest()
		return db.appendEvents(w.key, w.id, batch)
	})
	if err == nil {
		w.last = batch.Last
	}
	return err
}

func (w *writer) Close() error {
	locks := w.locks
	if locks == nil {
		return nil
	}
	w.locks = nil
	return locks.release(w.id)
}
