package memcached

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/sources/store"
)

// replica is one server's copy of a key.
type replica struct {
	keyIndex    int // the position of the key in its batch
	key, server string
	// missSuffices is true if this replica's miss counts as an absent key even while another replica cannot be read.
	missSuffices bool

	// err and item are the result of reading the replica. Both are nil for a miss.
	err  error
	item *memcache.Item
}

// replicasOf returns the replicas of a key, in the order that every node agrees on. keyIndex is the key's position in
// its batch.
func (s *cluster) replicasOf(keyIndex int, key store.Key) []*replica {
	name := storedName(key.Name)
	owners := []int{0}
	if !key.OneCopy {
		owners = s.place(name, s.replicas)
	}
	replicas := make([]*replica, len(owners))
	for i, owner := range owners {
		replicas[i] = &replica{keyIndex: keyIndex, key: name, server: s.addresses[owner], missSuffices: key.Cached}
	}
	return replicas
}

// newest returns the newest content among the replicas that answered, or nil if none holds the key. A replica that
// misses may have restarted or evicted the key. So a miss is an error while another replica cannot be read, unless
// missSuffices is set.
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
	if err := unreadReplicaError(replicas); best == nil && err != nil && !replicas[0].missSuffices {
		return nil, fmt.Errorf("a replica that may have the key cannot be read: %w", err)
	}
	return best, nil
}

// unreadReplicaError returns the error of a replica that may hold the key and could not be read, or nil.
func unreadReplicaError(replicas []*replica) error {
	for _, r := range replicas {
		if r.err != nil && !isNotRunning(r.err) {
			return r.err
		}
	}
	return nil
}

// isNotRunning reports whether an error shows that the server is not running, and therefore holds nothing.
func isNotRunning(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// appendRepairs appends the changes that bring stale replicas up to the newest content. An item without a stamp is not
// copied, since the program that wrote the item would not update the copies.
func appendRepairs(repairs []change, replicas []*replica, newest *content) []change {
	if newest == nil || newest.stamp == 0 {
		return repairs
	}
	for _, r := range replicas {
		behind := r.err == nil && r.item == nil && newest.live()
		if r.item != nil {
			c, _ := contentOf(r.item) // newest has already decoded this item without an error
			behind = c.stamp < newest.stamp
		}
		if behind {
			repairs = append(repairs, change{replica: r, command: swap, content: newest})
		}
	}
	return repairs
}

// repair applies changes in the background. If too many repairs are in flight, it drops the changes, and a later read
// finds the stale replicas again.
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
