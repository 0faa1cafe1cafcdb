package memcached

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/internal/remote"
	"github.com/recod/recod/internal/store"
)

const changesPerCall = 16 // each is a round trip: the client cannot pipeline them

// change is one command to one server.
type change struct {
	*replica
	command command
	content *content
}

type command uint8

const (
	set  command = iota
	swap         // if the replica is still as it was read
	remove
	keep // without an expiry
)

func (s *cluster) send(ctx context.Context, changes []change) []store.Outcome {
	return remote.WriteBatch(ctx, remote.Batch[change, store.Outcome]{
		Guard: s.guard, Operation: remote.Write, Items: changes, PerCall: changesPerCall,
		Server: func(c change) string { return c.server },
		Call: func(ctx context.Context, server string, changes []change) ([]store.Outcome, error) {
			outcomes := make([]store.Outcome, len(changes))
			for i, c := range changes {
				done, err := c.apply(s.clients[server])
				if err != nil && strings.Contains(err.Error(), "object too large") {
					outcomes[i].Err = fmt.Errorf("%w for %s: set max_value to the server's limit", store.ErrTooLarge, server)
					continue
				}
				if s.dropIdle(server, err) && c.command != swap { // which may have been made, and would then seem not to be
					done, err = c.apply(s.clients[server])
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

func (c change) apply(client *memcache.Client) (done bool, err error) {
	switch {
	case c.command == set:
		err = client.Set(c.content.item(c.key))
	case c.command == remove:
		err = client.Delete(c.key)
	case c.command == keep:
		err = client.Touch(c.key, 0)
	case c.item == nil:
		err = client.Add(c.content.item(c.key))
	default:
		item := c.content.item(c.key)
		item.CasID = c.item.CasID
		err = client.CompareAndSwap(item)
	}
	if errors.Is(err, memcache.ErrCacheMiss) || errors.Is(err, memcache.ErrNotStored) || errors.Is(err, memcache.ErrCASConflict) {
		return false, nil
	}
	return err == nil, err
}
