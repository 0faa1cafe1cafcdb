package tier

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

// Probe tries each operation that a daemon will need from each store that is Restricted. It changes nothing, because
// each write either has a condition that does not hold or deletes an absent key.
func Probe(ctx context.Context, p *plan.Plan, lease *Lease) error {
	var failures []error
	try := func(in *store.Declaration, what string, attempt func(store.Store) error) {
		if !in.Restricted {
			return
		}
		opened, err := lease.Store(in)
		if err == nil {
			err = attempt(opened)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("store %s cannot %s: %w", in.Name, what, err))
		}
	}
	unused := store.WarmKey + ":" + rand.Text()
	for _, s := range p.Sources {
		for _, tier := range s.Storage {
			try(tier.Store, "read "+s.Name, func(in store.Store) error {
				if tier.Query.IsSet() {
					return checkQuery(ctx, in, s, tier)
				}
				return store.ReadAll(ctx, in, tier.KeyOf(unused))[0].Err
			})
		}
		for _, cache := range s.SharedCaches {
			try(cache.Store, "cache "+s.Name, func(in store.Store) error { return probeSwap(ctx, in, cacheKey(cache.Store, s, unused), 0) })
		}
	}
	for _, home := range p.BuildHomes {
		try(home, "read what builds make", func(in store.Store) error {
			results := store.ReadAll(ctx, in, store.Key{Name: home.BuildManifest()}, store.Key{Name: home.BuildOutputs() + unused})
			return cmp.Or(results[0].Err, results[1].Err)
		})
	}
	addedTo := map[*plan.Bloom]bool{} // a daemon only reads the other filters
	for _, event := range p.Events {
		for _, action := range event.Actions {
			for _, a := range aliasesOf(p, action.Source) {
				addedTo[a.source.Bloom] = true
			}
			for _, tier := range action.Source.Storage {
				try(tier.Store, "record the event "+event.Name, func(in store.Store) error { return probeAction(ctx, in, action, tier, unused) })
			}
		}
	}
	for _, b := range p.Blooms {
		key := store.Key{Name: b.Store.OwnKey("bloom."+b.Name, unused)}
		try(b.Store, "hold the Bloom filter "+b.Name, func(in store.Store) error {
			_, err := in.Epoch(ctx)
			return cmp.Or(err, store.ReadAll(ctx, in, key)[0].Err)
		})
		if addedTo[b] {
			try(b.Store, "add to the Bloom filter "+b.Name, func(in store.Store) error { return probeFilterWrites(ctx, in, key) })
		}
	}
	return errors.Join(failures...)
}

// probeSwap tries to replace a value that no key has.
func probeSwap(ctx context.Context, in store.Store, key store.Key, ttl time.Duration) error {
	random := store.Value{Bytes: []byte(rand.Text()), Members: []store.Member{{Name: rand.Text(), Value: "0"}}}
	swap := store.Write{Op: store.Swap, Key: key, Value: random, Old: random.Bytes, OldMembers: random.Members, TTL: ttl}
	return in.Write(ctx, []store.Write{swap})[0].Err
}

// probeFilterWrites tries the swap that changes a Bloom filter, and the deletion that releases the filter's lock.
func probeFilterWrites(ctx context.Context, in store.Store, key store.Key) error {
	if err := probeSwap(ctx, in, key, 0); err != nil {
		return err
	}
	return in.Write(ctx, []store.Write{{Op: store.Delete, Key: key}})[0].Err
}

// probeAction tries the writes that an action makes to a storage tier.
func probeAction(ctx context.Context, in store.Store, action *plan.Action, tier *plan.Tier, unused string) error {
	key := tier.KeyOf(unused)
	err := probeSwap(ctx, in, key, action.Source.Expires)
	// A key with no placeholder may exist, and a write in place would change it.
	if err != nil || action.InPlace == nil || key.Shape == store.Plain || len(tier.Key.Placeholders) == 0 {
		return err
	}
	inPlace := *action.InPlace
	inPlace.Key = key
	inPlace.Members = []store.Member{{Name: unused, Value: "0"}}
	inPlace.TTL = action.Source.Expires
	return in.Write(ctx, []store.Write{inPlace})[0].Err
}
