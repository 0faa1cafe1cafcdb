package bloom

import (
	"context"
	"sync"
)

// batchMembers bounds a batch's memory, since each member can need a shard of its own.
const batchMembers = 256

// batcher combines the small updates of one node, such as those that events make. It stores one batch at a time, and
// the updates that arrive meanwhile form the next batch.
type batcher struct {
	filter  *Filter
	storing chan struct{} // holds a token while a batch is being stored

	mu   sync.Mutex
	open map[string]*batch // the batch that still takes members, by the id of its generation
}

// batch is the members that several callers add to one generation with one round of swaps.
type batch struct {
	generation *generation
	members    []string
	waiters    int
	cancel     context.CancelFunc

	done chan struct{}
	err  error // set before done is closed
}

// all yields the members of the batch, which must be sealed.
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

// submit adds members to a batch, and returns once the batch is stored. A caller whose context ends does not fail the
// other callers in its batch.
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

// join adds members to the generation's open batch. If there is none with room, it starts a new batch.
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

// leave ends a caller's wait for a batch. The last caller to leave cancels the batch and waits for its goroutine, which
// could otherwise go on using a store that has been closed.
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

// store waits until no other batch is being stored, and then seals and stores b.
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
