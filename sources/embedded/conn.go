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

// These constants are the URI options of each kind of connection.
const (
	forWriting = "mode=rw&_pragma=synchronous(full)" +
		"&_pragma=fullfsync(on)" + // On macOS, a plain fsync leaves data in the drive's cache.
		"&_pragma=journal_size_limit(67108864)" + // Otherwise the WAL stays as large as it ever was.
		"&_pragma=temp_store(memory)" + // A batch then needs no temporary directory.
		"&_pragma=cache_size(-8192)" // 8 MiB hold the pages that a batch changes.
	forReading = "mode=ro"
	// forReadingFileAlone takes no lock, writes no file and ignores the WAL.
	forReadingFileAlone = "mode=ro&immutable=1"
	// forReadingWithoutShm takes no lock, writes no file and indexes the WAL in memory.
	forReadingWithoutShm = "mode=ro&vfs=unix-none&_pragma=locking_mode(exclusive)"
)

// conn is one SQLite connection, for one goroutine at a time. A database/sql pool would not do: a pool connects by
// path at any time, so it could reach a file that has replaced ours. Statements are brief, so they take no context.
type conn struct {
	db   *sql.DB
	conn *sql.Conn
	// prepared caches statements by their text, because parsing a statement costs more than running it.
	prepared map[string]*sql.Stmt
	// hasExpiry means that the tables have the column expires. It is valid only during a write transaction.
	hasExpiry bool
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

// execScript runs statements without caching them. Use it for pragmas, some of which act only when SQLite parses
// them.
func (c *conn) execScript(statements string) error {
	_, err := c.conn.ExecContext(context.Background(), statements)
	return err
}

// execCount runs a statement, and returns the number of rows that the statement changed.
func (c *conn) execCount(query string, args ...any) (int64, error) {
	statement, err := c.statement(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.ExecContext(context.Background(), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// execChanged runs a statement, and reports whether the statement changed a row.
func (c *conn) execChanged(query string, args ...any) (bool, error) {
	rows, err := c.execCount(query, args...)
	return rows > 0, err
}

func (c *conn) exec(query string, args ...any) error {
	_, err := c.execChanged(query, args...)
	return err
}

// queryRows scans each row of a query into columns, and then calls visit, which may be nil. It stops when visit
// returns false.
func (c *conn) queryRows(query string, args, columns []any, visit func() bool) error {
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

// withValueLimit calls queries with a limit on the bytes of a value. A query that meets a larger value fails with
// SQLITE_TOOBIG before it loads the value.
func (c *conn) withValueLimit(bytes int, queries func() error) error {
	before, err := sqlite.Limit(c.conn, sqlite3.SQLITE_LIMIT_LENGTH, bytes)
	if err != nil {
		return err
	}
	err = queries()
	_, restoring := sqlite.Limit(c.conn, sqlite3.SQLITE_LIMIT_LENGTH, before)
	return cmp.Or(err, restoring)
}

// queryRow scans the only row of a query into columns. If there is no row, it leaves the columns unchanged.
func (c *conn) queryRow(query string, columns ...any) error {
	return c.queryRows(query, nil, columns, nil)
}

// Close closes the connection and its statements. It does nothing if c is nil.
func (c *conn) Close() (err error) {
	if c == nil {
		return nil
	}
	for _, statement := range c.prepared {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.conn.Close(), c.db.Close())
}
