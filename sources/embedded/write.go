package embedded

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/sources/store"
)

// These clauses make an INSERT replace the key's row, in a file without and with the column expires.
const (
	upsert         = " ON CONFLICT (key) DO UPDATE SET value = excluded.value"
	upsertExpiring = upsert + ", expires = excluded.expires"
)

// storeStatements has the statement for each way to store a value. The arguments are the key, the value, the expiry if
// the file has that column, and for replace the old value.
type storeStatements struct{ put, add, replace string }

// The old value is compared as a blob, because another program may have stored text.
var (
	plainStatements = storeStatements{
		put:     "INSERT INTO kv VALUES (?, ?)" + upsert,
		add:     "INSERT INTO kv VALUES (?, ?) ON CONFLICT (key) DO NOTHING",
		replace: "UPDATE kv SET value = ?2 WHERE key = ?1 AND CAST(value AS BLOB) = ?3",
	}
	expiringStatements = storeStatements{
		put:     "INSERT INTO kv VALUES (?, ?, ?)" + upsertExpiring,
		add:     "INSERT INTO kv VALUES (?, ?, ?)" + upsertExpiring + " WHERE " + isExpired,
		replace: "UPDATE kv SET value = ?2, expires = ?3 WHERE key = ?1 AND CAST(value AS BLOB) = ?4 AND " + isLive,
	}
)

// writeQueue holds the calls of Write that wait for the writer connection. The waiting calls are committed as a
// group, in one transaction and with one sync of the disk.
type writeQueue struct {
	mu      sync.Mutex
	waiting []*writeRequest
}

// writeRequest is one call of Write.
type writeRequest struct {
	writes []store.Write
	// done and err are set before answered is closed.
	done     []bool
	err      error
	answered chan struct{}
}

func (q *writeQueue) add(r *writeRequest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, r)
}

func (q *writeQueue) withdraw(r *writeRequest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(other *writeRequest) bool { return other == r })
}

func (q *writeQueue) takeAll() []*writeRequest {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.waiting
	q.waiting = nil
	return taken
}

// Write makes puts, swaps and deletes in one transaction, and returns once they are durable.
func (s *Store) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	if err := s.start(); err != nil {
		return store.Failing(err).Write(ctx, writes)
	}
	began := time.Now()
	done, err := s.queueAndCommit(ctx, writes)
	s.meter.observe(ctx, "write", began, err)
	outcomes := make([]store.Outcome, len(writes))
	for i := range outcomes {
		outcomes[i] = store.Outcome{Done: err == nil && done[i], Err: err}
	}
	return outcomes
}

// queueAndCommit queues the writes, and returns once this goroutine or another has committed them. done has the
// store.Outcome.Done of each write.
func (s *Store) queueAndCommit(ctx context.Context, writes []store.Write) (done []bool, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := &writeRequest{writes: writes, answered: make(chan struct{})}
	s.queue.add(r)
	select {
	case <-r.answered:
	case <-ctx.Done():
		s.queue.withdraw(r)
		return nil, ctx.Err()
	case s.writing <- struct{}{}:
		s.commitQueue(ctx, r)
		<-s.writing
	}
	return r.done, r.err
}

// commitQueue commits the caller's own request, with every other request that is queued by the time the write lock is
// taken. The caller must hold s.writing.
func (s *Store) commitQueue(ctx context.Context, own *writeRequest) {
	select {
	case <-own.answered:
		return
	default:
	}
	var group []*writeRequest
	err := s.useWritable(ctx, func(f *file) error {
		return f.transact(ctx, func(c *conn) (err error) {
			group = s.queue.takeAll()
			for _, r := range group {
				r.done, err = applyAll(c, r.writes)
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
	// No transaction began. Only the caller's request fails, because the others may have later deadlines.
	if group == nil {
		s.queue.withdraw(own)
		group = []*writeRequest{own}
	}
	for _, r := range group {
		r.err = err
		close(r.answered)
	}
}

func applyAll(c *conn, writes []store.Write) (done []bool, err error) {
	load, err := readLoad(c)
	if err != nil {
		return nil, err
	}
	done = make([]bool, len(writes))
	for i, w := range writes {
		done[i], err = apply(c, load, w)
		if err != nil {
			return nil, err
		}
	}
	return done, nil
}

// apply makes one write, and reconciles the write with any large load that is under way.
func apply(c *conn, load loadRow, w store.Write) (done bool, err error) {
	key := []byte(w.Name)
	// Moving the key's staged row to kv now keeps the load from undoing this write later.
	if load.state == published {
		if err := moveToKV(c, "key = ?", key); err != nil {
			return false, err
		}
	}
	switch w.Op {
	case store.Delete:
		if load.state == staging { // The delete counts as the later of the two.
			if err := c.exec("DELETE FROM staged WHERE key = ?", key); err != nil {
				return false, err
			}
		}
		return deleteRow(c, key)
	case store.Prepend:
		return false, nil
	case store.Put, store.Swap:
	}
	done, err = storeRow(c, key, w)
	if done && load.state == staging { // A swap that the load has staged would bring back what this write replaces.
		err = c.exec("UPDATE load SET state = ? WHERE EXISTS (SELECT * FROM staged WHERE key = ? AND is_swap)", abandoned, key)
	}
	return done, err
}

// deleteRow removes a key from kv, and reports whether the key had a value that had not expired.
func deleteRow(c *conn, key []byte) (bool, error) {
	if c.hasExpiry {
		if err := c.exec("DELETE FROM kv WHERE key = ? AND "+isExpired, key); err != nil {
			return false, err
		}
	}
	return c.execChanged("DELETE FROM kv WHERE key = ?", key)
}

// storeRow makes a put or a swap in kv with one statement, and reports whether the write was done.
func storeRow(c *conn, key []byte, w store.Write) (bool, error) {
	if err := allowExpiry(c, w); err != nil {
		return false, err
	}
	statements := plainStatements
	args := append(make([]any, 0, 4), key, w.Bytes)
	if c.hasExpiry {
		statements = expiringStatements
		args = append(args, expiryOf(w))
	}
	switch {
	case w.Op == store.Put:
		return c.execChanged(statements.put, args...)
	case w.Old == nil:
		return c.execChanged(statements.add, args...)
	}
	return c.execChanged(statements.replace, append(args, w.Old)...)
}
