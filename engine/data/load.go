package data

import (
	"context"
	"errors"
	"io/fs"
	"iter"

	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

// LoadOptions say how to read a file, and what becomes of the keys that it lacks.
type LoadOptions struct {
	importer.Options
	// Prune removes the source's keys that are not in the file.
	Prune bool
	// Force lets Prune remove more than half of the keys, or records that hold the fields of other sources.
	Force bool

	maxPrunedKeys int // 0 for no limit
}

// Loaded says what a load did.
type Loaded struct {
	Rows   int `json:"rows"`
	Keys   int `json:"keys"`
	Pruned int `json:"pruned"`
	// Notes are things that the file's author may not expect.
	Notes []string `json:"notes,omitempty"`
}

// Load reads a file into a source, through the source's writer. A file with a bad row changes nothing.
func Load(ctx context.Context, p *plan.Plan, s *plan.Source, w *tier.Writer, in importer.Input, o LoadOptions) (Loaded, error) {
	pruner := &tier.Pruner{Writer: w, Plan: p, Force: o.Force, MaxKeys: o.maxPrunedKeys}
	to := &watchedDestination{to: w}
	if o.Prune {
		to.to = pruner
	}
	summary, err := importer.Load(ctx, s, to, in, o.Options)
	if err != nil {
		_, diskFailed := errors.AsType[*fs.PathError](err)
		if to.failed || diskFailed || ctx.Err() != nil {
			return Loaded{}, classify(err)
		}
		return Loaded{}, fault.New(ErrInvalid, err)
	}
	return Loaded{Rows: summary.Rows, Keys: summary.Keys, Pruned: len(pruner.Surplus), Notes: summary.Notes}, nil
}

// Load reads a posted file into the source, within the limits that keep it from exhausting the node.
func (s *Source) Load(ctx context.Context, in importer.Input, o LoadOptions) (Loaded, error) {
	if err := tier.CheckWritable(s.source); err != nil {
		return Loaded{}, classify(err)
	}
	// The sums of earlier events would otherwise be added to the counts that the file sets.
	if err := s.writer.Flush(ctx); err != nil {
		return Loaded{}, classify(err)
	}
	o.TempDir = s.dataDir
	o.MaxSortedBytes = limit.PostedSortedBytes
	o.maxPrunedKeys = limit.PostedPruneKeys
	loaded, err := Load(ctx, s.plan, s.source, s.writer.Writer, in, o)
	for _, b := range s.writer.Unbuilt {
		loaded.Notes = append(loaded.Notes, UnbuiltNote(b))
	}
	return loaded, err
}

// UnbuiltNote tells the user that a Bloom filter has yet to be built.
func UnbuiltNote(b *plan.Bloom) string {
	return "the Bloom filter " + b.Name + " is not used until `recod bloom rebuild " + b.Name + "` has built it"
}

// watchedDestination notes whether a destination has failed, which tells its errors from those of the file.
type watchedDestination struct {
	to     importer.Destination
	failed bool
}

func (d *watchedDestination) Check(ctx context.Context, pairs iter.Seq2[store.Pair, error]) error {
	return d.note(d.to.Check(ctx, pairs))
}

func (d *watchedDestination) Put(ctx context.Context, keys iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error]) error {
	return d.note(d.to.Put(ctx, keys, pairs))
}

func (d *watchedDestination) note(err error) error {
	d.failed = err != nil
	return err
}
