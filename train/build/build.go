// Package build makes sources from a watch log by their recipes, and writes them as a load does.
package build

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// Builder builds sources of one plan from a watch log.
type Builder struct {
	// Plan may have had its tiers replaced since its recipes were made, so a recipe's sources are looked up by index.
	Plan     *plan.Plan
	Lease    *tier.Lease
	Trainers Trainers
	// Overwrite replaces a stored history with the log's history. Without it, the two are merged.
	Overwrite bool
	// Named marks a build of sources that the user named, as against a full build. The size of its log is compared only
	// with that of the last named build.
	Named bool
	// Force accepts a log that is less than half the size of the last one.
	Force bool
	// Scratch marks stores that start empty and are thrown away, so there is nothing to merge with or to record.
	Scratch bool

	// Began and Built are called before and after each source. Note is called with anything that the user may not
	// expect.
	Began func(*plan.Source)
	Built func(Outcome)
	Note  func(string)
}

// Outcome describes a source that has been built and written.
type Outcome struct {
	Source *plan.Source
	Keys   int
	// Entries is the sum of the lengths of the lists that were made.
	Entries int
	// Removed counts the keys that an earlier build made, and this one did not.
	Removed int
	Took    time.Duration
	// Unbuilt lists the Bloom filters of the written keys that have never been built.
	Unbuilt []*plan.Bloom
}

// Buildable returns the sources that have a recipe.
func Buildable(p *plan.Plan) []*plan.Source {
	return slices.DeleteFunc(slices.Clone(p.Sources), func(s *plan.Source) bool { return s.Recipe == nil })
}

// Build makes and writes each source in turn, so that only one is in memory. It writes nothing unless the log suits the
// sources and every catalogue that they need can be read.
func (b *Builder) Build(ctx context.Context, all []*plan.Source) error {
	all, err := b.possible(all)
	if err == nil {
		err = b.refuseTruncated(ctx, all)
	}
	if err != nil {
		return fmt.Errorf("%w (nothing was changed)", err)
	}
	catalogues, err := b.readCatalogues(ctx, all)
	if err != nil {
		return fmt.Errorf("%w (nothing was changed)", err)
	}
	for i, s := range all {
		b.Began(s)
		err := b.build(ctx, s, catalogues[s.Recipe.Catalogue])
		if err != nil && i < len(all)-1 {
			return fmt.Errorf("%s: %w; the sources after it were not built", s.Name, err)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return nil
}

// possible returns the sources that can be built from the log. It needs the source's events, and for some
// methods it needs times.
func (b *Builder) possible(all []*plan.Source) (possible []*plan.Source, _ error) {
	for _, s := range all {
		t := b.Trainers[s.Recipe]
		switch {
		case t == nil && b.Named:
			return nil, fmt.Errorf("the log has none of the events that %s learns from", s.Name)
		case t == nil:
			b.Note(fmt.Sprintf("%s is not built: the log has none of the events that it learns from", s.Name))
		case t.Timed() || !s.Recipe.NeedsTime:
			possible = append(possible, s)
		case b.Named || len(all) == 1 && !b.Scratch:
			return nil, fmt.Errorf("%s is built by %s, which needs times, and the log has none; name the time column with --time", s.Name, s.Recipe.Method)
		default:
			b.Note(fmt.Sprintf("%s is not built: %s needs times, and the log has none", s.Name, s.Recipe.Method))
		}
	}
	return possible, nil
}

func (b *Builder) build(ctx context.Context, s *plan.Source, catalogue plan.Records) error {
	began := time.Now()
	trainer := b.Trainers[s.Recipe]
	w, err := tier.NewWriter(b.Plan, s, b.Lease)
	if err != nil {
		return err
	}
	values, err := b.withinLoadedRecords(ctx, w, s, s.Recipe.Make(trainer, catalogue))
	if err != nil {
		return err
	}
	outcome := Outcome{Source: s, Keys: len(values.KeyParts)}
	for at := 0; at < len(values.KeyParts) && s.Schema.Type == value.ListType; at++ {
		outcome.Entries += len(values.Cell(at).List().Entries)
	}
	merges := b.merges(s)
	if !merges {
		if err := w.Check(ctx, pairs(s, values, func(int) {})); err != nil {
			return err
		}
	}
	outcome.Removed, err = b.replaceRecord(ctx, w, s, values.KeyParts)
	if err != nil {
		return err
	}
	written := func(done int) { trainer.Progress("writing", done, len(values.KeyParts)) }
	if merges {
		err = b.merge(ctx, w, s, values, written)
	} else {
		err = w.Put(ctx, w.Keys(values.KeyParts), pairs(s, values, written))
	}
	if err != nil {
		return err
	}
	outcome.Took = time.Since(began)
	outcome.Unbuilt = w.Unbuilt
	b.Built(outcome)
	return nil
}

// pairs yields built values as a tier.Writer takes them, and calls done now and then with the number yielded.
func pairs(s *plan.Source, values plan.Values, done func(int)) iter.Seq2[store.Pair, error] {
	const keysPerReport = 256
	return func(yield func(store.Pair, error) bool) {
		var stored []byte
		for at, keyPart := range values.KeyParts {
			if at%keysPerReport == 0 {
				done(at)
			}
			stored = native.Append(stored[:0], s.Schema, values.Cell(at))
			if !yield(store.Pair{Key: s.Key.Key(keyPart), Value: stored}, nil) {
				return
			}
		}
	}
}
