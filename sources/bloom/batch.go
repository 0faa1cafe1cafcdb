package bloom

import (
	"context"
	"sync"
)

// batchMembers bounds a batch's memory, since each member can need a shard of its own.
const batchMembers = 256

// batcher gathers the small updates of one node, such as events make. It stores one batch at a time,
// and the updates that arrive meanwhile make up the next.
type batcher struct {
	filter  *Filter
	storing chan struct{} // holds a token while a batch is being stored

	mu   sync.Mutex
	open map[string]*batch // the batch that still takes members, by the id of its generation
}

type batch struct {
	generation *generation
	members    []string
	waiters    int
	cancel     context.CancelFunc

	done chan struct{}
	err  error // set before done is closed
}

// all yields the members of a batch that is sealed.
func (b *batch) all(yield func(string, error) bool) {
	for _, member := range b.members {
		if !yield(member, nil) {
			return
		}
	}
}

func newBatcher(f *Filter) *batcher {
	return &batcher{filter: f, storing: make(chan struct{}, 1), open: map[string]*batch{}}
}

// submit returns once the members are stored. A caller that leaves does not fail the others of its batch.
func (q *batcher) submit(ctx context.Context, g *generation, members []string) error {
	b := q.join(g, members)
	defer q.leave(b)
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *batcher) join(g *generation, members []string) *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.open[g.ID]
	if b == nil || len(b.members)+len(members) > batchMembers {
		ctx, cancel := context.WithCancel(context.Background())
		b = &batch{generation: g, cancel: cancel, done: make(chan struct{})}
		q.open[g.ID] = b
		go q.store(ctx, b)
	}
	b.members = append(b.members, members...)
	b.waiters++
	return b
}

// leave ends a batch that nobody waits for any more. The last caller to leave waits for the batch's
// goroutine, which would otherwise go on using a store that may be closed.
func (q *batcher) leave(b *batch) {
	q.mu.Lock()
	b.waiters--
	last := b.waiters == 0
	if last {
		q.seal(b)
	}
	q.mu.Unlock()
	if last {
		b.cancel()
		<-b.done
	}
}

// seal keeps further members out of a batch. The caller holds mu.
func (q *batcher) seal(b *batch) {
	if q.open[b.generation.ID] == b {
		delete(q.open, b.generation.ID)
	}
}

func (q *batcher) store(ctx context.Context, b *batch) {
	defer close(b.done)
	select {
	case q.storing <- struct{}{}:
		defer func() { <-q.storing }()
	case <-ctx.Done():
		b.err = ctx.Err()
		return
	}
	q.mu.Lock()
	q.seal(b)
	q.mu.Unlock()
	b.err = q.filter.addAndCount(ctx, b.generation, b.all)
}
