package embedded

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/recod/recod/sources/store"
)

// keysPerPage keeps each query of a scan brief. A long query would hold up checkpoints and the reopening of the file.
const keysPerPage = 1_000

// listQueries has the query for a page of keys with their expiry, by the tables that a file has.
var listQueries = [...]string{
	onlyKV: "SELECT key, NULL FROM kv WHERE key >= ?1 ORDER BY key LIMIT ?2",
	allTables: `SELECT key, NULL FROM kv WHERE key >= ?1
		UNION SELECT key, NULL FROM staged WHERE key >= ?1 AND EXISTS (SELECT * FROM load WHERE state = 'published')
		ORDER BY key LIMIT ?2`,
	expiringTables: `SELECT key, expires FROM kv WHERE key >= ?1 AND ` + isLive + ` AND ` + isNotStaged + `
		UNION ALL SELECT key, expires FROM staged
		WHERE key >= ?1 AND EXISTS (SELECT * FROM load WHERE state = 'published') AND ` + isLive + `
		ORDER BY key LIMIT ?2`,
}

var errScanSpansFiles = errors.New("the store's file was reopened while its keys were being listed")

// Scan yields every key that starts with prefix.Name, in order. It ends at its first error.
func (s *Store) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if err := s.scan(ctx, prefix.Name, func(l store.Listing) bool { return yield(l.Name, nil) }); err != nil {
			yield("", err)
		}
	}
}

// List visits every key, in order, with its expiry. It ends at its first error.
func (s *Store) List(ctx context.Context, visit func(store.Listing) error) error {
	var visitErr error
	err := s.scan(ctx, "", func(l store.Listing) bool {
		visitErr = visit(l)
		return visitErr == nil
	})
	return cmp.Or(err, visitErr)
}

func (s *Store) scan(ctx context.Context, prefix string, yield func(store.Listing) bool) error {
	if s.isUncreated() {
		return nil
	}
	if err := s.start(); err != nil {
		return err
	}
	var first *file
	for from := prefix; ; {
		var page []store.Listing
		err := s.read(ctx, func(c *conn, f *file) error {
			if first != nil && f != first {
				return errScanSpansFiles
			}
			first = f
			page = nil
			var key string
			var expires sql.NullInt64
			return c.queryRows(listQueries[f.tables], []any{[]byte(from), keysPerPage}, []any{&key, &expires}, func() bool {
				listing := store.Listing{Name: key}
				if expires.Valid {
					listing.Expires = time.UnixMilli(expires.Int64)
				}
				page = append(page, listing)
				return true
			})
		})
		if err != nil {
			return err
		}
		for _, listing := range page {
			if !strings.HasPrefix(listing.Name, prefix) || !yield(listing) {
				return nil
			}
		}
		if len(page) < keysPerPage {
			return nil
		}
		from = page[len(page)-1].Name + "\x00"
	}
}
