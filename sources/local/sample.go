package local

import (
	"maps"
	"sync"

	"github.com/coocood/freecache"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/value"
)

const mostSampled = 4096

// sample follows some of a space's keys in freecache, which tells of no eviction and knows no spaces.
// It has every key until there are too many, and then one in two, four and so on, chosen by their hash.
type sample struct {
	of        *freecache.Cache
	evictions prometheus.Counter

	mu     sync.Mutex
	keys   map[string]sampled
	stride uint64 // how many keys each stands for
}

type sampled struct {
	bytes   int
	expires int64 // by package clock
}

func (s *sample) follows(key string) bool { return value.Hash(key)>>32%s.stride == 0 }

// add follows a Set.
func (s *sample) add(key []byte, valueBytes int, expires int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.follows(string(key)) {
		return
	}
	s.keys[string(key)] = sampled{freecache.ENTRY_HDR_SIZE + len(key) + valueBytes, expires}
	if len(s.keys) < mostSampled {
		return
	}
	s.sweep()
	if len(s.keys) > mostSampled*3/4 {
		s.stride *= 2
		maps.DeleteFunc(s.keys, func(key string, _ sampled) bool { return !s.follows(key) })
	}
}

// check comes before a Set, which would hide that the key had been evicted.
func (s *sample) check(key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if k, ok := s.keys[string(key)]; ok && s.gone(string(key), k, clock.Now()) {
		delete(s.keys, string(key))
	}
}

func (s *sample) remove(key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.keys, string(key))
}

func (s *sample) sweep() {
	now := clock.Now()
	maps.DeleteFunc(s.keys, func(key string, k sampled) bool { return s.gone(key, k, now) })
}

// gone reports whether a key has expired or been evicted, and counts the latter.
func (s *sample) gone(key string, k sampled, now int64) bool {
	if now >= k.expires {
		return true
	}
	evicted := s.of.PeekFn([]byte(key), func([]byte) error { return nil }) != nil
	if evicted {
		s.evictions.Add(float64(s.stride))
	}
	return evicted
}

func (s *sample) estimate() (entries, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweep()
	for _, k := range s.keys {
		bytes += int64(k.bytes)
	}
	return int64(len(s.keys)) * int64(s.stride), bytes * int64(s.stride)
}
