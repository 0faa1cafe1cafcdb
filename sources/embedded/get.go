package embedded

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/recod/recod/sources/store"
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

// A read that brings more than pieceBytes is delivered in pieces of that size, and only largeReads of those
// run at once. So memory stays bounded however large the values turn out to be.
const (
	pieceBytes = 4 << 20
	largeReads = 4
)

// Read looks up keys and passes their answers to deliver: in one call, or in several if the values are large.
func (s *Store) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	if s.isUncreated() {
		misses := make([]store.Answer, len(keys))
		for i := range misses {
			misses[i].At = i
		}
		deliver(misses)
		return
	}
	if err := s.start(); err != nil {
		store.Failing(err).Read(ctx, keys, deliver)
		return
	}
	began := time.Now()
	s.readPieces(ctx, keys, func(answers []store.Answer) {
		var err error
		for _, a := range answers {
			err = cmp.Or(err, a.Err)
		}
		s.meter.observe(ctx, "read", began, err)
		deliver(answers)
		began = time.Now() // The next piece is timed by itself.
	})
}

func (s *Store) readPieces(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	answers, _ := s.readPiece(ctx, keys, 0, len(keys), pieceBytes)
	if len(answers) == len(keys) {
		deliver(answers)
		return
	}
	if err := s.large.Acquire(ctx, 1); err != nil {
		store.Failing(err).Read(ctx, keys, deliver)
		return
	}
	defer s.large.Release(1)
	for first, count := 0, min(len(keys), keysPerQuery); first < len(keys); {
		most := pieceBytes
		if count == 1 { // One value cannot be split.
			most = s.maxValueBytes
		}
		answers, bytes := s.readPiece(ctx, keys, first, min(first+count, len(keys)), most)
		if answers == nil && count == 1 {
			answers = []store.Answer{{At: first, Result: store.Result{Err: s.valueTooLarge()}}}
		}
		if answers == nil {
			count = max(count/4, 1)
			continue
		}
		first += len(answers)
		if bytes < pieceBytes/2 {
			count = min(2*count, keysPerQuery)
		}
		deliver(answers)
	}
}

func (s *Store) valueTooLarge() error {
	return fmt.Errorf("the value is larger than the %d MiB that this node has the memory to read", s.maxValueBytes>>20)
}

// readPiece answers the keys from first to end, and counts their bytes. It returns no answers if those are more than most.
func (s *Store) readPiece(ctx context.Context, keys []store.Key, first, end, most int) (answers []store.Answer, bytes int) {
	answers = make([]store.Answer, 0, end-first)
	for chunk := range slices.Chunk(keys[first:end], keysPerQuery) {
		found := rowsFound{values: make(map[string][]byte, len(chunk)), most: most - bytes}
		err := s.read(ctx, func(c *conn, f *file) error {
			return c.limitingValues(most, func() error { return f.find(c, chunk, &found) })
		})
		tooBig := codeOf(err) == sqlite3.SQLITE_TOOBIG
		if tooBig || err == nil && found.isFull() {
			return nil, 0
		}
		bytes += found.bytes
		for _, key := range chunk {
			answer := store.Answer{At: first + len(answers), Result: store.Result{Err: err}}
			if err == nil {
				answer.Bytes, answer.Found = found.values[key.Name]
			}
			answers = append(answers, answer)
		}
	}
	return answers, bytes
}

// rowsFound is what a query has brought, by key.
type rowsFound struct {
	values      map[string][]byte
	bytes, most int
}

func (r *rowsFound) isFull() bool { return r.bytes > r.most }

func (f *file) find(c *conn, keys []store.Key, found *rowsFound) error {
	size := bits.Len(uint(len(keys) - 1))
	args := make([]any, 1<<size) // the rest are NULL, which is no key
	for i, key := range keys {
		args[i] = []byte(key.Name)
	}
	query := getUnlessLoading[size]
	if !f.hasAllTables {
		query = getFromKV[size]
	}
	loading, err := found.collect(c, query, args)
	if loading {
		_, err = found.collect(c, getWhileLoading[size], slices.Concat(args, args))
	}
	return err
}

// collect starts afresh with the rows of a query, until it is full. It reports whether one of them had no key.
func (r *rowsFound) collect(c *conn, query string, args []any) (keyless bool, err error) {
	clear(r.values)
	r.bytes = 0
	var key sql.NullString
	var data blob
	err = c.each(query, args, []any{&key, &data}, func() bool {
		if key.Valid {
			r.values[key.String] = data
			r.bytes += len(data)
		} else {
			keyless = true
		}
		return !r.isFull()
	})
	return keyless, err
}

// blob scans a value without the copy that database/sql makes of a []byte, since the driver has made one already.
type blob []byte

// Scan implements sql.Scanner.
func (b *blob) Scan(column any) error {
	switch v := column.(type) {
	case []byte:
		*b = v
	case nil:
		*b = nil
	default: // Another program has stored text or a number.
		var text sql.NullString
		err := text.Scan(v)
		*b = blob(text.String)
		return err
	}
	return nil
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
	if err != nil {
		return cmp.Or(f.checkTables(c), err)
	}
	return nil
}
