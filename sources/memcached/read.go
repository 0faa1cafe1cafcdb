package memcached

import (
	"context"
	"slices"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/internal/remote"
	"github.com/recod/recod/internal/store"
)

const keysPerRead = 2_000

// Read asks every replica, and takes the newest answer. So a server that comes back with what was
// replaced while it was away is overruled, and then repaired.
func (s *cluster) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	byKey := make([][]*replica, len(keys))
	for i, key := range keys {
		byKey[i] = s.replicasOf(i, key)
	}
	var repairs []change
	s.fetch(ctx, remote.Read, byKey, func(ready []int) {
		answers := make([]store.Answer, len(ready))
		for i, at := range ready {
			c, err := newest(byKey[at])
			if answers[i].At, answers[i].Err = at, err; c.live() {
				answers[i].Bytes, answers[i].Found = c.bytes, true
			}
			repairs = appendRepairs(repairs, byKey[at], c)
		}
		deliver(answers)
	})
	s.repair(repairs)
}

// fetch reads replicas, and tells ready which keys will get no more answers. A key may have none to read.
func (s *cluster) fetch(ctx context.Context, o remote.Operation, byKey [][]*replica, ready func(keys []int)) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	all := slices.Concat(byKey...)
	heard, answered := make([]int, len(byKey)), make([]bool, len(byKey))
	undecided := 0 // keys that no replica has answered, though one still may
	for _, replicas := range byKey {
		undecided += min(len(replicas), 1)
	}
	var stragglers *time.Timer
	remote.Batch[*replica, *memcache.Item]{
		Guard: s.guard, Operation: o, Items: all, PerCall: keysPerRead,
		Server: func(r *replica) string { return r.server }, Call: s.get,
	}.Scatter(ctx, func(positions []int, items []*memcache.Item, err error) {
		var complete []int
		for i, at := range positions {
			r := all[at]
			if r.err = err; err == nil {
				r.item = items[i]
			}
			heard[r.of]++
			last := heard[r.of] == len(byKey[r.of])
			if last {
				complete = append(complete, r.of)
			}
			if !answered[r.of] && (err == nil || last) {
				answered[r.of], undecided = true, undecided-1
			}
		}
		if complete != nil {
			ready(complete)
		}
		if undecided == 0 && stragglers == nil && s.replicas > 1 {
			stragglers = time.AfterFunc(remote.HalfTime(ctx, s.stragglerWait), giveUp)
		}
	})
	if stragglers != nil {
		stragglers.Stop()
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
	items := make([]*memcache.Item, len(keys))
	for i, key := range keys {
		items[i] = byKey[key]
	}
	return items, err
}

// newest returns the newest content of the replicas that answered, or nil if they have none.
func newest(replicas []*replica) (best *content, err error) {
	if !slices.ContainsFunc(replicas, func(r *replica) bool { return r.err == nil }) {
		return nil, replicas[0].err
	}
	for _, r := range replicas {
		if r.item == nil {
			continue
		}
		c, err := contentOf(r.item)
		if err != nil {
			return nil, err
		}
		if best == nil || c.stamp > best.stamp {
			best = c
		}
	}
	return best, nil
}

// appendRepairs adds the changes that bring replicas up to the newest content. What another program
// wrote is not copied, since it would not replace the copy.
func appendRepairs(repairs []change, replicas []*replica, newest *content) []change {
	if newest == nil || newest.stamp == 0 {
		return repairs
	}
	for _, r := range replicas {
		behind := r.err == nil && r.item == nil && newest.live()
		if r.item != nil {
			c, _ := contentOf(r.item) // which newest has read already
			behind = c.stamp < newest.stamp
		}
		if behind {
			repairs = append(repairs, change{r, swap, newest})
		}
	}
	return repairs
}

// repair makes changes in the background, or leaves them to a later read if others are under way.
func (s *cluster) repair(changes []change) {
	if len(changes) == 0 {
		return
	}
	select {
	case s.repairs <- struct{}{}:
		s.guard.Go(func() {
			defer func() { <-s.repairs }()
			ctx, cancel := context.WithTimeout(context.Background(), s.Timeout)
			defer cancel()
			s.send(ctx, changes)
		})
	default:
	}
}
