package embedded

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/recod/recod/sources/store"
)

// keysPerPage keeps each query of a scan brief. A long query would hold up checkpoints and the reopening of the file.
const keysPerPage = 1_000

const (
	listKV  = "SELECT key FROM kv WHERE key >= ?1 ORDER BY key LIMIT ?2"
	listAll = `SELECT key FROM kv WHERE key >= ?1
		UNION SELECT key FROM staged WHERE key >= ?1 AND EXISTS (SELECT * FROM load WHERE state = 'published')
		ORDER BY key LIMIT ?2`
)

var errScanSpansFiles = errors.New("the store's file was reopened while its keys were being listed")

// Scan yields every key that starts with prefix.Name, in order. It ends at its first error.
func (s *Store) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if err := s.scan(ctx, prefix.Name, func(key string) bool { return yield(key, nil) }); err != nil {
			yield("", err)
		}
	}
}

func (s *Store) scan(ctx context.Context, prefix string, yield func(string) bool) error {
	if s.isUncreated() {
		return nil
	}
	if err := s.start(); err != nil {
		return err
	}
	var first *file
	for from := prefix; ; {
		var page []string
		err := s.read(ctx, func(c *conn, f *file) error {
			if first != nil && f != first {
				return errScanSpansFiles
			}
			first = f
			page = nil
			query := listAll
			if !f.hasAllTables {
				query = listKV
			}
			var key string
			return c.queryRows(query, []any{[]byte(from), keysPerPage}, []any{&key}, func() bool {
				page = append(page, key)
				return true
			})
		})
		if err != nil {
			return err
		}
		for _, key := range page {
			if !strings.HasPrefix(key, prefix) || !yield(key) {
				return nil
			}
		}
		if len(page) < keysPerPage {
			return nil
		}
		from = page[len(page)-1] + "\x00"
	}
}
