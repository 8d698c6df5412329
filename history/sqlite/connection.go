package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// busyLimit is how long an operation waits for other processes.
const busyLimit = 15 * time.Second

// connection is one SQLite connection, which prepares each statement once.
//
// Statements take no context: they are short, and the driver would start a
// goroutine for each. Waiting, which can be long, is done by retryWhileBusy.
type connection struct {
	pool     *sql.DB
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
}

// connect opens the file at the absolute path in mode "rw" or "ro".
func connect(path, mode string) (*connection, error) {
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "mode=" + mode}
	connector, err := driver.NewConnector(address.String())
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector)
	conn, err := pool.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return &connection{pool: pool, conn: conn, prepared: make(map[string]*sql.Stmt)}, nil
}

func (c *connection) close() error {
	var errs []error
	for _, statement := range c.prepared {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, c.conn.Close(), c.pool.Close())...)
}

func (c *connection) prepare(query string) (*sql.Stmt, error) {
	if statement := c.prepared[query]; statement != nil {
		return statement, nil
	}
	statement, err := c.conn.PrepareContext(context.Background(), query)
	if err == nil {
		c.prepared[query] = statement
	}
	return statement, err
}

// script runs statements that are not worth keeping prepared.
func (c *connection) script(statements string) error {
	_, err := c.conn.ExecContext(context.Background(), statements)
	return err
}

// exec runs a statement and returns how many rows it changed.
func (c *connection) exec(query string, args ...any) (int64, error) {
	statement, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// each calls visit for every row of a query.
func (c *connection) each(visit func(*sql.Rows) error, query string, args ...any) error {
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// number runs a query for one integer. It fails with [sql.ErrNoRows].
func (c *connection) number(query string, args ...any) (n int64, err error) {
	statement, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	err = statement.QueryRow(args...).Scan(&n)
	return n, err
}

func (c *connection) transact(begin string, f func() error) error {
	if _, err := c.exec(begin); err != nil {
		return err
	}
	err := f()
	if err == nil {
		_, err = c.exec("COMMIT")
	}
	if err != nil {
		_, _ = c.exec("ROLLBACK") // fails if SQLite has rolled back already
	}
	return err
}

// retryWhileBusy repeats f while another connection is in its way. SQLite's own
// waiting can't be cancelled, sleeps far longer than a write takes, and doesn't cover a first start.
func retryWhileBusy(ctx context.Context, f func() error) error {
	deadline := time.Now().Add(busyLimit)
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 5*time.Millisecond) {
		err := f()
		if !isBusy(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(rand.N(pause)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func code(err error) int {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure.Code()
	}
	return codes.SQLITE_OK
}

func primaryCode(err error) int { return code(err) & 0xff }

func isBusy(err error) bool {
	return primaryCode(err) == codes.SQLITE_BUSY || errors.Is(err, errLogInUse)
}

func isDamage(err error) bool {
	return primaryCode(err) == codes.SQLITE_CORRUPT || primaryCode(err) == codes.SQLITE_NOTADB
}

func isFull(err error) bool {
	return code(err) == codes.SQLITE_FULL || code(err) == codes.SQLITE_IOERR_SHMSIZE || errors.Is(err, syscall.ENOSPC)
}
