package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
)

// Store is a declared store.
type Store struct {
	Name, Kind string
	Config     StoreConfig // nil for one that an embedding program supplies
	Prefix     string      // of the keys that recod keeps there for itself
	// Forgets marks a store that drops keys of its own accord.
	Forgets bool
	// Parts are the stores that it is made of, if any. It stands for the first, whose data it has.
	Parts []*Store
}

// Origin returns the store by which its data is known, so that caches and filters stay good when a
// migration takes that one's place.
func (s *Store) Origin() *Store {
	if s.Parts != nil {
		return s.Parts[0]
	}
	return s
}

// Dataset returns what its config says as a Dataset, if anything.
func (s *Store) Dataset() (name string, addresses []string) {
	if d, ok := s.Config.(Dataset); ok {
		return d.Dataset()
	}
	return "", nil
}

// Private reports whether it, or a part of it, keeps its values in a way that other programs do not.
func (s *Store) Private() bool {
	p, ok := s.Config.(Private)
	return ok && p.Private() || slices.ContainsFunc(s.Parts, (*Store).Private)
}

// Identity is the same for two stores, of any plans, that can be used for each other.
func (s *Store) Identity() string {
	if s.Config == nil {
		return s.Name
	}
	return s.Name + " " + s.Kind + " " + s.Config.Identity()
}

// Whereabouts is the same for two stores, of any plans, that find the same value under each key.
func (s *Store) Whereabouts() string {
	origin := s.Origin()
	if located, ok := origin.Config.(Located); ok {
		return origin.Name + " " + origin.Kind + " " + located.Whereabouts()
	}
	return origin.Identity()
}

// OwnKey returns a key that recod keeps for itself. The 1 is the version of these keys' layout.
func (s *Store) OwnKey(owner, name string) string {
	return cmp.Or(s.Prefix, "recod") + ":1:" + owner + ":" + name
}

// BuildRecords returns what the keys of builds' records start with. A source's name cannot contain a dot,
// so these cannot collide with a cache's keys.
func (s *Store) BuildRecords() string { return s.OwnKey("build.record", "") }

// Owns reports whether a key is one that recod keeps for itself.
func (s *Store) Owns(key string) bool {
	return strings.HasPrefix(key, strings.TrimSuffix(s.OwnKey("", ""), ":"))
}

// Forever is the AbsentTTL of an absence that only a load ends.
const Forever = 100 * 365 * 24 * time.Hour

// Cache is a tier that recod fills.
type Cache struct {
	Store          *Store
	TTL, AbsentTTL time.Duration
	// Timeout is how long a shared cache has before it is passed by; 0 for a part of the request's.
	Timeout time.Duration
}

// Tier is a tier that serving never fills: storage.
type Tier struct {
	Store  *Store
	Key    *expression.Template // which takes the same fillings as its source's
	Column string
	Format format.Format
}

// KeyOf returns where the tier keeps the value for a filling.
func (t *Tier) KeyOf(filling string) store.Key {
	return store.Key{Name: t.Key.Key(filling), Place: store.Place{Column: t.Column, Shape: t.Format.Kind.Shape()}}
}

// Prefix returns what all the tier's keys start with, for a scan.
func (t *Tier) Prefix() store.Key {
	prefix := t.KeyOf("")
	prefix.Name = t.Key.Literals[0]
	return prefix
}

// Overlaps reports whether two tiers might have a key in common.
func (t *Tier) Overlaps(other *Tier) bool {
	return t.Store.Origin() == other.Store.Origin() && t.Column == other.Column && t.Key.Overlaps(other.Key)
}

// Location spells where the tier's values are, whichever servers have them. Bloom filters store it
// and Address, so the words never change.
func (t *Tier) Location() string {
	s := t.Store.Origin()
	name, _ := s.Dataset()
	return fmt.Sprintf("%s %s %+q %+q %+q", s.Name, s.Kind, name, t.Column, t.Key.Literals)
}

// Address is Location with the servers, which may or may not have the same data when they change.
func (t *Tier) Address() string {
	_, addresses := t.Store.Origin().Dataset()
	return fmt.Sprintf("%s %+q", t.Location(), slices.Sorted(slices.Values(addresses)))
}

// Bloom is a declared Bloom filter. Its members are the fillings of its sources' keys.
type Bloom struct {
	Name      string
	Store     *Store
	Capacity  int
	ErrorRate float64
	Refresh   time.Duration
	MaxAge    time.Duration // 0 for none
	Sources   []*Source
}

// Tiers returns the storage that the filter stands before, with each location once.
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
	if s.Cache == nil {
		return s.Shared
	}
	return append([]*Cache{s.Cache}, s.Shared...)
}

// WorstAge returns how long after a change in storage a request can still see the value, or the
// absence, from before it. For a computed source that is the worst of what it is computed from.
func (s *Source) WorstAge() (found, absent time.Duration) {
	if s.Value == nil {
		found, absent = s.ages(s.Caches())
		if s.Bloom != nil && s.Bloom.MaxAge > 0 { // which says that other programs write the keys
			absent = max(absent, s.Bloom.MaxAge)
		}
		return found, absent
	}
	for _, input := range s.Needs {
		inputFound, inputAbsent := input.WorstAge()
		found = max(found, inputFound, inputAbsent)
	}
	return found, found
}

// Lag returns how long a node can take to see a change that recod makes, which clears shared caches.
func (s *Source) Lag() time.Duration {
	caches := s.Caches()
	found, absent := s.ages(caches[:len(caches)-len(s.Shared)])
	return max(found, absent)
}

func (s *Source) ages(caches []*Cache) (found, absent time.Duration) {
	for _, c := range caches {
		if found = max(found, c.TTL+s.Stale); c.AbsentTTL > 0 {
			absent = max(absent, c.AbsentTTL+s.Stale)
		}
	}
	if s.Bloom != nil {
		absent = max(absent, s.Bloom.Refresh)
	}
	return found, absent
}
