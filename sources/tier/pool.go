package tier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/pool"
	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/local"
	"github.com/recod/recod/sources/store"
)

// warmFor is the longest that a store that is down delays a start or a reload.
const warmFor = 3 * time.Second

// Pool opens stores and copies of Bloom filters, models and vector indexes, and keeps each open while any plan uses it.
type Pool struct {
	store.Environment
	// Supplied has the stores that an embedding program opens and closes itself, by name.
	Supplied map[string]sources.Store
	// Memory is the budget of all requests; nil for no bound.
	Memory *memory.Budget

	adapted      sync.Map // the store.Store of each of Supplied, by name
	open         pool.Pool
	writeTracker writeTracker
	readers      readers
	valueLocks   keyLocks               // of the values that NodeWriters are changing
	active       atomic.Pointer[Reader] // nil until a Reader is installed
}

// Lease keeps some of a Pool's stores open for one user, such as one version of the rules. It is not safe for
// concurrent use.
type Lease struct {
	// Metrics is where the lease's Readers count.
	Metrics *metrics.Set
	// Memo, unless it is nil, is shared with other leases whose Readers must see the same data. MemoDeadline is then the
	// earliest time at which a request stops waiting for a read. Set it before the request.
	Memo         *Memo
	MemoDeadline time.Time

	pool *Pool
	held *pool.Lease
	// cold has each store, filter and model that this lease was the first to open, by name.
	cold map[string]unwarmed
	// build is the manifest that the lease goes by, or nil if it has not been read. served has its outputs in force.
	build  *builds.Reading
	served builds.Served
}

// unwarmed is something that has yet to connect.
type unwarmed struct {
	warm func(context.Context) error
	home *store.Declaration // where a filter or a model is kept; nil for a store
}

// Lease returns a lease that holds nothing yet.
func (p *Pool) Lease() *Lease {
	return &Lease{Metrics: p.Metrics, pool: p, held: p.open.Lease(), cold: map[string]unwarmed{}}
}

// Store returns an open store, which stays open at least until the lease is closed. s must not be a local cache.
func (l *Lease) Store(s *store.Declaration) (store.Store, error) {
	if supplied, ok := l.pool.Supplied[s.Name]; ok && s.Config == nil {
		shared, _ := l.pool.adapted.LoadOrStore(s.Name, store.Supplied(supplied))
		return shared.(store.Store), nil
	}
	name := "store " + s.Name
	return hold(l, name, s.Identity(), func() (store.Store, error) {
		opened, err := s.Config.Open(l.pool.Environment)
		if err == nil {
			l.cold[name] = unwarmed{warm: opened.Warm}
		}
		return opened, err
	})
}

// Filter returns a Bloom filter, for writing.
func (l *Lease) Filter(b *plan.Bloom) (*bloom.Filter, error) {
	home, err := l.tracedStore(b.Store)
	return bloom.Open(b, home), err
}

// filterCopy returns the node's copy of a Bloom filter, for reading.
func (l *Lease) filterCopy(b *plan.Bloom) (*bloom.Copy, error) {
	filter, err := l.Filter(b)
	if err != nil {
		return nil, err
	}
	identity := fmt.Sprintf("%s in %s: %v %v", b.Store.OwnKey(b.Name, ""), b.Store.Identity(), b.Refresh, b.MaxAge)
	if slices.ContainsFunc(b.Sources, readsOutputs) { // A copy from before a build would rule out the build's new keys.
		identity += fmt.Sprint(" for ", l.served)
	}
	name := "filter " + b.Name
	return hold(l, name, identity, func() (*bloom.Copy, error) {
		watched := filter.Watch(l.pool.Environment)
		l.cold[name] = unwarmed{watched.Warm, b.Store}
		return watched, nil
	})
}

// Shelf returns the place in which the build in force has a model. If the manifest cannot be read, nor can the shelf.
func (l *Lease) Shelf(m *plan.Model) (registry.Shelf, error) {
	number, err := l.ServedBuild(m.BuildOutput)
	if err != nil {
		return registry.Shelf{Declared: m, Store: store.Failing(err)}, nil
	}
	home, err := l.Store(m.Store)
	return registry.Shelf{Declared: m, Store: home, Prefix: m.KeyPrefix(number)}, err
}

// ModelCopy returns the node's copy of a built model.
func (l *Lease) ModelCopy(m *plan.Model) (*registry.Copy, error) {
	shelf, err := l.Shelf(m)
	if err != nil {
		return nil, err
	}
	name := "model " + m.Name
	// A copy outlives a reload only if the same stored models suit the new rules.
	identity := fmt.Sprintf("%s in %s: %s from %v", shelf.Prefix, m.Store.Identity(), m.Output(), m.Features)
	return hold(l, name, identity, func() (*registry.Copy, error) {
		env := l.pool.Environment
		env.Metrics = l.Metrics
		watched := shelf.Watch(env)
		l.cold[name] = unwarmed{watched.Warm, m.Store}
		return watched, nil
	})
}

func (l *Lease) localCache(s *store.Declaration) (*local.Cache, error) {
	return hold(l, "store "+s.Name, s.Identity(), func() (*local.Cache, error) {
		return s.Config.OpenCache(l.pool.Environment).(*local.Cache), nil
	})
}

// localSpace returns a local cache, and a source's space in it.
func (c connector) localSpace(s *store.Declaration, layout local.Layout, p policy) (*local.Cache, *local.Space, error) {
	cache, err := c.localCache(s)
	if err != nil {
		return nil, nil, err
	}
	identity := fmt.Sprint(layout.ID, " in ", s.Identity())
	// The time is part of the identity, because earlier rules that are still draining may hold an older space.
	identity += fmt.Sprint(" since ", c.trustedFrom(identity, s.Identity()))
	space, err := hold(c.Lease, "source "+layout.Source, identity, func() (*local.Space, error) {
		space := cache.Open(layout)
		p.applyTo(space)
		return space, nil
	})
	return cache, space, err
}

// hold returns the pool's resource with an identity, and opens it if no lease holds it yet. Errors start with name.
func hold[T io.Closer](l *Lease, name, identity string, open func() (T, error)) (T, error) {
	held, err := l.held.Hold(identity, func() (io.Closer, error) { return open() })
	if err != nil {
		return *new(T), fmt.Errorf("%s: %w", name, err)
	}
	return held.(T), nil
}

// Warm connects the stores and filters that this lease was the first to open. It returns the errors of the stores that
// do not answer. A store that answers in part is only logged.
func (l *Lease) Warm() error {
	ctx, cancel := context.WithTimeout(context.Background(), warmFor)
	defer cancel()
	names := slices.Sorted(maps.Keys(l.cold))
	failures := make([]error, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() {
			switch err := l.cold[name].warm(ctx); {
			case errors.Is(err, store.ErrPartlyDown):
				l.pool.Logger.Warn(name+" is only partly available", "error", err)
			case errors.Is(err, store.ErrDenied):
				failures[i] = fmt.Errorf("%s: %w", name, err)
			case err != nil:
				failures[i] = fmt.Errorf("%s does not answer: %w", name, err)
			}
		})
	}
	all.Wait()
	for i, name := range names {
		if home := l.cold[name].home; home != nil {
			// The store's own failure has the cause, which would otherwise be repeated for all that the store holds.
			if at := slices.Index(names, "store "+home.Name); at >= 0 && failures[at] != nil {
				failures[i] = nil
			}
		}
	}
	clear(l.cold)
	return errors.Join(failures...)
}

// Close releases the lease, and closes the stores and filters that no other lease holds.
func (l *Lease) Close() error {
	l.pool.readers.removeOf(l)
	return l.held.Close()
}
