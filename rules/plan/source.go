package plan

import (
	"time"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/value"
)

// Source is a named piece of data that expressions can use. A stored source has a Key, and is read through its tiers.
// A computed source has a Computation instead.
type Source struct {
	Name string
	// Index is the source's position in Plan.Sources.
	Index int
	// Schema is the type of the source's value, with the fields if the value is a record.
	Schema *value.Schema
	// Whole marks a computed source whose value is always an integer.
	Whole bool
	// PerItem marks a source that has a value for each candidate item, because its expressions name `item` or another
	// per-item source. Any other source has one value for the whole request.
	PerItem bool
	// Enumerated marks a source whose value some expression reads otherwise than by score(SOURCE, ID).
	Enumerated bool

	// When is a condition. Where it is false, the source is absent. When is nil if the source has no condition.
	When *Expr
	// Computation is nil for a stored source.
	Computation *Computation
	// Key is the template of the key to read. It is nil for a computed source.
	Key *expression.Template
	// Each, if it is not nil, gives a list. The source reads one key for each element, and merges the lists that it finds.
	Each *Expr
	// Weight multiplies the scores in the list of each element of Each. A nil Weight means 1.
	Weight *Expr
	// Needs are the sources that must settle before this source is read or computed. The sources of the condition that
	// [Source.RequestWhen] returns do not count. They settle first, so that a false condition saves the reads of Needs.
	Needs []*Source

	// LocalCache is the local cache, in this process. It is the first tier, and is nil if the source has no local cache.
	LocalCache *Cache
	// SharedCaches are the caches in network stores, which are read after LocalCache, in order.
	SharedCaches []*Cache
	// Storage are the tiers that hold the data itself, which are read after the caches, in order.
	Storage []*Tier
	// Stale is how long past its TTL a cached value may still be served.
	Stale time.Duration
	// Bloom is the filter to ask before reading Storage, or nil.
	Bloom *Bloom

	// Expires is how long after its last write a key is removed from storage, or 0 for never.
	Expires time.Duration
	// CountsOnlyIfFound marks counter fields in records that also have plain fields. An addition must not create such a record,
	// or a deleted item would come back with nothing but its counts.
	CountsOnlyIfFound bool

	// Timeout is how long a request waits for the source. If it is 0, only the scene's timeout applies.
	Timeout time.Duration
	OnError OnError
	// Optional lets a block list be absent. It exempts the source from [SourceUse.MustExist].
	Optional bool
	// Personal marks a source whose every value identifies one user, such as an account's id that is looked up from a login.
	Personal bool
	// Recipe says how `recod build` makes the source's values. It is nil for a source that is not built.
	Recipe *Recipe
	// Experiment is set on a computed source whose value is the arm of an experiment that the request is in.
	Experiment *Experiment
}

// Stored reports whether the source is read from stores, and not computed.
func (s *Source) Stored() bool { return s.Key != nil }

// Derived reports whether each write of the source's catalogue makes the source's value again, as for content vectors.
func (s *Source) Derived() bool { return s.Recipe != nil && s.Recipe.Derive != nil }

// Input returns the expression that a computed source is made from, or nil for a stored source.
func (s *Source) Input() *Expr {
	if s.Computation == nil {
		return nil
	}
	return s.Computation.Input
}

// Search returns the search that gives the source's value, or nil.
func (s *Source) Search() *Search {
	if s.Computation == nil {
		return nil
	}
	return s.Computation.Search
}

// Where returns the condition of the source's search, or nil.
func (s *Source) Where() *Expr {
	if search := s.Search(); search != nil {
		return search.Where
	}
	return nil
}

// Programs returns every expression of the source.
func (s *Source) Programs() (all []*expression.Program) {
	for _, e := range []*Expr{s.When, s.Input(), s.Each, s.Weight, s.Where()} {
		if e != nil {
			all = append(all, e.Program)
		}
	}
	if s.Stored() {
		all = append(all, s.Key.Placeholders...)
	}
	return all
}

// RequestWhen returns the source's When if that condition is evaluated once for the whole request. It returns nil if the source
// has no When, or if When is evaluated for each item or for each element of Each.
func (s *Source) RequestWhen() *Expr {
	if s.When != nil && !s.When.PerRow {
		return s.When
	}
	return nil
}

// Computation says how a source gets its value without reading a store.
type Computation struct {
	// Kind is what explanations call this kind of source, such as "computed" or "experiment".
	Kind string
	// Input is the expression whose value is passed to Compute.
	Input *Expr
	// Compute returns the source's value for one value of Input, which has the type t. A result that has Nil set makes
	// the source absent. Compute is nil for an experiment.
	Compute func(a *value.Arena, input value.Value, t value.Type) value.Value
	// Search, unless it is nil, takes the place of Compute.
	Search *Search
}

// OnError says what a request does when a source fails.
type OnError uint8

const (
	// DefaultOnError is the default. It means Fail in a scene whose `never` or essential step reads the source, and
	// Degrade in any other scene.
	DefaultOnError OnError = iota
	// Degrade makes the page without the source, and lists the source in the response's `degraded`.
	Degrade
	// Fail refuses the request.
	Fail
)
