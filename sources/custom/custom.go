// Package custom turns a database that a program has added into a kind of store. It gives the database the
// timeout, limit on concurrent calls, circuit breaker and metrics that the network stores have.
package custom

import (
	"context"
	"fmt"
	"io"
	"iter"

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
	Open     func() (sources.Database, error)
}

// Kind returns a kind of store with the given options of its own, which configure reads.
func Kind(name string, options []spec.Option, configure func(spec.Options) Config) store.Kind {
	return store.Kind{
		Name: name, Options: remote.Options(options...), Remote: true, Scans: true,
		Configure: func(storeName string, o spec.Options) store.Config {
			return config{own: configure(o), common: remote.Configure(storeName, o), kind: name}
		},
	}
}

type config struct {
	own    Config
	common remote.Config
	kind   string
}

func (c config) Identity() string { return fmt.Sprint(c.own.Identity, c.common) }
func (c config) Location() string { return c.own.Identity }

func (c config) Open(env store.Environment) (_ io.Closer, err error) {
	defer recoverTo(&err)
	db, err := c.own.Open()
	if err != nil {
		return nil, err
	}
	return &guarded{db: db, guard: remote.NewGuard(c.common, env), server: c.kind}, nil
}

// guarded is a database as a store.Store.
type guarded struct {
	db    sources.Database
	guard *remote.Guard
	// server labels the database in metrics and errors. It is the kind's name, since an option might hold a password.
	server string
}

func (g *guarded) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	remote.ReadBatch(ctx, remote.Batch[store.Key, store.Result]{
		Guard: g.guard, Operation: remote.Read, Items: keys, PerCall: readsPerCall,
		Server: func(store.Key) string { return g.server }, Call: g.read,
	}, deliver)
}

func (g *guarded) read(ctx context.Context, _ string, keys []store.Key) (_ []store.Result, err error) {
	defer recoverTo(&err)
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	got, err := g.db.Get(ctx, names)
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

func (g *guarded) write(ctx context.Context, _ string, writes []store.Write) (_ []store.Outcome, err error) {
	defer recoverTo(&err)
	outcomes := make([]store.Outcome, len(writes))
	for i, w := range writes {
		switch w.Op {
		case store.Put:
			err = g.db.Put(ctx, w.Name, w.Bytes)
			outcomes[i].Done = true
		case store.Swap:
			outcomes[i].Done, err = g.db.Swap(ctx, w.Name, w.Old, w.Bytes)
		case store.Delete:
			outcomes[i].Done, err = g.db.Delete(ctx, w.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

// Scan has no timeout and no breaker: only commands scan, and a scan takes as long as the data needs.
func (g *guarded) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	return g.db.Keys(ctx, prefix.Name)
}

func (*guarded) Fits(store.Key, store.Value) error { return nil }

func (g *guarded) Close() (err error) {
	defer recoverTo(&err)
	g.guard.Close()
	return g.db.Close()
}

// recoverTo turns a panic into an error, so that a bug in a database cannot end the daemon.
func recoverTo(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}
