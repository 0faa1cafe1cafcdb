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

// sizedQueries holds versions of one query for 1, 2, 4 and so on keys, so that few statements need preparing.
type sizedQueries [10]string

const keysPerQuery = 1 << (len(sizedQueries{}) - 1)

// newSizedQueries replaces the word KEYS in query with each number of placeholders.
func newSizedQueries(query string) (s sizedQueries) {
	for i := range s {
		s[i] = strings.ReplaceAll(query, "KEYS", "?"+strings.Repeat(",?", 1<<i-1))
	}
	return s
}

const (
	// selectKV asks for every column, so that its unions fail once another connection has added the column expires.
	// The failure makes the Store reopen the file, and so no expired value is ever read.
	selectKV     = "SELECT * FROM kv WHERE key IN (KEYS)"
	selectLiveKV = "SELECT key, value FROM kv WHERE key IN (KEYS) AND " + isLive
	// orLoadSignal adds a row of NULLs while a load is published. That check costs less than a lookup in staged.
	orLoadSignal    = " UNION ALL SELECT NULL, NULL FROM load WHERE state = 'published'"
	publishedStaged = "load CROSS JOIN staged WHERE state = 'published'"
	// orStaged puts a key's staged row after its row in kv, so that the staged row overrides it.
	orStaged = " UNION ALL SELECT key, value FROM " + publishedStaged + " AND key IN (KEYS)"
	// isNotStaged keeps a staged row that has expired from uncovering the row that it overrides.
	isNotStaged = "NOT EXISTS (SELECT * FROM " + publishedStaged + " AND staged.key = kv.key)"
)

// getQueries has the queries that read keys, by the tables that a file has.
var getQueries = [...]struct{ usual, whileLoading sizedQueries }{
	onlyKV:    {usual: newSizedQueries(selectKV)},
	allTables: {newSizedQueries(selectKV + orLoadSignal), newSizedQueries(selectKV + orStaged)},
	expiringTables: {
		newSizedQueries(selectLiveKV + orLoadSignal),
		newSizedQueries(selectLiveKV + " AND " + isNotStaged + orStaged + " AND " + isLive),
	},
}

// A read of more than pieceBytes is delivered in pieces, each of that size at most or else a single value. Only
// maxLargeReads such reads run at once, so memory stays bounded however large the values turn out to be.
const (
	pieceBytes    = 4 << 20
	maxLargeReads = 4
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

// readPieces tries to read all the keys at once. If the values are too large for that, it reads them in pieces, and
// adapts the number of keys in a piece to the sizes that it finds.
func (s *Store) readPieces(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	answers := s.readInGroup(ctx, keys)
	if answers == nil {
		answers, _ = s.readPiece(ctx, keys, 0, len(keys), pieceBytes)
	}
	if len(answers) == len(keys) {
		deliver(answers)
		return
	}
	if err := s.largeReadSlots.Acquire(ctx, 1); err != nil {
		store.Failing(err).Read(ctx, keys, deliver)
		return
	}
	defer s.largeReadSlots.Release(1)
	count := min(len(keys), keysPerQuery)
	for first := 0; first < len(keys); {
		maxBytes := pieceBytes
		if count == 1 { // One value cannot be split.
			maxBytes = s.maxValueBytes
		}
		answers, bytes := s.readPiece(ctx, keys, first, min(first+count, len(keys)), maxBytes)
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

// readPiece returns the answers for keys[first:end], and the total size of their values. It returns no answers if
// that size exceeds maxBytes.
func (s *Store) readPiece(ctx context.Context, keys []store.Key, first, end, maxBytes int) (answers []store.Answer, bytes int) {
	answers = make([]store.Answer, 0, end-first)
	for chunk := range slices.Chunk(keys[first:end], keysPerQuery) {
		found := rowsFound{values: make(map[string][]byte, len(chunk)), maxBytes: maxBytes - bytes}
		err := s.read(ctx, func(c *conn, f *file) error {
			return c.withValueLimit(maxBytes, func() error { return f.find(c, chunk, &found) })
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

// rowsFound collects the values that a query returns, by key, until their size exceeds maxBytes.
type rowsFound struct {
	values          map[string][]byte
	bytes, maxBytes int
}

func (r *rowsFound) isFull() bool { return r.bytes > r.maxBytes }

// find looks up keys in kv, and also in staged while a load is published.
func (f *file) find(c *conn, keys []store.Key, found *rowsFound) error {
	size := bits.Len(uint(len(keys) - 1))
	// The arguments beyond the keys stay NULL, which matches no key.
	args := make([]any, 1<<size)
	for i, key := range keys {
		args[i] = []byte(key.Name)
	}
	queries := &getQueries[f.tables]
	loading, err := found.collect(c, queries.usual[size], args)
	if loading {
		_, err = found.collect(c, queries.whileLoading[size], slices.Concat(args, args))
	}
	return err
}

// collect replaces the values with the rows of a query, and stops when r is full. It reports whether a row had a NULL
// key, which is how orLoadSignal signals a published load.
func (r *rowsFound) collect(c *conn, query string, args []any) (keyless bool, err error) {
	clear(r.values)
	r.bytes = 0
	var key sql.NullString
	var data blob
	err = c.queryRows(query, args, []any{&key, &data}, func() bool {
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

// blob scans a value without the copy that database/sql makes of a []byte. The driver has already made a copy.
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

// read calls query with exclusive use of a reader connection. It may call query more than once.
func (s *Store) read(ctx context.Context, query func(*conn, *file) error) error {
	return retryWhileLocked(ctx, func() error {
		return s.use(ctx, readInterval, func(f *file) error { return f.read(ctx, query) })
	})
}

func (f *file) read(ctx context.Context, query func(*conn, *file) error) error {
	if err := f.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.reading.Release(1)
	f.idleMu.Lock()
	// The most recently used connection has the warmest cache.
	c := f.idle[len(f.idle)-1]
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
