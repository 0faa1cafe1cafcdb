// Package plan defines checked rules, in the form that the engine runs. A plan never changes.
package plan

import (
	"slices"
	"time"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Plan is a whole rule set.
type Plan struct {
	Digest  string
	Params  []*Param
	Stores  []*store.Declaration
	Plugins map[string]*host.Plugin
	Files   map[FileKey]resource.File // that the options of kinds name
	Sources []*Source                 // each after those it depends on
	// Experiments are those of the sources that are one.
	Experiments []*Source
	Blooms      []*Bloom
	Scenes      []*Scene
	Events      []*Event
	Tests       []*Test
	Monitors    []*Monitor
	Alarms      Alarms
}

// FileKey identifies a file that was loaded in one format.
type FileKey struct{ Format, Path string }

// Source returns the named source, or an error that suggests one.
func (p *Plan) Source(name string) (*Source, error) {
	return find("source", name, p.Sources, func(s *Source) string { return s.Name })
}

// Scene returns the named scene, or an error that suggests one.
func (p *Plan) Scene(name string) (*Scene, error) {
	return find("scene", name, p.Scenes, func(s *Scene) string { return s.Name })
}

// Param returns the named param, or an error that suggests one.
func (p *Plan) Param(name string) (*Param, error) {
	return find("param", name, p.Params, func(p *Param) string { return p.Name })
}

// Bloom returns the named Bloom filter, or an error that suggests one.
func (p *Plan) Bloom(name string) (*Bloom, error) {
	return find("Bloom filter", name, p.Blooms, func(b *Bloom) string { return b.Name })
}

func find[T any](thing, name string, all []*T, nameOf func(*T) string) (*T, error) {
	if i := slices.IndexFunc(all, func(t *T) bool { return nameOf(t) == name }); i >= 0 {
		return all[i], nil
	}
	names := make([]string, len(all))
	for i, t := range all {
		names[i] = nameOf(t)
	}
	return nil, suggest.Errorf(suggest.Hint(name, names), "unknown %s %.100q", thing, name)
}

// The spaces that the variables of expressions are in. An Address's Index is noted where it has one.
const (
	ParamSpace  uint8 = iota // the param
	SourceSpace              // the source
	FieldSpace               // the source; Field is the field
	FoundSpace               // the source
	FailedSpace              // the source
	EachID
	EachScore
	EachRank
	ItemID
	ItemScore
	ItemRank
	ItemSource
	ItemSources
	ItemBecause
	ItemScores // the name, in Scene.EntryNames
	ItemNamed  // the slot
)

// Expr is an expression, with the sources that it names.
type Expr struct {
	*expression.Program
	Place   string // its file, line and column
	Sources []*Source
}

// OnError says what a request does when a source fails.
type OnError uint8

// The choices. ByUse is Fail in a scene whose `never` names the source, and else Degrade.
const (
	ByUse OnError = iota
	Degrade
	Fail
)

// Computation says how a source gets its value without reading a store.
type Computation struct {
	// Kind names the kind of source, for explanations.
	Kind  string
	Input *Expr
	// Compute returns the source's value for one value of Input, which has the type t. A nil result makes the source absent.
	Compute func(a *value.Arena, input value.Value, t value.Type) value.Value
}

// Source is data that rules can name. A stored source has a Key, and any other has a Computation.
type Source struct {
	Name    string
	Index   int // in Plan.Sources
	Schema  *value.Schema
	Whole   bool // a Value that is an integer
	PerItem bool

	When *Expr
	// Computation is nil for a stored source.
	Computation *Computation
	Key         *expression.Template
	Each        *Expr
	Weight      *Expr
	// Needs are the sources that must settle before this one is read. They leave out those of a
	// When that is about the request, which settle first, and may make these needless.
	Needs []*Source

	// The tiers, nearest first.
	Cache   *Cache // in this process; nil if there is none
	Shared  []*Cache
	Storage []*Tier
	Stale   time.Duration
	Bloom   *Bloom // nil if there is none

	Timeout time.Duration
	OnError OnError
	// Optional lets the source be absent in a scene where it would otherwise have to exist.
	Optional bool
	Recipe   *Recipe // nil for a source that is not built
	// Experiment is set where the source is the arm that its Value falls in.
	Experiment *Experiment
}

// Stored reports whether the source is read from stores, and not computed.
func (s *Source) Stored() bool { return s.Key != nil }

// Input returns the expression that a computed source is made from, or nil for a stored source.
func (s *Source) Input() *Expr {
	if s.Computation == nil {
		return nil
	}
	return s.Computation.Input
}

// Gate returns the source's When if it is about the request, and not about an item or element.
func (s *Source) Gate() *Expr {
	if s.When != nil && !s.When.PerRow {
		return s.When
	}
	return nil
}

// Test is one of the tests in the rule files.
type Test struct {
	Name, Place    string
	Scene          *Scene
	Params         map[string]any
	Arms           map[string]string // by experiment
	Limit          int
	Seed           uint64
	Now            time.Time
	Data           map[string][]byte // what storage holds, by key
	Failing        []*Source
	FailingPlugins []string
	Expect         Expectation
}

// Expectation is what a test expects. A nil list is not checked.
type Expectation struct {
	IDs, Contains, Excludes, Degraded []string
	Fields                            []ExpectedField
	Rows                              []string // each as "title: id id"
	Unavailable                       bool
}

// ExpectedField is what a field of one item holds, as it is written: one value, several, or none for nil.
type ExpectedField struct {
	ID, Name string
	Values   []string
}
