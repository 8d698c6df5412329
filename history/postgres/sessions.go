package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/internal/cursor"
	"github.com/acpagent/acp-agent/history/internal/record"
)

const selectInfo = `SELECT id, cwd, title, created, updated, `

// Stat implements [history.Store].
func (s *Store) Stat(ctx context.Context, id string) (history.Info, error) {
	found, err := query(ctx, s, scanInfo, selectInfo+isHeld+` FROM acp_agent_sessions WHERE id = $1`, []byte(id))
	if err != nil {
		return history.Info{}, err
	}
	if len(found) == 0 {
		return history.Info{}, history.ErrNotFound
	}
	return found[0], nil
}

// List implements [history.Store].
func (s *Store) List(ctx context.Context, q history.Query) (history.Page, error) {
	after, ok := cursor.Parse(q.Cursor)
	if !ok {
		return history.Page{}, history.ErrBadCursor
	}
	filter, args := `(updated, id) < ($1, $2)`, []any{after.Updated, []byte(after.ID), record.Rows(q)}
	if q.Cwd != "" {
		filter, args = filter+` AND sha256(cwd) = sha256($4)`, append(args, []byte(q.Cwd))
	}
	found, err := query(ctx, s, scanInfo,
		selectInfo+`false FROM acp_agent_sessions WHERE `+filter+` ORDER BY updated DESC, id DESC LIMIT $3`, args...)
	return record.Page(q, found), err
}

func scanInfo(row pgx.CollectableRow) (history.Info, error) {
	var id, cwd, title []byte
	var created, updated int64
	var held bool
	err := row.Scan(&id, &cwd, &title, &created, &updated, &held)
	return history.Info{
		ID: string(id), Cwd: string(cwd), Title: string(title), Created: record.Time(created), Updated: record.Time(updated), Held: held,
	}, err
}

// Read implements [history.Store].
func (s *Store) Read(ctx context.Context, id string) ([]history.Event, error) {
	return query(ctx, s, scanEvent,
		`SELECT seq, record FROM acp_agent_events WHERE session = (SELECT key FROM acp_agent_sessions WHERE id = $1) ORDER BY seq`, []byte(id))
}

// ReadBefore implements [history.RangeStore].
func (s *Store) ReadBefore(ctx context.Context, id string, before int64, span int) ([]history.Event, int64, error) {
	events, err := query(ctx, s, scanEvent,
		`SELECT seq, record FROM acp_agent_events WHERE session = (SELECT key FROM acp_agent_sessions WHERE id = $1) AND seq < $2
		ORDER BY seq DESC LIMIT $3`, []byte(id), before, span)
	slices.Reverse(events)
	if len(events) < span {
		return events, 1, err
	}
	return events, events[0].Seq, err
}

func scanEvent(row pgx.CollectableRow) (history.Event, error) {
	var seq int64
	var data []byte
	err := row.Scan(&seq, &data)
	return record.Decode(seq, data), err
}

// Delete implements [history.Store]. When the bytes leave the server's disks and backups is up to its operator.
func (s *Store) Delete(ctx context.Context, id string) error {
	return s.do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			_, err := lockUnheld(ctx, tx, hold{id: []byte(id), fence: -1}) // no writer's fence is negative
			if err == nil {
				_, err = tx.Exec(ctx, `DELETE FROM acp_agent_sessions WHERE id = $1`, []byte(id))
			}
			if errors.Is(err, history.ErrNotFound) {
				return nil
			}
			return err
		})
	})
}

func query[T history.Info | history.Event](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	var found []T
	err := s.do(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		rows, err := conn.Query(ctx, sql, args...)
		if err == nil {
			found, err = pgx.CollectRows(rows, scan)
		}
		return err
	})
	return found, err
}
