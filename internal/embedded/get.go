package embedded

import (
	"context"
	"database/sql"
	"math/bits"
	"slices"
	"strings"

	"github.com/recod/recod/sources"
)

// sized has a query for 1, 2, 4 and so on keys.
type sized [10]string

const keysPerQuery = 1 << (len(sized{}) - 1)

func newSized(query string) (s sized) {
	for i := range s {
		s[i] = strings.ReplaceAll(query, "KEYS", "?"+strings.Repeat(",?", 1<<i-1))
	}
	return s
}

const selectKV = "SELECT key, value FROM kv WHERE key IN (KEYS)"

var (
	getFromKV = newSized(selectKV)
	// getUnlessLoading adds a row of NULLs while a load is published. That costs less than to look in staged.
	getUnlessLoading = newSized(selectKV + " UNION ALL SELECT NULL, NULL FROM load WHERE state = 'published'")
	// In getWhileLoading, a key's staged row comes after its row in kv, and so overrides it.
	getWhileLoading = newSized(selectKV + " UNION ALL SELECT key, value FROM load CROSS JOIN staged WHERE state = 'published' AND key IN (KEYS)")
)

// Get implements sources.Store.
func (s *Store) Get(ctx context.Context, keys []string) []sources.Result {
	results := make([]sources.Result, 0, len(keys))
	for chunk := range slices.Chunk(keys, keysPerQuery) {
		found := make(map[string][]byte, len(chunk))
		err := s.read(ctx, func(c *conn, f *file) error { return f.find(c, chunk, found) })
		for _, key := range chunk {
			if data, ok := found[key]; ok && err == nil {
				results = append(results, sources.Result{Value: data, Found: true})
			} else {
				results = append(results, sources.Result{Err: err})
			}
		}
	}
	return results
}

func (f *file) find(c *conn, keys []string, found map[string][]byte) error {
	size := bits.Len(uint(len(keys) - 1))
	args := make([]any, 1<<size) // the rest are NULL, which is no key
	for i, key := range keys {
		args[i] = []byte(key)
	}
	query := getUnlessLoading[size]
	if f.onlyKV {
		query = getFromKV[size]
	}
	loading, err := collect(c, query, args, found)
	if loading {
		_, err = collect(c, getWhileLoading[size], slices.Concat(args, args), found)
	}
	return err
}

// collect replaces what found has with the rows of a query, and reports whether one of them had no key.
func collect(c *conn, query string, args []any, found map[string][]byte) (keyless bool, err error) {
	clear(found)
	var key sql.NullString
	var data []byte
	err = c.each(query, args, []any{&key, &data}, func() {
		if key.Valid {
			found[key.String] = data
		} else {
			keyless = true
		}
	})
	return keyless, err
}

// read runs query on a connection that no other goroutine has. It may run it more than once.
func (s *Store) read(ctx context.Context, query func(*conn, *file) error) error {
	return whileLocked(ctx, func() error {
		return s.use(ctx, readInterval, func(f *file) error { return f.read(ctx, query) })
	})
}

func (f *file) read(ctx context.Context, query func(*conn, *file) error) error {
	if err := f.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.reading.Release(1)
	f.idleMu.Lock()
	c := f.idle[len(f.idle)-1] // The latest to be used has the warmest cache.
	f.idle = f.idle[:len(f.idle)-1]
	f.idleMu.Unlock()
	defer func() {
		f.idleMu.Lock()
		f.idle = append(f.idle, c)
		f.idleMu.Unlock()
	}()
	err := query(c, f)
	if (err != nil || f.unlocked) && f.inspect() != nil {
		return errReopen
	}
	return err
}
