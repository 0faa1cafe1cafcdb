// Package build makes sources from a log by their recipes, and merges replayed counts into counters. It also stages, promotes, rolls
// back and removes builds.
package build

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

// Builder builds sources of one plan from a log.
type Builder struct {
	// Plan may have had its tiers replaced since its recipes were made, so a recipe's sources are looked up by index.
	Plan     *plan.Plan
	Lease    *tier.Lease
	Trainers Trainers
	Replayed Replayed
	// LeavesOutRows, if set, reports whether a source leaves out rows of the log without the user having asked for that.
	LeavesOutRows func(*plan.Source) bool
	// Overwrite replaces stored histories and counts with those of the log. Without it, the two are merged.
	Overwrite bool
	// Named marks a build of sources that the user named, as against a full build. The size of its log is compared only
	// with that of the last named build.
	Named bool
	// Journal marks a log that was read from the journal, whose events a daemon has already applied to its storage.
	Journal bool
	// Force accepts a log that is less than half the size of the last one.
	Force bool
	// Scratch marks stores that start empty and are thrown away, so there is nothing to merge with or to record.
	Scratch bool

	// Began and Built are called before and after each source. Note is called with anything that the user may not
	// expect.
	Began func(*plan.Source)
	Built func(Outcome)
	Note  func(string)
	// Progress, if set, is told how much of the work on a source is done.
	Progress model.Progress

	// Staging takes the sources that have a [plan.BuildOutput]. Set it before writing any.
	Staging *Staging

	catalogues map[*plan.Source]plan.Records
}

func (b *Builder) progress(task string, done, total int) {
	if b.Progress != nil {
		b.Progress(task, done, total)
	}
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

// Build prepares some sources, and writes those that are to be built.
func (b *Builder) Build(ctx context.Context, all []*plan.Source) error {
	all, err := b.Prepare(ctx, all)
	if err != nil {
		return err
	}
	return b.Write(ctx, all)
}

// Prepare checks that the log suits some sources, and reads the catalogues that they need. It returns the sources that are to be built.
func (b *Builder) Prepare(ctx context.Context, all []*plan.Source) ([]*plan.Source, error) {
	all, err := b.possible(all)
	if err == nil {
		all, err = b.withoutLive(ctx, all)
	}
	if err == nil {
		err = b.compareWithLast(ctx, all)
	}
	if err == nil {
		b.catalogues, err = b.readCatalogues(ctx, all)
	}
	if err != nil {
		return nil, fmt.Errorf("%w (nothing was changed)", err)
	}
	return all, nil
}

// Write makes and writes each of some prepared sources in turn, so that only one is in memory.
func (b *Builder) Write(ctx context.Context, all []*plan.Source) error {
	for _, s := range all {
		b.Began(s)
		began := time.Now()
		write := b.writeInPlace
		if s.BuildOutput() != nil {
			write = b.writeOutput
		}
		outcome, err := write(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		outcome.Source = s
		outcome.Took = time.Since(began)
		b.Built(outcome)
	}
	return nil
}

// possible returns the sources that can be built from the log. It notes the others, unless the user named them or nothing is left.
func (b *Builder) possible(all []*plan.Source) (possible []*plan.Source, _ error) {
	var notes []string
	var first error
	for _, s := range all {
		reason, advice := b.obstacle(s)
		if reason == "" {
			possible = append(possible, s)
			continue
		}
		notes = append(notes, fmt.Sprintf("%s is not built: %s", s.Name, reason))
		first = cmp.Or(first, fmt.Errorf("%s cannot be built: %s; %s", s.Name, reason, advice))
	}
	if first != nil && (b.Named || possible == nil && !b.Scratch) {
		return nil, first
	}
	for _, note := range notes {
		b.Note(note)
	}
	return possible, nil
}

// obstacle returns why the log cannot build a source, and what to do about it. reason is empty if it can.
func (b *Builder) obstacle(s *plan.Source) (reason, advice string) {
	const nameTimes = "name the time column with --time"
	t := b.Trainers[s.Recipe]
	switch {
	case s.Recipe == nil && b.Replayed.Counts[s] != nil, b.Replayed.Histories[s].Lists != nil:
		return "", ""
	case s.Recipe == nil && slices.Contains(b.Replayed.NeedTimes, s):
		return "its counts fade or expire, and the log has no times", nameTimes
	case s.Recipe == nil:
		return "the log has none of the events that add to it", "name the column of events with --event"
	case !s.Recipe.NeedsLog():
		return "", ""
	case t == nil:
		return "the log has none of the events that it learns from", "name them in the option events of its build, or give --event none to take every row as a watch"
	case s.Recipe.NeedsTime && !t.Timed():
		return s.Recipe.Method + " needs times, and the log has none", nameTimes
	}
	return "", ""
}

// writeInPlace makes a source, and writes it to its own keys.
func (b *Builder) writeInPlace(ctx context.Context, s *plan.Source) (outcome Outcome, _ error) {
	w, err := tier.NewWriter(b.Plan, s, b.Lease)
	if err != nil {
		return outcome, err
	}
	var made plan.Values
	switch {
	case s.Recipe == nil:
		outcome, err = b.buildCounters(ctx, w, s)
	case s.Recipe.HistoryLength > 0:
		outcome, err = b.write(ctx, w, s, b.history(s))
	default:
		made = b.valuesOf(s)
		outcome, err = b.write(ctx, w, s, made)
	}
	if err == nil && s.Derived() && !b.Scratch {
		err = b.deriveChanged(ctx, w, b.Plan.Sources[s.Recipe.Catalogue.Index], b.catalogues[s.Recipe.Catalogue], made.KeyParts)
	}
	outcome.Unbuilt = w.Unbuilt
	return outcome, err
}

func (b *Builder) valuesOf(s *plan.Source) plan.Values {
	return s.Recipe.Make(b.Trainers[s.Recipe], b.catalogues[s.Recipe.Catalogue])
}

// outcomeOf counts the values that a recipe has made.
func outcomeOf(s *plan.Source, values plan.Values) Outcome {
	outcome := Outcome{Keys: len(values.KeyParts)}
	for at := 0; at < len(values.KeyParts) && s.Schema.Type == value.ListType; at++ {
		outcome.Entries += values.Cell(at).List().Len()
	}
	return outcome
}

// write stores the values that a source's recipe made.
func (b *Builder) write(ctx context.Context, w *tier.Writer, s *plan.Source, values plan.Values) (outcome Outcome, err error) {
	learnt := values.Learnt
	w.ReplacesAll = true
	values, err = withinLoadedRecords(ctx, b.Plan, w, s, values, b.Note)
	if err != nil {
		return outcome, err
	}
	outcome = outcomeOf(s, values)
	// The life of a key that expires depends on what is stored, so such a key is edited even to overwrite it.
	edits := b.merges(s) || s.Recipe.HistoryLength > 0 && s.Expires > 0 && !b.Scratch
	if !edits {
		if err := w.Check(ctx, pairs(s, values, func(int) {})); err != nil {
			return outcome, err
		}
	}
	outcome.Removed, err = b.replaceRecord(ctx, w, s, values.KeyParts)
	if err != nil {
		return outcome, err
	}
	if learnt != nil {
		if err := w.SaveLearnt(ctx, learnt); err != nil {
			return outcome, err
		}
	}
	written := func(done int) { b.progress("writing", done, len(values.KeyParts)) }
	if edits {
		return outcome, b.merge(ctx, w, s, values, written)
	}
	return outcome, w.Put(ctx, w.Keys(values.KeyParts), pairs(s, values, written))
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
