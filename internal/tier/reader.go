// Package tier reads sources through their tiers.
//
// A request looks in the local cache itself, on its own goroutine. What it misses becomes flights:
// one per key, shared by every request that wants it and tied to none, so that a read which a
// request gave up on still warms the cache. Flights bound for the same store travel as one batch.
package tier

import (
	"fmt"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/local"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/native"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/value"
	"github.com/recod/recod/sources"
)

// Reader reads the sources of one plan.
type Reader struct {
	sources []*source // by index; nil for one that has no key
	batches sync.WaitGroup
	// longestWait is the longest timeout of any scene, whose request may join any flight.
	longestWait time.Duration
}

type source struct {
	*plan.Source
	cache   *cache // nil if there is none
	storage []storage

	mu      sync.Mutex
	flights map[string]*flight
}

type cache struct {
	*local.Cache
	space                          local.Space
	hits, stale, misses, oversized prometheus.Counter
}

type storage struct {
	*plan.Store
	store                  sources.Store
	hits, misses, failures prometheus.Counter
}

// Opener opens a store, as a Lease does.
type Opener func(*plan.Store) (plan.OpenStore, error)

// NewReader connects a plan's sources to their stores.
func NewReader(p *plan.Plan, open Opener, m *metrics.Set) (*Reader, error) {
	r := &Reader{sources: make([]*source, len(p.Sources))}
	for _, scene := range p.Scenes {
		r.longestWait = max(r.longestWait, scene.Timeout)
	}
	for i, planned := range p.Sources {
		if planned.Key == nil {
			continue
		}
		s := &source{Source: planned, flights: map[string]*flight{}}
		for _, tier := range s.Storage {
			opened, err := open(tier)
			if err != nil {
				return nil, err
			}
			count := counters(m, s, tier)
			s.storage = append(s.storage, storage{tier, opened.(sources.Store), count("hit"), count("miss"), count("failure")})
		}
		if err := s.openCache(open, m); err != nil {
			return nil, err
		}
		r.sources[i] = s
	}
	return r, nil
}

func (s *source) openCache(open Opener, m *metrics.Set) error {
	if s.Cache == nil {
		return nil
	}
	opened, err := open(s.Cache.Store)
	if err != nil {
		return err
	}
	count := counters(m, s, s.Cache.Store)
	s.cache = &cache{
		Cache: opened.(*local.Cache),
		space: local.Space{
			ID: s.fingerprint(), Schema: s.Schema,
			Decoded: s.PerItem || s.Schema.Type == value.RecordType || len(s.Key.Placeholders) == 0,
		},
		hits: count("hit"), stale: count("stale"), misses: count("miss"),
		oversized: m.TooLarge.WithLabelValues(s.Name, s.Cache.Store.Name),
	}
	return nil
}

func counters(m *metrics.Set, s *source, tier *plan.Store) func(result string) prometheus.Counter {
	return func(result string) prometheus.Counter { return m.Reads.WithLabelValues(s.Name, tier.Name, result) }
}

// fingerprint covers all that decides what a key's cell is, so a reload that changes any of it
// starts afresh, and one that does not keeps the cache.
func (s *source) fingerprint() uint64 {
	digest := xxhash.New()
	_, _ = fmt.Fprintf(digest, "%q %q %v", s.Name, s.Key.Literals, s.Schema.Type)
	if s.Schema.Type == value.RecordType { // the defaults, as a record, name the fields and their types
		_, _ = digest.Write(native.Append(nil, s.Schema, s.Schema.Absent))
	}
	for _, tier := range s.Storage {
		_, _ = fmt.Fprintf(digest, " %q", tier.Identity())
	}
	return digest.Sum64()
}

// Wait returns once every read has landed or been given up. No request may be running.
func (r *Reader) Wait() { r.batches.Wait() }
