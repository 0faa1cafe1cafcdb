package memcached

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

const keysPerRead = 2_000

var errUnheard = errors.New("a replica did not answer in time")

// Read asks every replica, and takes the newest answer. So a server that comes back with what was
// replaced while it was away is overruled, and then repaired.
func (s *cluster) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	byKey := make([][]*replica, len(keys))
	for i, key := range keys {
		byKey[i] = s.replicasOf(i, key)
	}
	var repairs []change
	s.fetch(ctx, remote.Read, s.stragglerWait, byKey, func(ready []int) {
		answers := make([]store.Answer, len(ready))
		for i, at := range ready {
			c, err := newest(byKey[at])
			answers[i].At = at
			answers[i].Err = err
			if c.live() {
				answers[i].Bytes = c.bytes
				answers[i].Found = true
			}
			repairs = appendRepairs(repairs, byKey[at], c)
		}
		deliver(answers)
	})
	s.repair(repairs)
}

// fetching is a read of replicas that is under way.
type fetching struct {
	byKey  [][]*replica
	ready  func(keys []int)
	giveUp context.CancelFunc

	mu      sync.Mutex
	settled []bool
	open    int // keys that are not
}

// fetch reads replicas, and tells ready which keys will get no more answers. A key may have none to read.
func (s *cluster) fetch(ctx context.Context, o remote.Operation, stragglerWait time.Duration, byKey [][]*replica, ready func(keys []int)) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	f := &fetching{byKey: byKey, ready: ready, giveUp: giveUp, settled: make([]bool, len(byKey))}
	all := slices.Concat(byKey...)
	for _, replicas := range byKey {
		f.open += min(len(replicas), 1)
	}
	for _, r := range all {
		r.err = errUnheard
	}
	var timers []*time.Timer
	settleAfter := func(most time.Duration, keys []int) {
		if keys != nil {
			timers = append(timers, time.AfterFunc(remote.HalfTime(ctx, most), func() { f.settle(keys) }))
		}
	}
	s.reads(o, all).Scatter(ctx, func(positions []int, items []*memcache.Item, err error) {
		complete, hits, misses := f.hear(all, positions, items, err)
		f.settle(complete)
		settleAfter(stragglerWait, hits)
		settleAfter(s.Timeout, misses)
	})
	for _, timer := range timers {
		timer.Stop()
	}
}

// hear records one server's answer. It returns the keys that every replica has now answered, and
// of the others, those that this one has, and those for which its miss suffices.
func (f *fetching) hear(all []*replica, positions []int, items []*memcache.Item, err error) (complete, hits, misses []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, at := range positions {
		r := all[at]
		if f.settled[r.of] {
			continue
		}
		r.err = err
		if err == nil {
			r.item = items[i]
		}
		switch {
		case !slices.ContainsFunc(f.byKey[r.of], func(r *replica) bool { return errors.Is(r.err, errUnheard) }):
			complete = append(complete, r.of)
		case r.item != nil:
			hits = append(hits, r.of)
		case err == nil && r.missSuffices:
			misses = append(misses, r.of)
		}
	}
	return complete, hits, misses
}

func (f *fetching) settle(keys []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	keys = slices.DeleteFunc(keys, func(key int) bool { return f.settled[key] })
	if len(keys) == 0 {
		return
	}
	for _, key := range keys {
		f.settled[key] = true
	}
	f.ready(keys)
	f.open -= len(keys)
	if f.open == 0 {
		f.giveUp()
	}
}

func (s *cluster) reads(o remote.Operation, replicas []*replica) remote.Batch[*replica, *memcache.Item] {
	return remote.Batch[*replica, *memcache.Item]{
		Guard: s.guard, Operation: o, Items: replicas, PerCall: keysPerRead,
		Server: func(r *replica) string { return r.server }, Call: s.get,
	}
}

func (s *cluster) get(_ context.Context, server string, replicas []*replica) ([]*memcache.Item, error) {
	keys := make([]string, len(replicas))
	for i, r := range replicas {
		keys[i] = r.key
	}
	byKey, err := s.clients[server].GetMulti(keys)
	if s.dropIdle(server, err) {
		byKey, err = s.clients[server].GetMulti(keys)
	}
	if err == nil {
		s.askLimitOnce(server)
	}
	items := make([]*memcache.Item, len(keys))
	for i, key := range keys {
		items[i] = byKey[key]
	}
	return items, err
}
