package memcached

import (
	"context"
	"slices"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/internal/store"
)

// replica is one server's copy of a key.
type replica struct {
	of          int // the position of the key in its batch
	key, server string

	// What a read found: an error, an item, or neither.
	err  error
	item *memcache.Item
}

// replicasOf returns the copies of a key, in the order that every node agrees on.
func (s *cluster) replicasOf(at int, key store.Key) []*replica {
	name, owners := store.MemcachedKey(key.Name), []int{0}
	if !key.OneCopy {
		owners = s.place(name, s.replicas)
	}
	replicas := make([]*replica, len(owners))
	for i, owner := range owners {
		replicas[i] = &replica{of: at, key: name, server: s.addresses[owner]}
	}
	return replicas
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

// appendRepairs adds the changes that bring replicas up to the newest content. What was written
// without replicas is not copied, since its writer would not replace the copy.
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
