package embedded

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// These are the options of each kind of connection.
const (
	forWriting = "mode=rw&_pragma=synchronous(full)" +
		"&_pragma=fullfsync(on)" + // On macOS, a plain fsync leaves data in the drive's cache.
		"&_pragma=journal_size_limit(67108864)" + // Otherwise the WAL stays as large as it ever was.
		"&_pragma=temp_store(memory)" + // A batch then needs no temporary directory.
		"&_pragma=cache_size(-8192)" // 8 MiB hold the pages that a batch changes.
	forReading = "mode=ro"
	// The last two take no lock and write no file. One ignores the WAL, and the other indexes it in memory.
	forReadingFileAlone  = "mode=ro&immutable=1"
	forReadingWithoutShm = "mode=ro&vfs=unix-none&_pragma=locking_mode(exclusive)"
)

// conn is one connection, for one goroutine at a time. A pool would not do: it connects by path at any
// time, and so could reach another file. Statements are brief, so none watches a context.
type conn struct {
	db   *sql.DB
	conn *sql.Conn
	// prepared keeps each statement, since parsing one costs more than running it.
	prepared map[string]*sql.Stmt
}

func connect(path, options string) (*conn, error) {
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()+"?"+options)
	if err != nil {
		return nil, err
	}
	only, err := db.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &conn{db: db, conn: only, prepared: map[string]*sql.Stmt{}}, nil
}

func (c *conn) statement(query string) (*sql.Stmt, error) {
	if statement := c.prepared[query]; statement != nil {
		return statement, nil
	}
	statement, err := c.conn.PrepareContext(context.Background(), query)
	if err == nil {
		c.prepared[query] = statement
	}
	return statement, err
}

// script runs statements that are not worth keeping. SQLite carries out some pragmas as it parses them.
func (c *conn) script(statements string) error {
	_, err := c.conn.ExecContext(context.Background(), statements)
	return err
}

// change runs a statement, and reports whether it changed a row.
func (c *conn) change(query string, args ...any) (bool, error) {
	statement, err := c.statement(query)
	if err != nil {
		return false, err
	}
	result, err := statement.ExecContext(context.Background(), args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

func (c *conn) exec(query string, args ...any) error {
	_, err := c.change(query, args...)
	return err
}

// each scans every row of a query into columns, and calls visit after each unless that is nil. It stops when visit returns false.
func (c *conn) each(query string, args, columns []any, visit func() bool) error {
	statement, err := c.statement(query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(context.Background(), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(columns...); err != nil {
			return err
		}
		if visit != nil && !visit() {
			break
		}
	}
	return rows.Err()
}

// limitingValues runs queries that fail with SQLITE_TOOBIG at a value of more than so many bytes, before they load it.
func (c *conn) limitingValues(bytes int, queries func() error) error {
	before, err := sqlite.Limit(c.conn, sqlite3.SQLITE_LIMIT_LENGTH, bytes)
	if err != nil {
		return err
	}
	err = queries()
	_, restoring := sqlite.Limit(c.conn, sqlite3.SQLITE_LIMIT_LENGTH, before)
	return cmp.Or(err, restoring)
}

// row scans the one row of a query. If there is none, it leaves the columns as they are.
func (c *conn) row(query string, columns ...any) error { return c.each(query, nil, columns, nil) }

// Close does nothing to a nil conn.
func (c *conn) Close() (err error) {
	if c == nil {
		return nil
	}
	for _, statement := range c.prepared {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.conn.Close(), c.db.Close())
}
