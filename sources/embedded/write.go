package embedded

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/sources/store"
)

const upsert = " ON CONFLICT (key) DO UPDATE SET value = excluded.value"

// queue holds the calls of Write that wait for the writer. They share a transaction, and so one sync of the disk.
type queue struct {
	mu      sync.Mutex
	waiting []*request
}

type request struct {
	writes []store.Write
	// done and err are set before answered is closed.
	done     []bool
	err      error
	answered chan struct{}
}

func (q *queue) add(r *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, r)
}

func (q *queue) withdraw(r *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(other *request) bool { return other == r })
}

func (q *queue) takeAll() []*request {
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

// queueAndCommit returns once some caller has committed the writes. It reports which were done, as a store.Outcome does.
func (s *Store) queueAndCommit(ctx context.Context, writes []store.Write) (done []bool, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := &request{writes: writes, answered: make(chan struct{})}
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

// commitQueue answers a request, with all others that are waiting by the time that it has the write lock.
func (s *Store) commitQueue(ctx context.Context, own *request) {
	select {
	case <-own.answered:
		return
	default:
	}
	var group []*request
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
	if group == nil { // The others may have more time to wait.
		s.queue.withdraw(own)
		group = []*request{own}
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

func apply(c *conn, load loadRow, w store.Write) (done bool, err error) {
	key := []byte(w.Name)
	if load.state == published { // Folding the key in now keeps the load from undoing this write later.
		if err := fold(c, "key = ?", key); err != nil {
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
		return c.change("DELETE FROM kv WHERE key = ?", key)
	case store.Swap:
		if ok, err := holdsOld(c, w); !ok {
			return false, err
		}
	case store.Prepend:
		return false, nil
	case store.Put:
	}
	if load.state == staging { // A swap that the load has staged would bring back what this write replaces.
		if err := c.exec("UPDATE load SET state = ? WHERE EXISTS (SELECT * FROM staged WHERE key = ? AND is_swap)", abandoned, key); err != nil {
			return false, err
		}
	}
	return c.change("INSERT INTO kv VALUES (?, ?)"+upsert, key, w.Bytes)
}

// holdsOld reports whether kv has what a swap replaces.
func holdsOld(c *conn, swap store.Write) (bool, error) {
	var held []byte
	found := false
	err := c.each("SELECT value FROM kv WHERE key = ?", []any{[]byte(swap.Name)}, []any{&held}, func() bool {
		found = true
		return true
	})
	return err == nil && found == (swap.Old != nil) && bytes.Equal(held, swap.Old), err
}
