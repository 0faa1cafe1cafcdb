package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
)

// Forever is the AbsentTTL of an absence that stays cached until recod writes the key.
const Forever = 100 * 365 * 24 * time.Hour

// Cache is a tier that recod fills with what it reads from the tiers below.
type Cache struct {
	Store *store.Declaration
	// TTL is how long a value is fresh, and AbsentTTL is how long the absence of a key is.
	TTL, AbsentTTL time.Duration
	// Timeout is how long a read waits for a shared cache before it goes on to the next tier. 0 means a fraction of the
	// request's timeout.
	Timeout time.Duration
}

// Tier is a storage tier: one that holds the data itself, and that reads never fill.
type Tier struct {
	Store  *store.Declaration
	Key    *expression.Template // takes the same key parts as the source's key
	Column string               // empty if the store has no columns
	Format format.Format
	// Query, if it is set, reads the site's own tables. The tier's keys are then bare key parts, and Column is a hash of the query.
	Query store.QueryRef

	// BuildOutput is set if builds make the tier's values.
	BuildOutput *BuildOutput
	// Build is the number of the build whose output the tier holds, or 0 for a tier that the rules declare.
	Build int
}

// QueryTier returns the first of the source's tiers that has a query, or nil. recod never writes a source that has one.
func (s *Source) QueryTier() *Tier {
	for _, t := range s.Storage {
		if t.Query.IsSet() {
			return t
		}
	}
	return nil
}

// KeyOf returns where the tier keeps the value for a key part.
func (t *Tier) KeyOf(keyPart string) store.Key {
	return store.Key{Name: t.Key.Key(keyPart), Place: store.Place{Column: t.Column, Query: t.Query, Shape: t.Format.Kind.Shape()}}
}

// Prefix returns what all the tier's keys start with, for a scan.
func (t *Tier) Prefix() store.Key {
	prefix := t.KeyOf("")
	prefix.Name = t.Key.Literals[0]
	return prefix
}

// KeyPartOf returns the key part of a stored key. ok is false if the key is not one of the tier's.
func (t *Tier) KeyPartOf(key string) (keyPart string, ok bool) {
	keyPart, ok = t.Key.KeyPartOf(key)
	return keyPart, ok && (t.Build != 0 || !t.Store.Owns(key))
}

// Hash identifies the tier's keys within its store, whatever the source is called. recod's own keys have it, so it must never change.
func (t *Tier) Hash() uint64 {
	hash := xxhash.Sum64String(fmt.Sprintf("%+q", t.Key.Literals))
	if t.Column != t.Store.DefaultColumn() {
		hash ^= xxhash.Sum64String(t.Column)
	}
	return hash
}

// Overlaps reports whether two tiers might have a key in common.
func (t *Tier) Overlaps(other *Tier) bool {
	return t.Store.Origin() == other.Store.Origin() && t.Column == other.Column && t.Build == other.Build && t.Key.Overlaps(other.Key)
}

// Location returns text that identifies the tier's values, whichever servers have them. Bloom filters and cache
// fingerprints are made from it, so its format must never change.
func (t *Tier) Location() string {
	s := t.Store.Origin()
	name, _ := s.Dataset()
	return fmt.Sprintf("%s %s %+q %+q %+q", s.Name, s.Kind, name, t.Column, t.Key.Literals)
}

// Address returns Location followed by the addresses of the servers. If the addresses change, the data may or may not
// be the same. Bloom filters store the result, so its format must never change.
func (t *Tier) Address() string {
	_, addresses := t.Store.Origin().Dataset()
	return fmt.Sprintf("%s %+q", t.Location(), slices.Sorted(slices.Values(addresses)))
}

// Bloom is a declared Bloom filter. Its members are the key parts of its sources' keys.
type Bloom struct {
	Name      string
	Store     *store.Declaration
	Capacity  int
	ErrorRate float64
	Refresh   time.Duration
	MaxAge    time.Duration // 0 for none
	Sources   []*Source
}

// Tiers returns the storage tiers of the filter's sources, with each Location once.
func (b *Bloom) Tiers() (tiers []*Tier) {
	for _, s := range b.Sources {
		for _, t := range s.Storage {
			if !slices.ContainsFunc(tiers, func(known *Tier) bool { return known.Location() == t.Location() }) {
				tiers = append(tiers, t)
			}
		}
	}
	return tiers
}

// SharesKeysWith reports whether two sources have the same keys in some storage.
func (s *Source) SharesKeysWith(other *Source) bool {
	return s.anyTiers(other, func(a, b *Tier) bool { return a.Location() == b.Location() })
}

// MayShareKeysWith reports whether two sources might have a key in common.
func (s *Source) MayShareKeysWith(other *Source) bool { return s.anyTiers(other, (*Tier).Overlaps) }

func (s *Source) anyTiers(other *Source, are func(a, b *Tier) bool) bool {
	return slices.ContainsFunc(s.Storage, func(a *Tier) bool {
		return slices.ContainsFunc(other.Storage, func(b *Tier) bool { return are(a, b) })
	})
}

// Caches returns the source's local and shared caches, nearest first.
func (s *Source) Caches() []*Cache {
	if s.LocalCache == nil {
		return s.SharedCaches
	}
	return append([]*Cache{s.LocalCache}, s.SharedCaches...)
}

// WorstAge returns how long after a change in storage a request can still see the old value (found) or the old absence
// (absent). For a computed source, both are the worst age of its inputs.
func (s *Source) WorstAge() (found, absent time.Duration) {
	if s.Stored() {
		found, absent = s.ages(s.Caches())
		if s.Bloom != nil && s.Bloom.MaxAge > 0 { // A max_age means that other programs write the keys.
			absent = max(absent, s.Bloom.MaxAge)
		}
		return found, absent
	}
	if search := s.Search(); search != nil {
		found = search.Index.Refresh
		if search.Index.ReadsQuery() {
			found = max(found, search.Index.MaxAge)
		}
	}
	for _, input := range s.Needs {
		inputFound, inputAbsent := input.WorstAge()
		found = max(found, inputFound, inputAbsent)
	}
	return found, found
}

// Lag returns how long a node can take to see a change that recod makes to a source. Shared caches do not count, because recod
// clears them.
func (p *Plan) Lag(s *Source) time.Duration {
	caches := s.Caches()
	found, absent := s.ages(caches[:len(caches)-len(s.SharedCaches)])
	lag := max(found, absent)
	for _, x := range p.Indexes {
		if slices.ContainsFunc(x.Sources(), s.SharesKeysWith) {
			lag = max(lag, x.Refresh)
		}
	}
	return lag
}

func (s *Source) ages(caches []*Cache) (found, absent time.Duration) {
	for _, c := range caches {
		found = max(found, c.TTL+s.Stale)
		if c.AbsentTTL > 0 {
			absent = max(absent, c.AbsentTTL+s.Stale)
		}
	}
	if s.Bloom != nil {
		absent = max(absent, s.Bloom.Refresh)
	}
	return found, absent
}
