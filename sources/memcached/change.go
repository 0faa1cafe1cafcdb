package memcached

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

// changesPerCall is small because each change is a round trip: the client library cannot pipeline writes.
const changesPerCall = 16

// change is one command to one server.
type change struct {
	*replica
	command command
	content *content
}

// command says how a change is applied to a replica.
type command uint8

const (
	setOrDrop   command = iota // drops the old item if the server refuses the new one
	setOrKeep                  // keeps the old item if the server refuses the new one
	swap                       // sets the item if the replica is still as it was read
	remove                     // deletes the item
	clearExpiry                // makes the item never expire
)

var errFull = errors.New("memcached is out of memory and cannot evict items; check whether it runs with -M")

// send applies changes at their servers, and returns the outcomes in the same order.
func (s *cluster) send(ctx context.Context, changes []change) []store.Outcome {
	return remote.WriteBatch(ctx, remote.Batch[change, store.Outcome]{
		Guard: s.guard, Operation: remote.Write, Items: changes, PerCall: changesPerCall,
		Server: func(c change) string { return c.server },
		Call: func(ctx context.Context, server string, changes []change) ([]store.Outcome, error) {
			outcomes := make([]store.Outcome, len(changes))
			sender := sender{client: s.clients[server]}
			for i, c := range changes {
				done, err := sender.apply(ctx, c)
				if err != nil && strings.Contains(err.Error(), "object too large") {
					s.askLimit(ctx, server)
					outcomes[i].Err = fmt.Errorf("%w for the item size limit (-I) of %s", store.ErrTooLarge, server)
					continue
				}
				if err != nil && strings.Contains(strings.ToLower(err.Error()), "out of memory") {
					return nil, errFull
				}
				// A swap is not retried. Its first attempt may have been applied, and the retry would then report a
				// conflict.
				if s.dropIdle(server, err) && c.command != swap {
					done, err = sender.apply(ctx, c)
				}
				if err := errors.Join(err, ctx.Err()); err != nil {
					return nil, err
				}
				outcomes[i].Done = done
			}
			return outcomes, nil
		},
	})
}

// sender applies changes at one server.
type sender struct {
	client *memcache.Client
	// adding is true if the last setOrKeep found no item. The next key is then likely to be new too, so add is tried
	// before replace.
	adding bool
}

// setOrKeep stores an item with add or replace, since memcached drops the old item when it refuses a set.
func (s *sender) setOrKeep(ctx context.Context, item *memcache.Item) error {
	for ctx.Err() == nil {
		write := s.client.Replace
		if s.adding {
			write = s.client.Add
		}
		if err := write(item); !errors.Is(err, memcache.ErrNotStored) {
			return err
		}
		s.adding = !s.adding
	}
	return ctx.Err()
}

// apply sends one change. If the item is missing or a swap conflicts, done is false and there is no error.
func (s *sender) apply(ctx context.Context, c change) (done bool, err error) {
	client := s.client
	switch {
	case c.command == setOrDrop:
		err = client.Set(c.content.item(c.key))
	case c.command == setOrKeep:
		err = s.setOrKeep(ctx, c.content.item(c.key))
	case c.command == remove:
		err = client.Delete(c.key)
	case c.command == clearExpiry:
		err = client.Touch(c.key, 0)
	case c.item == nil: // a swap of an absent item
		err = client.Add(c.content.item(c.key))
	default: // a swap of the item that was read
		item := c.content.item(c.key)
		item.CasID = c.item.CasID
		err = client.CompareAndSwap(item)
	}
	if errors.Is(err, memcache.ErrCacheMiss) || errors.Is(err, memcache.ErrNotStored) || errors.Is(err, memcache.ErrCASConflict) {
		return false, nil
	}
	return err == nil, err
}
