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

// errNoAnswer is the error of each replica until its server answers.
var errNoAnswer = errors.New("a replica timed out")

// Read implements store.Store. It asks every replica of a key, and takes the newest answer. So a server that returns
// from an outage with a stale item is overruled, and then repaired.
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

// replicaRead is the state of one call of fetch. A key is settled once the read waits for no more of its replicas.
type replicaRead struct {
	byKey  [][]*replica       // the replicas of each key
	ready  func(keys []int)   // receives the positions of keys as they are settled
	cancel context.CancelFunc // stops waiting for the servers, once every key is settled

	mu        sync.Mutex
	settled   []bool // by key
	unsettled int    // how many keys are not settled yet
}

// fetch reads the replicas of each key, and stores the answers in the replicas. It calls ready with the positions of
// keys that will get no more answers. A key with no replicas in byKey is skipped.
//
// After a hit, a key waits up to stragglerWait for its other replicas. After a miss that suffices, the key waits up to
// the store's timeout. Neither wait takes more than half the time that ctx has left.
func (s *cluster) fetch(ctx context.Context, o remote.Operation, stragglerWait time.Duration, byKey [][]*replica, ready func(keys []int)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f := &replicaRead{byKey: byKey, ready: ready, cancel: cancel, settled: make([]bool, len(byKey))}
	all := slices.Concat(byKey...)
	for _, replicas := range byKey {
		f.unsettled += min(len(replicas), 1)
	}
	for _, r := range all {
		r.err = errNoAnswer
	}
	var timers []*time.Timer
	settleAfter := func(longest time.Duration, keys []int) {
		if keys != nil {
			timers = append(timers, time.AfterFunc(remote.HalfTime(ctx, longest), func() { f.settle(keys) }))
		}
	}
	s.reads(o, all).Scatter(ctx, func(positions []int, items []*memcache.Item, err error) {
		complete, hits, misses := f.recordAnswer(all, positions, items, err)
		f.settle(complete)
		settleAfter(stragglerWait, hits)
		settleAfter(s.Timeout, misses)
	})
	for _, timer := range timers {
		timer.Stop()
	}
}

// recordAnswer records one server's answer, and returns three groups of keys. Every replica has now answered for the
// complete keys. Of the remaining keys, hits are those that this server holds, and misses are those for which this
// server's miss suffices.
func (f *replicaRead) recordAnswer(all []*replica, positions []int, items []*memcache.Item, err error) (complete, hits, misses []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, at := range positions {
		r := all[at]
		if f.settled[r.keyIndex] {
			continue
		}
		r.err = err
		if err == nil {
			r.item = items[i]
		}
		switch {
		case !slices.ContainsFunc(f.byKey[r.keyIndex], func(r *replica) bool { return errors.Is(r.err, errNoAnswer) }):
			complete = append(complete, r.keyIndex)
		case r.item != nil:
			hits = append(hits, r.keyIndex)
		case err == nil && r.missSuffices:
			misses = append(misses, r.keyIndex)
		}
	}
	return complete, hits, misses
}

// settle passes keys to ready, except those that are already settled.
func (f *replicaRead) settle(keys []int) {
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
	f.unsettled -= len(keys)
	if f.unsettled == 0 {
		f.cancel()
	}
}

// reads returns the batch that reads each replica from its server.
func (s *cluster) reads(o remote.Operation, replicas []*replica) remote.Batch[*replica, *memcache.Item] {
	return remote.Batch[*replica, *memcache.Item]{
		Guard: s.guard, Operation: o, Items: replicas, PerCall: keysPerRead,
		Server: func(r *replica) string { return r.server }, Call: s.get,
	}
}

// get reads replicas from one server. The item of a replica that is missing is nil.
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
