// Package tier reads and writes sources through their tiers.
//
// A request looks in the local cache and the Bloom filter itself, on its own goroutine. What is left
// becomes flights: one per key, shared by every request that wants it and tied to none, so that a
// read which a request gave up on still warms the caches. Flights bound for the same store travel as
// one batch, down the shared caches and then the storage.
package tier

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/local"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Reader reads the sources of one plan.
type Reader struct {
	sources []*source // by index; nil for one that has no key
	links   map[*store.Declaration]*link
	work    sync.WaitGroup
	workers workers
	// longestWait is the longest timeout of any scene, whose request may join any flight.
	longestWait time.Duration

	pool    *Pool
	lease   *Lease
	tenures map[string]tenure      // of each source in each of its caches
	sizes   map[uint64]*valueSizes // by the fingerprint of their source
}

type source struct {
	*plan.Source
	cache   *localCache // nil if there is none
	filter  *filter     // likewise
	shared  []*sharedCache
	storage []*storage
	// fingerprint covers all that decides what a key's cell is, and is the same on every node. An
	// entry with another is a miss, so a reload that changes any of it starts afresh.
	fingerprint uint64

	// linger is how long a landed flight answers for its key, while its fills are on their way.
	linger time.Duration

	ledger *ledger
	sizes  *valueSizes

	mu      sync.Mutex
	flights map[string]*flight
}

type localCache struct {
	*local.Cache
	policy
	space     *local.Space
	staleName string // for an account of a request
	counters
}

type sharedCache struct {
	*link
	policy
	counters
	fills *prometheus.CounterVec // by result
	// trustedFrom is the earliest read from storage, in Unix milliseconds, whose entry may be served.
	trustedFrom int64
}

type storage struct {
	*link
	*plan.Tier
	counters
}

type filter struct {
	*bloom.Copy
	name      string
	addresses []string
	answers   [bloom.No + 1]prometheus.Counter
}

// counters are those of one tier of one source.
type counters struct{ hits, stale, misses, failures, oversized prometheus.Counter }

// connector builds a Reader.
type connector struct {
	*Lease
	links map[*store.Declaration]*link
	work  *sync.WaitGroup

	tenures, earlierTenures map[string]tenure
}

// NewReader connects a plan's sources to their stores. Warm the lease next.
func NewReader(p *plan.Plan, lease *Lease) (*Reader, error) {
	r := &Reader{
		sources: make([]*source, len(p.Sources)), links: map[*store.Declaration]*link{}, pool: lease.pool, lease: lease,
		tenures: map[string]tenure{}, sizes: map[uint64]*valueSizes{},
	}
	for _, scene := range p.Scenes {
		r.longestWait = max(r.longestWait, scene.Timeout)
	}
	r.workers = workers{&r.work, make(chan func())}
	c := connector{lease, r.links, &r.work, r.tenures, lease.pool.lastTenures()}
	for i, planned := range p.Sources {
		if planned.Key == nil {
			continue
		}
		s := &source{Source: planned, fingerprint: fingerprint(planned), linger: time.Second, ledger: &lease.pool.ledger, flights: map[string]*flight{}}
		s.sizes = r.pool.sizesOf(s)
		r.sizes[s.fingerprint] = s.sizes
		for _, connect := range []func(*source) error{c.storage, c.caches, c.filter} {
			if err := connect(s); err != nil {
				return nil, err
			}
		}
		r.sources[i] = s
	}
	r.pool.readers.add(r)
	return r, nil
}

func (c connector) link(s *store.Declaration) (*link, error) {
	if c.links[s] == nil {
		opened, err := c.Store(s)
		if err != nil {
			return nil, err
		}
		c.links[s] = newLink(opened, c.work, c.pool.Memory.Share())
	}
	return c.links[s], nil
}

func (c connector) storage(s *source) error {
	for _, tier := range s.Storage {
		link, err := c.link(tier.Store)
		if err != nil {
			return err
		}
		count := c.counter(s, tier.Store)
		s.storage = append(s.storage, &storage{link, tier, counters{hits: count("hit"), misses: count("miss"), failures: count("failure")}})
	}
	return nil
}

func (c connector) caches(s *source) error {
	for _, p := range policies(s.Source) {
		count := c.counter(s, p.Store)
		name := p.Store.Name
		counters := counters{hits: count("hit"), stale: count("stale"), misses: count("miss"), oversized: c.Metrics.TooLarge.WithLabelValues(s.Name, name)}
		if p.Cache == s.Cache {
			cache, space, err := c.localSpace(p.Store, s.layout(), p)
			if err != nil {
				return err
			}
			s.cache = &localCache{cache, p, space, name + " (stale)", counters}
			continue
		}
		link, err := c.link(p.Store)
		if err != nil {
			return err
		}
		counters.failures = count("failure")
		fills := c.Metrics.Fills.MustCurryWith(prometheus.Labels{"source": s.Name, "tier": name})
		cache := p.Store.Origin()
		trustedFrom := c.trustedFrom(fmt.Sprint(s.fingerprint, " in ", cache.OwnKey(cache.Name, "")), cache.Location())
		s.shared = append(s.shared, &sharedCache{link, p, counters, fills, trustedFrom})
	}
	return nil
}

func (c connector) filter(s *source) (err error) {
	if s.Bloom == nil {
		return nil
	}
	s.filter = &filter{name: "bloom " + s.Bloom.Name, addresses: bloom.Addresses(s.Source)}
	for answer := range s.filter.answers {
		s.filter.answers[answer] = c.Metrics.BloomChecks.WithLabelValues(s.Name, bloom.Answer(answer).String())
	}
	s.filter.Copy, err = c.filterCopy(s.Bloom)
	return err
}

func (c connector) counter(s *source, tier *store.Declaration) func(result string) prometheus.Counter {
	return func(result string) prometheus.Counter {
		return c.Metrics.Reads.WithLabelValues(s.Name, tier.Name, result)
	}
}

func fingerprint(s *plan.Source) uint64 {
	digest := xxhash.New()
	_, _ = fmt.Fprintf(digest, "%+q %+q %v", s.Name, s.Key.Literals, s.Schema.Type)
	for _, field := range s.Schema.Fields {
		_, _ = fmt.Fprintf(digest, " %+q %v", field.Name, field.Type)
	}
	if s.Schema.Type == value.RecordType { // a cached record has its defaults filled in
		_, _ = digest.Write(native.Append(nil, s.Schema, s.Schema.Absent))
	}
	for _, tier := range s.Storage {
		_, _ = fmt.Fprintf(digest, " %s %+q", tier.Location(), tier.Format)
	}
	return digest.Sum64()
}

// layout also starts afresh when a reload points the storage at other servers.
func (s *source) layout() local.Layout {
	decoded := s.PerItem || s.Schema.Type == value.RecordType || len(s.Key.Placeholders) == 0
	id := fmt.Sprint(s.fingerprint, decoded)
	for _, tier := range s.Storage {
		id += " " + tier.Store.Location()
	}
	return local.Layout{ID: xxhash.Sum64String(id), Source: s.Name, Schema: s.Schema, Decoded: decoded}
}

// Install has the local caches, which other rules may share, go by these from now on. The first rules of a
// process also load those that are on disk: by any later time, events may have outdated the files.
func (r *Reader) Install() {
	previous := r.pool.inForce.Swap(r)
	if previous != nil {
		previous.retireSpaces(r)
	}
	if err := r.saveTenures(); err != nil {
		r.pool.Logger.Warn("the list of caches in use cannot be saved, so after a restart an undone edit could bring back old entries", "error", err)
	}
	caches := map[*local.Cache]bool{}
	for _, cache := range r.localCaches() {
		cache.applyTo(cache.space)
		caches[cache.Cache] = true
	}
	for cache := range caches {
		if previous == nil {
			cache.Load()
		}
		cache.KeepSaving()
	}
}

// Memory returns the budget of the requests that use the Reader, or nil if they have none.
func (r *Reader) Memory() *memory.Budget { return r.pool.Memory }

// Probe reads a key that no store has from each server of those that the rules declare and use.
func (r *Reader) Probe(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, warmFor)
	defer cancel()
	var all sync.WaitGroup
	for s, link := range r.links {
		if s.Config != nil {
			all.Go(func() {
				store.ReadAll(ctx, link.store, link.store.OnEachServer(ctx, s.OwnKey("alarm.probe", ""))...)
			})
		}
	}
	all.Wait()
}

// Wait returns once every read and fill has landed or been given up. No request may be running.
func (r *Reader) Wait() {
	r.work.Wait()
	r.workers.dismiss()
}
