package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

// globEscaper escapes the characters that are special in SCAN's MATCH pattern.
var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`)

// errStopped ends a scan whose caller wants no more keys.
var errStopped = errors.New("the caller has stopped")

func (d *database) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		err := d.scan(ctx, globEscaper.Replace(prefix.Name)+"*", func(_ string, keys []string) error {
			for _, key := range keys {
				if !yield(key, nil) {
					return errStopped
				}
			}
			return nil
		})
		if goredis.HasErrorPrefix(err, "NOPERM") {
			err = fmt.Errorf("%w: %w", store.ErrDenied, err)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield("", err)
		}
	}
}

// List implements store.Store.
func (d *database) List(ctx context.Context, visit func(store.Listing) error) error {
	return d.scan(ctx, "*", func(server string, keys []string) error {
		ttls, err := remote.Call(ctx, d.guard, remote.Read, server, func(ctx context.Context) ([]goredis.Cmder, error) {
			return d.pipeline(ctx, func(pipe goredis.Pipeliner) {
				for _, key := range keys {
					pipe.PTTL(ctx, key)
				}
			})
		})
		for i := 0; i < len(ttls) && err == nil; i++ {
			listing := store.Listing{Name: keys[i]}
			if ttl := ttls[i].(*goredis.DurationCmd).Val(); ttl >= 0 {
				listing.Expires = time.Now().Add(ttl)
			}
			err = cmp.Or(ttls[i].Err(), visit(listing))
		}
		return err
	})
}

// scan passes the keys that match a pattern to visit, a page at a time. It fails if the epoch changes during the scan,
// since keys may then have been missed.
func (d *database) scan(ctx context.Context, pattern string, visit func(server string, keys []string) error) error {
	before, err := d.stableEpoch(ctx)
	if err != nil {
		return err
	}
	masters, err := d.allMasters(ctx)
	if err != nil {
		return err
	}
	for name, master := range masters {
		var cursor uint64
		for {
			page, err := remote.Call(ctx, d.guard, remote.Read, name, func(ctx context.Context) (*goredis.ScanCmd, error) {
				page := master.Scan(ctx, cursor, pattern, 1000)
				return page, page.Err()
			})
			if err != nil {
				return err
			}
			var keys []string
			keys, cursor = page.Val()
			if err := visit(name, keys); err != nil {
				return err
			}
			if cursor == 0 {
				break
			}
		}
	}
	after, err := d.stableEpoch(ctx)
	if err == nil && !store.SameEpoch(before, after) {
		return errors.New("a server restarted, failed over or took a slot during the scan, so keys may have been missed")
	}
	return err
}

// stableEpoch returns the store's epoch. It fails while a slot is being moved, because a scan could miss the slot's
// keys.
func (d *database) stableEpoch(ctx context.Context) (string, error) {
	states, err := d.masterStates(ctx)
	if slices.ContainsFunc(states, masterState.isMovingSlot) {
		return "", errors.New("a slot is being moved, so a scan may miss keys: try again once redis-cli --cluster check finds no open slot")
	}
	return epochOf(states), err
}

// allMasters returns a client for each server that takes writes, by name.
func (d *database) allMasters(ctx context.Context) (map[string]goredis.Cmdable, error) {
	if d.cluster == nil {
		return map[string]goredis.Cmdable{d.name: d.client}, nil
	}
	return remote.Call(ctx, d.guard, remote.Read, d.name, func(ctx context.Context) (map[string]goredis.Cmdable, error) {
		var mu sync.Mutex
		masters := map[string]goredis.Cmdable{}
		return masters, d.cluster.ForEachMaster(ctx, func(_ context.Context, master *goredis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			masters[master.Options().Addr] = master
			return nil
		})
	})
}
