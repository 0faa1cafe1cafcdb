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
	of          int // the position of the key in its batch
	key, server string
	// missSuffices is whether this replica's miss counts as an absence while another cannot be read.
	missSuffices bool

	// What a read found: an error, an item, or neither.
	err  error
	item *memcache.Item
}

// replicasOf returns the copies of a key, in the order that every node agrees on.
func (s *cluster) replicasOf(at int, key store.Key) []*replica {
	name := storedName(key.Name)
	owners := []int{0}
	if !key.OneCopy {
		owners = s.place(name, s.replicas)
	}
	replicas := make([]*replica, len(owners))
	for i, owner := range owners {
		replicas[i] = &replica{of: at, key: name, server: s.addresses[owner], missSuffices: key.Cached}
	}
	return replicas
}

// newest returns the newest content of the replicas that answered, or nil if they have none.
// A replica that misses may have restarted or evicted the key, so a miss needs the others' answers too.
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
	if err := unread(replicas); best == nil && err != nil && !replicas[0].missSuffices {
		return nil, fmt.Errorf("a replica that may have the key cannot be read: %w", err)
	}
	return best, nil
}

// unread returns the error of a replica that may hold the key and could not be read, or nil.
func unread(replicas []*replica) error {
	for _, r := range replicas {
		if r.err != nil && !hasEnded(r.err) {
			return r.err
		}
	}
	return nil
}

// hasEnded reports whether an error is that of a server which is not running, and so holds nothing.
func hasEnded(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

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
