// Package embedded is the store on local disk. It is SQLite in WAL mode, so that one process can
// write while others serve.
package embedded

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/semaphore"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// These two are in the file's header. A later version must migrate every earlier one.
const (
	applicationID = 0x52434f44 // "RCOD"
	formatVersion = 1
)

const (
	connections = 8
	openTimeout = 30 * time.Second
	// Each wait for another writer's lock is this short so that a context can end the waiting.
	lockWait = 100 * time.Millisecond
)

// Store is an open database. It implements sources.Store and sources.Swapper.
type Store struct {
	db      *sql.DB
	queries queries
	// writing keeps writers that wait for the lock from taking the connections that reads need.
	// reading is where reads wait for one of those, and leaves one for a writer and one for a scan.
	writing, reading *semaphore.Weighted
}

// Open opens the database at path, and creates it and its directory if need be.
func Open(path string) (*Store, error) {
	s, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return s, nil
}

func open(path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	options := url.Values{"_txlock": {"immediate"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", lockWait.Milliseconds()),
		"synchronous(full)",
		"journal_size_limit(67108864)", // or the log would stay as large as the largest load
	}}
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()+"?"+options.Encode())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	s := &Store{db: db, writing: semaphore.NewWeighted(1), reading: semaphore.NewWeighted(connections - 2)}
	ctx, cancel := context.WithTimeout(context.Background(), openTimeout)
	defer cancel()
	if err = whileLocked(ctx, func() error { return s.prepare(ctx) }); err == nil {
		err = whileLocked(ctx, func() error { return s.queries.prepare(ctx, db) })
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// prepare checks the format of a database, or sets up one that is empty.
func (s *Store) prepare(ctx context.Context) error {
	var application, version, tables int
	err := s.db.QueryRowContext(ctx, `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &tables)
	switch {
	case err != nil:
		return err
	case application == applicationID && version == formatVersion:
		return nil
	case application == applicationID:
		return fmt.Errorf("it is in format %d, and this recod reads format %d: use a newer recod", version, formatVersion)
	case tables > 0:
		return errors.New("it is another program's database")
	}
	if _, err := s.db.ExecContext(ctx, "PRAGMA journal_mode = wal"); err != nil {
		return err
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS kv (key BLOB NOT NULL UNIQUE, value BLOB NOT NULL);
			PRAGMA application_id = %d; PRAGMA user_version = %d`, applicationID, formatVersion))
		return err
	})
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// whileLocked repeats attempt for as long as another connection holds the lock that it needs.
func whileLocked(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if cause, ok := errors.AsType[*sqlite.Error](err); !ok || cause.Code()&0xff != sqlite3.SQLITE_BUSY {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(lockWait / 10):
		}
	}
}
