// Package custom turns a database that a program has added into a kind of store. It gives the database the
// timeout, limit on concurrent calls, circuit breaker and metrics that the network stores have.
package custom

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/recod/recod/internal/panics"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources"
	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/store"
)

// These batch sizes leave each call ample time within the store's timeout. A call makes its writes one by one.
const (
	readsPerCall  = 500
	writesPerCall = 8
)

// CommonOptions are the options that every added kind of store has besides its own.
var CommonOptions = remote.Options()

// Config is what an added kind makes of its own options.
type Config struct {
	// Identity is the same for two configs only if their options are.
	Identity string
	// Location is the same for two configs only if they reach the same data.
	Location string
	Open     func() (sources.Database, error)
}

// Kind returns a kind of store with the given options of its own, which configure reads.
func Kind(name string, options []spec.Option, configure func(spec.Options) Config) store.Kind {
	return store.Kind{
		Name: name, Options: remote.Options(options...), Abilities: store.Abilities{Remote: true, Scans: true},
		Configure: func(storeName string, o spec.Options) *store.Config {
			own := configure(o)
			common := remote.Configure(storeName, o)
			open := func(env store.Environment) (store.Store, error) {
				db, err := panics.Catch(own.Open)
				if err != nil {
					return nil, err
				}
				return &guarded{db: db, guard: remote.NewGuard(common, env), server: name, timeout: common.Timeout}, nil
			}
			// Bloom filters and migrations store the Dataset. It is a hash, because an address may include a password.
			digest := sha256.Sum256([]byte(own.Location))
			dataset := hex.EncodeToString(digest[:8])
			return &store.Config{Identity: fmt.Sprint(own.Identity, common), Location: dataset, Dataset: dataset, Open: open}
		},
	}
}

// guarded is a database as a store.Store.
type guarded struct {
	store.Defaults
	db    sources.Database
	guard *remote.Guard
	// server labels the database in metrics and errors. It is the kind's name, since an option might hold a password.
	server  string
	timeout time.Duration
}

// Warm reads a key, to learn whether the database answers.
func (g *guarded) Warm(ctx context.Context) error {
	_, err := remote.Call(ctx, g.guard, remote.Read, g.server, func(ctx context.Context) ([]store.Result, error) {
		return g.read(ctx, g.server, []store.Key{{Name: store.WarmKey}})
	})
	return err
}

func (g *guarded) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	remote.ReadBatch(ctx, remote.Batch[store.Key, store.Result]{
		Guard: g.guard, Operation: remote.Read, Items: keys, PerCall: readsPerCall,
		Server: func(store.Key) string { return g.server }, Call: g.read,
	}, deliver)
}

func (g *guarded) read(ctx context.Context, _ string, keys []store.Key) ([]store.Result, error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	got, err := panics.Catch(func() ([]sources.Result, error) { return g.db.Get(ctx, names) })
	if err != nil {
		return nil, err
	}
	if len(got) != len(keys) {
		return nil, fmt.Errorf("its Get returned %d results for %d keys", len(got), len(keys))
	}
	results := make([]store.Result, len(keys))
	for i, r := range got {
		results[i].Err = r.Err
		if r.Found && r.Err == nil {
			results[i].Found = true
			results[i].Bytes = append([]byte{}, r.Value...) // The database may reuse its buffer.
		}
	}
	return results, nil
}

func (g *guarded) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	return remote.WriteBatch(ctx, remote.Batch[store.Write, store.Outcome]{
		Guard: g.guard, Operation: remote.Write, Items: writes, PerCall: writesPerCall,
		Server: func(store.Write) string { return g.server }, Call: g.write,
	})
}

func (g *guarded) write(ctx context.Context, _ string, writes []store.Write) ([]store.Outcome, error) {
	outcomes := make([]store.Outcome, len(writes))
	for i, w := range writes {
		done, err := panics.Catch(func() (bool, error) { return g.writeOne(ctx, w) })
		if err != nil {
			return nil, err
		}
		outcomes[i].Done = done
	}
	return outcomes, nil
}

func (g *guarded) writeOne(ctx context.Context, w store.Write) (done bool, err error) {
	switch w.Op {
	case store.Swap:
		return g.db.Swap(ctx, w.Name, w.Old, w.Bytes)
	case store.Delete:
		return g.db.Delete(ctx, w.Name)
	default:
		return true, g.db.Put(ctx, w.Name, w.Bytes)
	}
}

// Scan has no timeout and no breaker, because a scan takes as long as the data needs. Only commands scan, so a panic
// may end the process, and print its stack.
func (g *guarded) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return g.db.Keys(ctx, prefix.Name)
}

// Close closes the database once its calls have returned. A call that ignores its context must not keep the process from
// ending, so Close then leaves the database open.
func (g *guarded) Close() error {
	idle := make(chan struct{})
	go func() {
		g.guard.Close()
		close(idle)
	}()
	select {
	case <-idle:
		_, err := panics.Catch(func() (any, error) { return nil, g.db.Close() })
		return err
	case <-time.After(g.timeout + time.Second):
		return errors.New("a call has not returned although its context has ended, so the store is left open")
	}
}
