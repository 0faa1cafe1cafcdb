package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"iter"
	"net/url"
	"slices"

	_ "modernc.org/sqlite"

	"github.com/recod/recod/kind"
	"github.com/recod/recod/sources"
)

// sqliteStore keeps values in one SQL table. A store on PostgreSQL or MySQL would differ only in its
// driver and its dialect.
var sqliteStore = kind.Store{
	Name: "sqlite",
	Options: []kind.Option{
		{Name: "path", Type: kind.Path, Doc: "the database file", Required: true},
	},
	Open: openTable,
}

type table struct{ *sql.DB }

func openTable(o kind.Options) (sources.Database, error) {
	path := url.URL{Path: o.Path("path")}
	db, err := sql.Open("sqlite", "file:"+path.EscapedPath()+"?_pragma=busy_timeout(2000)&_pragma=journal_mode(wal)")
	if err != nil {
		return nil, err
	}
	// SQLite has one writer at a time, and callers queue more fairly here than on its lock.
	db.SetMaxOpenConns(1)
	_, err = db.ExecContext(context.Background(), "CREATE TABLE IF NOT EXISTS kv (key BLOB PRIMARY KEY, value BLOB)")
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return table{db}, nil
}

func (t table) Get(ctx context.Context, keys []string) ([]sources.Result, error) {
	results := make([]sources.Result, len(keys))
	for i, key := range keys {
		err := t.QueryRowContext(ctx, "SELECT value FROM kv WHERE key = ?", []byte(key)).Scan(&results[i].Value)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return nil, err
		}
		results[i].Found = err == nil
	}
	return results, nil
}

func (t table) Put(ctx context.Context, key string, value []byte) error {
	_, err := t.change(ctx, "REPLACE INTO kv VALUES (?, ?)", []byte(key), value)
	return err
}

func (t table) Swap(ctx context.Context, key string, old, value []byte) (bool, error) {
	if old == nil {
		return t.change(ctx, "INSERT OR IGNORE INTO kv VALUES (?, ?)", []byte(key), value)
	}
	return t.change(ctx, "UPDATE kv SET value = ? WHERE key = ? AND value = ?", value, []byte(key), old)
}

func (t table) Delete(ctx context.Context, key string) (bool, error) {
	return t.change(ctx, "DELETE FROM kv WHERE key = ?", []byte(key))
}

// change runs a statement, and reports whether it changed a row.
func (t table) change(ctx context.Context, statement string, args ...any) (bool, error) {
	result, err := t.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed > 0, err
}

// Keys asks for one key at a time, so that the connection is free while the caller uses each.
func (t table) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for from := []byte(prefix); ; {
			var key []byte
			err := t.QueryRowContext(ctx, "SELECT key FROM kv WHERE key >= ? ORDER BY key LIMIT 1", from).Scan(&key)
			if errors.Is(err, sql.ErrNoRows) || err == nil && !bytes.HasPrefix(key, []byte(prefix)) {
				return
			}
			if !yield(string(key), err) || err != nil {
				return
			}
			from = slices.Concat(key, []byte{0}) // the least key after this one
		}
	}
}
