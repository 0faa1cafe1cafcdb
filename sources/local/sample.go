package local

import (
	"maps"
	"sync"

	"github.com/coocood/freecache"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/value"
)

const maxSampled = 4096

// sample tracks some of a space's keys in freecache, to estimate the space's size and evictions. freecache itself
// knows nothing of spaces and reports no single eviction. The sample has every key until there are too many, and then
// one key in two, in four and so on, chosen by hash.
type sample struct {
	cache     *freecache.Cache
	evictions prometheus.Counter

	mu   sync.Mutex
	keys map[string]sampled
	// stride is how many keys each sampled key stands for.
	stride uint64
}

type sampled struct {
	bytes   int
	expires int64 // by package clock
}

func (s *sample) includes(key string) bool { return value.Hash(key)>>32%s.stride == 0 }

// add records a key that was just set in freecache, if the key is among those sampled.
func (s *sample) add(key []byte, valueBytes int, expires int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.includes(string(key)) {
		return
	}
	s.keys[string(key)] = sampled{freecache.ENTRY_HDR_SIZE + len(key) + valueBytes, expires}
	if len(s.keys) < maxSampled {
		return
	}
	s.sweep()
	if len(s.keys) > maxSampled*3/4 {
		s.stride *= 2
		maps.DeleteFunc(s.keys, func(key string, _ sampled) bool { return !s.includes(key) })
	}
}

// countIfEvicted counts a sampled key's eviction. Call it before a Set, which would hide the eviction.
func (s *sample) countIfEvicted(key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if k, ok := s.keys[string(key)]; ok && s.isGone(string(key), k, clock.Now()) {
		delete(s.keys, string(key))
	}
}

func (s *sample) remove(key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.keys, string(key))
}

// sweep drops the keys that have expired or been evicted. The caller must hold s.mu.
func (s *sample) sweep() {
	now := clock.Now()
	maps.DeleteFunc(s.keys, func(key string, k sampled) bool { return s.isGone(key, k, now) })
}

// isGone reports whether a key has expired or been evicted. It adds an eviction to the metric.
func (s *sample) isGone(key string, k sampled, now int64) bool {
	if now >= k.expires {
		return true
	}
	evicted := s.cache.PeekFn([]byte(key), func([]byte) error { return nil }) != nil
	if evicted {
		s.evictions.Add(float64(s.stride))
	}
	return evicted
}

// estimate returns roughly how many entries and bytes the space has in freecache.
func (s *sample) estimate() (entries, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweep()
	for _, k := range s.keys {
		bytes += int64(k.bytes)
	}
	return int64(len(s.keys)) * int64(s.stride), bytes * int64(s.stride)
}
