package embedded

import (
	"context"
	"database/sql"
	"math/bits"
	"slices"
	"strings"

	"github.com/recod/recod/sources"
)

// queries read 1, 2, 4 and so on keys. They are prepared once, since parsing one costs more than running it.
type queries [10]*sql.Stmt

const keysPerQuery = 1 << (len(queries{}) - 1)

func (q *queries) prepare(ctx context.Context, db *sql.DB) (err error) {
	for i := 0; i < len(q) && err == nil; i++ {
		q[i], err = db.PrepareContext(ctx, "SELECT key, value FROM kv WHERE key IN (?"+strings.Repeat(",?", 1<<i-1)+")")
	}
	return err
}

// Get implements sources.Store.
func (s *Store) Get(ctx context.Context, keys []string) []sources.Result {
	results := make([]sources.Result, 0, len(keys))
	for chunk := range slices.Chunk(keys, keysPerQuery) {
		found := make(map[string][]byte, len(chunk))
		err := whileLocked(ctx, func() error { return s.query(ctx, chunk, found) })
		for _, key := range chunk {
			if data, ok := found[key]; ok {
				results = append(results, sources.Result{Value: data, Found: true})
			} else {
				results = append(results, sources.Result{Err: err})
			}
		}
	}
	return results
}

func (s *Store) query(ctx context.Context, keys []string, found map[string][]byte) error {
	if err := s.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.reading.Release(1)
	size := bits.Len(uint(len(keys) - 1))
	args := make([]any, 1<<size) // the rest are NULL, which is no key
	for i, key := range keys {
		args[i] = []byte(key)
	}
	// Once it has a connection a query is brief, and watching ctx would start two goroutines.
	rows, err := s.queries[size].QueryContext(context.WithoutCancel(ctx), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var key string
		var data []byte
		if err := rows.Scan(&key, &data); err != nil {
			return err
		}
		found[key] = data
	}
	return rows.Err()
}
