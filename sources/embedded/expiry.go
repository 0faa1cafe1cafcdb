package embedded

import (
	"context"
	"time"

	"github.com/recod/recod/sources/store"
)

// The first write with a TTL adds the column expires to a file, and puts the file in expiringVersion. A file that
// never gets such a write pays nothing for expiry, and earlier releases can still open it.
const addExpiry = `
	ALTER TABLE kv ADD COLUMN expires INTEGER;
	ALTER TABLE staged ADD COLUMN expires INTEGER;
	CREATE INDEX kv_expires ON kv (expires) WHERE expires IS NOT NULL`

// These SQL conditions test a row's expires, which is in Unix milliseconds, or NULL for never.
const (
	isExpired = "expires <= unixepoch('subsec') * 1000"
	isLive    = "(" + isExpired + ") IS NOT TRUE"
)

// expiredPerBatch bounds the transaction that removes expired rows, so that other writers get their turns.
const expiredPerBatch = 1_000

// allowExpiry adds the column expires in the open transaction, if the write needs it and the file lacks it.
func allowExpiry(c *conn, w store.Write) error {
	if w.TTL <= 0 || c.hasExpiry {
		return nil
	}
	if err := c.execScript(addExpiry); err != nil {
		return err
	}
	if err := setVersion(c, expiringVersion); err != nil {
		return err
	}
	c.hasExpiry = true
	return nil
}

// expiryOf returns the column expires for a write that is made now.
func expiryOf(w store.Write) any {
	if w.TTL <= 0 {
		return nil
	}
	return time.Now().Add(w.TTL).UnixMilli() + 1
}

// removeExpired deletes expired rows, a batch at a time, until a batch is not full or ctx ends. It takes the write lock
// even if there are none.
func (s *Store) removeExpired(ctx context.Context) error {
	for more := true; more; {
		err := s.write(ctx, func(c *conn) error {
			more = false
			if !c.hasExpiry {
				return nil
			}
			removed, err := c.execCount("DELETE FROM kv WHERE rowid IN (SELECT rowid FROM kv WHERE "+isExpired+" LIMIT ?)", expiredPerBatch)
			more = removed == expiredPerBatch
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// hasExpiredRows reports whether the file can be written, and has rows to remove. It reports no errors, because a store
// that cannot be read says so elsewhere.
func (s *Store) hasExpiredRows(ctx context.Context) (has bool) {
	_ = s.read(ctx, func(c *conn, f *file) error {
		canRemove := f.tables == expiringTables && f.unwritable == nil
		if !canRemove {
			return nil
		}
		return c.queryRow("SELECT EXISTS (SELECT * FROM kv WHERE "+isExpired+")", &has)
	})
	return has
}
