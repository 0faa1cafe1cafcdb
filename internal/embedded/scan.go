package embedded

import (
	"context"
	"iter"
	"strings"
)

// Keys yields every key that starts with prefix, in order. It ends at its first error.
func (s *Store) Keys(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if err := s.scan(ctx, []byte(prefix), func(key string) bool { return yield(key, nil) }); err != nil {
			yield("", err)
		}
	}
}

func (s *Store) scan(ctx context.Context, prefix []byte, yield func(string) bool) error {
	rows, err := s.db.QueryContext(ctx, "SELECT key FROM kv WHERE key >= coalesce(?, x'') ORDER BY key", prefix)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var key string
		if err := rows.Scan(&key); err != nil {
			return err
		}
		if !strings.HasPrefix(key, string(prefix)) || !yield(key) {
			return nil
		}
	}
	return rows.Err()
}
