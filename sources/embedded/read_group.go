package embedded

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/sources/store"
)

// A query costs several times as much as each key in it, because it takes and drops file locks. So on a busy node, small
// reads share a query. The first read leads a group: it yields the processor, and the reads that start meanwhile join it.
// On an idle node the yield returns at once.
const (
	maxSmallRead = 4 // keys
	maxGroupKeys = 32
	// A yield is long on a node that is overloaded or has long tasks, and would there make reads miss their deadlines.
	// After such a yield, no group forms for pauseFactor times as long.
	longYield   = 5 * time.Millisecond
	pauseFactor = 20
)

// readGroup is the small reads that share one query.
type readGroup struct {
	keys    []store.Key
	began   time.Time
	answers []store.Answer // nil if the values are too large to read at once
	done    chan struct{}  // closed once answers is set
}

// readGroups forms a Store's groups, one at a time.
type readGroups struct {
	mu          sync.Mutex
	open        *readGroup // the group whose leader is yielding, or nil
	pausedUntil time.Time
}

// join adds keys to the open group or to a new group, and returns the position of the first of them. That is 0 for a
// leader, which must call seal. join returns no group if the keys must be read alone.
func (g *readGroups) join(keys []store.Key, now time.Time) (_ *readGroup, first int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case len(keys) == 0 || len(keys) > maxSmallRead || now.Before(g.pausedUntil):
		return nil, 0
	case g.open == nil:
		g.open = &readGroup{began: now, done: make(chan struct{})}
	case !g.open.accepts(keys):
		return nil, 0
	}
	first = len(g.open.keys)
	g.open.keys = append(g.open.keys, keys...)
	return g.open, first
}

// accepts reports whether keys can join the group. A key cannot be in it twice, or two reads would share a value's memory.
func (g *readGroup) accepts(keys []store.Key) bool {
	for _, key := range keys {
		if slices.ContainsFunc(g.keys, func(other store.Key) bool { return other.Name == key.Name }) {
			return false
		}
	}
	return len(g.keys)+len(keys) <= maxGroupKeys
}

// seal closes the open group before its query begins. So each read sees every write that ended before the read began.
func (g *readGroups) seal(now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if yield := now.Sub(g.open.began); yield > longYield {
		g.pausedUntil = now.Add(pauseFactor * yield)
	}
	g.open = nil
}

// readInGroup returns the answers to a small read, or nil if the keys must be read alone. They must if the group's query
// fails, so that no read fails because of another read's keys or deadline.
func (s *Store) readInGroup(ctx context.Context, keys []store.Key) []store.Answer {
	group, first := s.groups.join(keys, time.Now())
	if group == nil {
		return nil
	}
	if first == 0 {
		runtime.Gosched()
		s.groups.seal(time.Now())
		s.queryFor(ctx, group)
	} else {
		select {
		case <-group.done:
		case <-ctx.Done():
			return nil
		}
	}
	if group.answers == nil {
		return nil
	}
	if group.answers[first].Err != nil && ctx.Err() == nil { // With no time left, the group's error says more than a retry's would.
		return nil
	}
	answers := slices.Clip(group.answers[first : first+len(keys)])
	for i := range answers {
		answers[i].At = i
	}
	return answers
}

// queryFor runs a sealed group's query, and wakes its reads.
func (s *Store) queryFor(ctx context.Context, group *readGroup) {
	defer close(group.done)
	group.answers, _ = s.readPiece(ctx, group.keys, 0, len(group.keys), pieceBytes)
}
