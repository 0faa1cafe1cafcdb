// Package tier reads and writes sources through their tiers: a local cache, shared caches, and storage.
//
// A request looks in the local cache and the Bloom filter on its own goroutine. Each key that is left becomes an
// in-flight read, or "flight". There is one flight for each key. Every request that wants the key shares the flight,
// and none owns it, so a read that a request gave up on still warms the caches. Flights that are bound for the same
// store are sent as one batch, first to the shared caches and then to storage.
//
// A Writer changes storage, and keeps the shared caches and Bloom filters consistent with it. An Editor does the same
// for events, on a node that also serves. Both get their stores from a Lease on a Pool.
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
	"github.com/recod/recod/sources/counter"
	"github.com/recod/recod/sources/local"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/nearest"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Reader reads the sources of one plan.
type Reader struct {
	plan     *plan.Plan
	sources  []*source // by plan.Source.Index; nil for a computed source
	backends map[*store.Declaration]*backend
	indexes  map[string]*nearest.Copy // by name
	work     sync.WaitGroup
	workers  workers
	// longestWait is the longest timeout of any scene. A request for any scene may join a flight and wait that long.
	longestWait time.Duration

	pool      *Pool
	lease     *Lease
	cacheUses map[string]cacheUse    // of each source in each of its caches, by a hash of the two
	sizes     map[uint64]*valueSizes // by the fingerprint of their source
}

// source is a plan.Source with its open tiers and its flights.
type source struct {
	*plan.Source
	cache   *localCache // nil if there is none
	filter  *filter     // nil if there is none
	shared  []*sharedCache
	storage []*storage
	pending *counter.Pending // the node's unwritten sums; nil if the source has no counters
	// fingerprint is a hash of everything that decides how a key becomes a cell, and is the same on every node. A cache
	// entry with another fingerprint is a miss, so a reload that changes any of those things starts with cold caches.
	fingerprint uint64

	// linger is how long a completed flight still answers for its key, while its fills are being written.
	linger time.Duration

	writeTracker *writeTracker
	sizes        *valueSizes

	mu      sync.Mutex
	flights map[string]*flight // by key part
}

// localCache is a source's part of the cache inside the process.
type localCache struct {
	*local.Cache
	policy
	space     *local.Space
	staleName string // the tier's name in an explanation, when it serves a stale value
	counters
}

// sharedCache is a cache of one source in a store on the network.
type sharedCache struct {
	*backend
	policy
	counters
	fills *prometheus.CounterVec // by result
	// trustedFrom is a time in Unix milliseconds. An entry that was read from storage before then is not served.
	trustedFrom int64
}

// storage is one storage tier of a source.
type storage struct {
	*backend
	*plan.Tier
	counters
}

// filter is the node's copy of a source's Bloom filter.
type filter struct {
	*bloom.Copy
	name      string
	addresses []string // of the source's storage, which the filter must cover
	answers   [bloom.No + 1]prometheus.Counter
}

// counters count the results of one tier of one source.
type counters struct{ hits, stale, misses, failures, oversized prometheus.Counter }

// connector builds a Reader.
type connector struct {
	*Lease
	backends map[*store.Declaration]*backend
	work     *sync.WaitGroup

	// cacheUses is filled for the new Reader. earlierCacheUses is that of the rules before it, or nil.
	cacheUses, earlierCacheUses map[string]cacheUse
}

// NewReader connects a plan's sources to their stores. Call Lease.Warm next.
func NewReader(p *plan.Plan, lease *Lease) (*Reader, error) {
	p = lease.planWithServed(p)
	r := &Reader{
		plan: p, sources: make([]*source, len(p.Sources)), backends: map[*store.Declaration]*backend{}, pool: lease.pool, lease: lease,
		cacheUses: map[string]cacheUse{}, sizes: map[uint64]*valueSizes{}, indexes: map[string]*nearest.Copy{},
	}
	for _, scene := range p.Scenes {
		r.longestWait = max(r.longestWait, scene.Timeout)
	}
	r.workers = workers{&r.work, make(chan func())}
	c := connector{lease, r.backends, &r.work, r.cacheUses, lease.pool.lastCacheUses()}
	for i, planned := range p.Sources {
		if !planned.Stored() {
			continue
		}
		s := &source{Source: planned, fingerprint: fingerprint(planned), linger: time.Second, writeTracker: &lease.pool.writeTracker, flights: map[string]*flight{}}
		s.sizes = r.pool.sizesOf(s)
		r.sizes[s.fingerprint] = s.sizes
		for _, connect := range []func(*source) error{c.storage, c.caches, c.filter, c.pending} {
			if err := connect(s); err != nil {
				return nil, err
			}
		}
		r.sources[i] = s
	}
	for _, x := range p.Indexes {
		var err error
		r.indexes[x.Name], err = lease.indexCopy(p, x)
		if err != nil {
			return nil, err
		}
	}
	r.pool.readers.add(r)
	return r, nil
}

func (c connector) backend(s *store.Declaration) (*backend, error) {
	if c.backends[s] == nil {
		opened, err := c.tracedStore(s)
		if err != nil {
			return nil, err
		}
		if c.Memo != nil {
			opened = memoStore{opened, s.Name, c.Lease}
		}
		c.backends[s] = newBackend(opened, c.work, c.pool.Memory.Share())
		c.backends[s].declared = s
	}
	return c.backends[s], nil
}

func (c connector) storage(s *source) error {
	for _, tier := range s.Storage {
		backend, err := c.backend(tier.Store)
		if err != nil {
			return err
		}
		count := c.counter(s, tier.Store)
		s.storage = append(s.storage, &storage{backend, tier, counters{hits: count("hit"), misses: count("miss"), failures: count("failure")}})
	}
	return nil
}

func (c connector) caches(s *source) error {
	for _, p := range policies(s.Source) {
		count := c.counter(s, p.Store)
		name := p.Store.Name
		counters := counters{hits: count("hit"), stale: count("stale"), misses: count("miss"), oversized: c.Metrics.TooLarge.WithLabelValues(s.Name, name)}
		if p.Cache == s.LocalCache {
			cache, space, err := c.localSpace(p.Store, s.layout(), p)
			if err != nil {
				return err
			}
			s.cache = &localCache{cache, p, space, name + " (stale)", counters}
			continue
		}
		backend, err := c.backend(p.Store)
		if err != nil {
			return err
		}
		counters.failures = count("failure")
		fills := c.Metrics.Fills.MustCurryWith(prometheus.Labels{"source": s.Name, "tier": name})
		cache := p.Store.Origin()
		trustedFrom := c.trustedFrom(fmt.Sprint(s.fingerprint, " in ", cache.OwnKey(cache.Name, "")), cache.Location())
		s.shared = append(s.shared, &sharedCache{backend, p, counters, fills, trustedFrom})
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

// fingerprint computes source.fingerprint. Shared caches store the result, so the hashed text must never change.
func fingerprint(s *plan.Source) uint64 {
	digest := xxhash.New()
	_, _ = fmt.Fprintf(digest, "%+q %+q %v", s.Name, s.Key.Literals, s.Schema.Type)
	for _, field := range s.Schema.Fields {
		_, _ = fmt.Fprintf(digest, " %+q %v", field.Name, field.Type)
	}
	if s.Schema.Type == value.RecordType { // a cached record has its defaults filled in
		_, _ = digest.Write(native.Append(nil, s.Schema, s.Schema.Absent))
	}
	if s.Schema.HasCounters() { // a cached list is cut, and a cached record's counts are faded to one time
		_, _ = fmt.Fprintf(digest, " counts %d %d", s.Schema.HalfLife, s.Schema.Keep)
		for _, field := range s.Schema.Fields {
			_, _ = fmt.Fprintf(digest, " %d", field.HalfLife)
		}
	}
	for _, tier := range s.Storage {
		_, _ = fmt.Fprintf(digest, " %s %+q", tier.Location(), tier.Format)
	}
	return digest.Sum64()
}

// layout describes the source's space in the local cache. Its ID also changes when a reload points the storage at other
// servers, so that the space starts empty.
func (s *source) layout() local.Layout {
	decoded := s.PerItem || s.Schema.Type == value.RecordType || len(s.Key.Placeholders) == 0
	decoded = decoded || s.Schema.HasCounters() // Decoding a long list would cost a filter more than all its other work.
	id := fmt.Sprint(s.fingerprint, decoded)
	for _, tier := range s.Storage {
		id += " " + tier.Store.Location()
	}
	return local.Layout{ID: xxhash.Sum64String(id), Source: s.Name, Schema: s.Schema, Decoded: decoded}
}

// Install makes r the pool's active Reader. The local caches, which earlier rules may share, follow r's TTLs from now
// on. Only a process's first Reader loads the caches that are saved on disk, because later on events may have outdated
// the files.
func (r *Reader) Install() {
	previous := r.pool.active.Swap(r)
	if previous != nil {
		previous.retireSpaces(r)
	}
	if err := r.saveCacheUses(); err != nil {
		r.pool.Logger.Warn("the list of caches in use cannot be saved, so reverting a rule change after a restart could serve stale cache entries", "error", err)
	}
	for _, x := range r.plan.Indexes {
		r.Index(x).Schedule(x)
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

// Probe reads an absent key from every server of every store that the rules declare and use. The reads show in the
// metrics, so alarms notice a server that is down even if no request needs it.
func (r *Reader) Probe(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, warmFor)
	defer cancel()
	var all sync.WaitGroup
	for s, backend := range r.backends {
		if s.Config != nil {
			all.Go(func() {
				store.ReadAll(ctx, backend.store, backend.store.OnEachServer(ctx, s.OwnKey("alarm.probe", ""))...)
			})
		}
	}
	all.Wait()
}

// Wait returns once every read and fill has completed or been given up. No request may be running.
func (r *Reader) Wait() {
	r.work.Wait()
	r.workers.stopIdle()
}
