package tier

import (
	"context"
	"fmt"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/store"
)

// A Lease sees one build for as long as it lives. It puts that build's outputs in front of the storage of each built source, so nothing
// that uses one lease can mix two builds.

// Homes opens the stores that hold the manifest of builds.
func (l *Lease) Homes(declared []*store.Declaration) (homes builds.Homes, _ error) {
	for _, d := range declared {
		opened, err := l.Store(d)
		if err != nil {
			return nil, err
		}
		homes = append(homes, builds.Home{Declared: d, Store: opened})
	}
	return homes, nil
}

// ReadBuilds reads the manifest of builds. If that fails, it connects to the stores and reads again, since a first connection
// may take longer than a read is allowed.
func (l *Lease) ReadBuilds(declared []*store.Declaration) builds.Reading {
	homes, err := l.Homes(declared)
	if err != nil {
		return builds.Reading{Err: err}
	}
	ctx, cancel := context.WithTimeout(context.Background(), warmFor)
	defer cancel()
	reading := homes.Read(ctx)
	if reading.Err == nil {
		return reading
	}
	for _, home := range homes {
		if home.Store.Warm(ctx) != nil {
			return reading
		}
	}
	return homes.Read(ctx)
}

// UseBuild has the lease see the outputs that a reading has in force. Call it before anything else. Without it, the lease reads the
// manifest when it first needs to.
func (l *Lease) UseBuild(r builds.Reading) {
	l.build = &r
	if r.Manifest != nil {
		l.served = r.Manifest.Served()
	}
}

// Sibling returns a new lease that sees the same build as l. It is safe for concurrent use once l has read the manifest, or has no need to.
func (l *Lease) Sibling() *Lease {
	other := l.pool.Lease()
	other.build = l.build
	other.served = l.served
	return other
}

// ServedBuild returns the number of the build whose output the lease sees, or 0 if there is none.
func (l *Lease) ServedBuild(o *plan.BuildOutput) (int, error) {
	if l.build == nil {
		l.UseBuild(l.ReadBuilds(o.Homes))
	}
	if l.build.Manifest == nil {
		return 0, l.build.Err
	}
	return l.served[o.ID], nil
}

// withServed returns a source with the outputs that are in force in front of its storage.
func (l *Lease) withServed(s *plan.Source) (_ *plan.Source, err error) {
	if !readsOutputs(s) {
		return s, nil
	}
	served := s.ReadingBuilds(func(o *plan.BuildOutput) []int {
		var number int
		number, err = l.ServedBuild(o)
		if number == 0 || !o.Served {
			return nil
		}
		return []int{number}
	})
	return served, err
}

func readsOutputs(s *plan.Source) bool {
	return slices.ContainsFunc(s.Storage, func(t *plan.Tier) bool { return t.BuildOutput != nil && t.BuildOutput.Served })
}

// planWithServed is like withServed, for every source of a plan. If the manifest cannot be read, the reads of the built sources fail.
// Their own keys would answer that they are empty.
func (l *Lease) planWithServed(p *plan.Plan) *plan.Plan {
	if !slices.ContainsFunc(p.Sources, readsOutputs) {
		return p
	}
	return p.WithTiers(func(s *plan.Source) {
		served, err := l.withServed(s)
		if err == nil {
			*s = *served
			return
		}
		s.Storage = []*plan.Tier{{Store: unreadable(s.Storage[0].Store, err), Key: s.Key}}
	})
}

// unreadable returns a stand-in for a store, in which every call fails with err.
func unreadable(s *store.Declaration, err error) *store.Declaration {
	open := func(store.Environment) (store.Store, error) { return store.Failing(err), nil }
	return &store.Declaration{Name: s.Name, Config: &store.Config{Identity: fmt.Sprint("failing with ", err), Open: open}}
}

// NewOutputWriter returns a Writer of one build's output for a source, which changes nothing that is served.
func NewOutputWriter(p *plan.Plan, s *plan.Source, lease *Lease, number int) (*Writer, error) {
	p = p.WithTiers(func(other *plan.Source) { *other = *other.InBuild(number) })
	return NewWriter(p, p.Sources[s.Index], lease)
}

// NewOwnKeysWriter returns a Writer of a source's own keys, which changes no build's output.
func NewOwnKeysWriter(p *plan.Plan, s *plan.Source, lease *Lease) (*Writer, error) {
	return NewWriter(p, s.OwnKeys(), lease)
}

// withAllOutputs returns a plan in which a source, and each built source, has the outputs of every stored build in front of its storage.
// That includes the outputs that other rules have made of the source. If there are none to look for, it returns p.
func (l *Lease) withAllOutputs(p *plan.Plan, s *plan.Source) (*plan.Plan, error) {
	assumed := s.AssumingBuilt()
	var homes []*store.Declaration
	for _, t := range assumed.Storage {
		if t.BuildOutput != nil {
			homes = append(homes, t.BuildOutput.Homes...)
		}
	}
	reading := l.ReadBuilds(homes)
	stored := func(o *plan.BuildOutput) []int { return reading.Manifest.Stored(o.ID) }
	if !readsOutputs(s) && len(assumed.ReadingBuilds(stored).Storage) == len(s.Storage) {
		return p, reading.Err
	}
	return p.WithTiers(func(other *plan.Source) {
		if other.Index == s.Index {
			*other = *assumed
		}
		*other = *other.ReadingBuilds(stored)
	}), reading.Err
}
