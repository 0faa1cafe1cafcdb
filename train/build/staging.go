package build

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

// Staging is a build whose outputs are being written. Nothing reads them until the build is promoted.
type Staging struct {
	*Keeper
	// Build has the outputs that have been written so far.
	builds.Build
	planned []builds.Output
	// declarations has a function for each record that has been saved, which saves it again.
	declarations []func(context.Context) error
}

// Begin gives a number to a build that will make some sources and models, each of which has a [plan.BuildOutput].
func (k *Keeper) Begin(ctx context.Context, sources []*plan.Source, models []*plan.Model) (*Staging, error) {
	begun := builds.Build{Began: time.Now().UTC().Truncate(time.Second), Rules: k.Plan.Digest}
	for _, s := range sources {
		for _, t := range s.Storage {
			begun.Outputs = append(begun.Outputs, builds.Output{ID: t.BuildOutput.ID, Name: s.Name})
		}
	}
	for _, m := range models {
		begun.Outputs = append(begun.Outputs, builds.Output{ID: m.BuildOutput.ID, Name: m.Name})
	}
	begun.Outputs = withoutRepeats(begun.Outputs)
	st := &Staging{Keeper: k}
	_, err := k.change(ctx, func(m *builds.Manifest) error {
		st.Build = m.Begin(begun, k.Keep)
		return nil
	})
	if err != nil {
		return nil, err
	}
	st.planned = st.Outputs
	st.Outputs = nil
	k.collect(ctx) // Builds that keep being killed must not fill the stores.
	return st, nil
}

func withoutRepeats(outputs []builds.Output) (distinct []builds.Output) {
	for _, o := range outputs {
		if !slices.Contains(distinct, o) {
			distinct = append(distinct, o)
		}
	}
	return distinct
}

// declare saves the record of an output, which lists its keys, before they are written. So they can be removed even from a store that
// cannot list its keys.
func (st *Staging) declare(ctx context.Context, in *store.Declaration, id string, content record, keyParts []string) error {
	r, err := outputRecord(ctx, st.Lease, in, id, st.Number)
	if err == nil && r.Parts > 0 { // The manifest was lost, so the numbers have begun again.
		err = st.removeFrom(ctx, in, builds.Output{ID: id, Build: st.Number})
	}
	if err != nil {
		return err
	}
	content.Version = recordVersion
	content.store = r.store
	content.prefix = r.prefix
	save := func(ctx context.Context) error { return new(content).save(ctx, keyParts) }
	st.declarations = append(st.declarations, save)
	return save(ctx)
}

// done counts a source's or model's outputs as written.
func (st *Staging) done(name string) {
	for _, o := range st.planned {
		if o.Name == name {
			st.Outputs = append(st.Outputs, o)
		}
	}
}

// writeOutput makes a source, and writes it as an output of the Builder's Staging.
func (b *Builder) writeOutput(ctx context.Context, s *plan.Source) (outcome Outcome, _ error) {
	own, err := tier.NewOwnKeysWriter(b.Plan, s, b.Lease)
	if err != nil {
		return outcome, err
	}
	w, err := tier.NewOutputWriter(b.Plan, s, b.Lease, b.Staging.Number)
	if err != nil {
		return outcome, err
	}
	values, err := withinLoadedRecords(ctx, b.Plan, own, s, b.valuesOf(s), b.Note)
	if err != nil {
		return outcome, err
	}
	outcome = outcomeOf(s, values)
	writers := []*tier.Writer{w}
	if s.BuildOutput().Copied { // What cannot be copied must fail the build now, before it is in force.
		writers = append(writers, own)
	}
	for _, writer := range writers {
		writer.ReplacesAll = true
		if err := writer.Check(ctx, pairs(s, values, func(int) {})); err != nil {
			return outcome, err
		}
	}
	outcome.Removed, err = b.declareOutput(ctx, s, values.KeyParts)
	if err != nil {
		return outcome, err
	}
	written := func(done int) { b.progress("writing", done, len(values.KeyParts)) }
	if err := w.Put(ctx, w.Keys(values.KeyParts), pairs(s, values, written)); err != nil {
		return outcome, err
	}
	outcome.Unbuilt = w.Unbuilt
	b.Staging.done(s.Name)
	return outcome, nil
}

// declareOutput saves the records of a source's outputs. It returns how many keys of the build in force the outputs lack.
func (b *Builder) declareOutput(ctx context.Context, s *plan.Source, keyParts []string) (lacking int, _ error) {
	last, err := b.lastRecord(ctx, s)
	if err != nil {
		return 0, err
	}
	gone, err := last.madeOnlyBefore(ctx, keyParts)
	if err != nil {
		return 0, err
	}
	if !b.Staging.FoundData {
		b.Staging.FoundData, err = HoldsAny(ctx, b.Lease, s.OwnKeys(), keyParts)
		if err != nil {
			return 0, err
		}
	}
	content := record{FullWatches: last.FullWatches, NamedWatches: last.NamedWatches}
	b.noteLog(&content, s)
	for _, t := range s.Storage {
		content.Before = t.Key.Literals[0]
		listed := []string{""}
		if placeholders := len(t.Key.Placeholders); placeholders > 0 {
			content.After = t.Key.Literals[placeholders]
			listed = keyParts
		}
		if err := b.Staging.declare(ctx, t.Store, t.BuildOutput.ID, content, listed); err != nil {
			return 0, err
		}
	}
	return len(gone), nil
}

// WriteModel writes a model's output, given the value for the end of each key.
func (st *Staging) WriteModel(ctx context.Context, m *plan.Model, content map[string][]byte) error {
	home, err := st.Lease.Store(m.Store)
	if err != nil {
		return err
	}
	if err := st.declare(ctx, m.Store, m.BuildOutput.ID, record{}, slices.Sorted(maps.Keys(content))); err != nil {
		return err
	}
	for name, data := range content {
		write := store.Write{Key: store.Key{Name: m.KeyPrefix(st.Number) + name}, Value: store.Value{Bytes: data}}
		if err := home.Write(ctx, []store.Write{write})[0].Err; err != nil {
			return err
		}
	}
	st.done(m.Name)
	return nil
}

// Finish makes the build a staged one, which can be promoted.
func (st *Staging) Finish(ctx context.Context) error {
	_, err := st.change(ctx, func(m *builds.Manifest) error { return m.Finish(st.Build) })
	return err
}

// Abandon removes a build that is not to be promoted, as far as the stores allow. A later build removes the rest.
func (st *Staging) Abandon(ctx context.Context) {
	wasListed := false
	_, err := st.change(ctx, func(m *builds.Manifest) error {
		wasListed = m.Discard(st.Number)
		if !wasListed {
			m.Garbage = append(m.Garbage, st.planned...)
		}
		return nil
	})
	if err != nil {
		return
	}
	if !wasListed { // Another process has removed the build with its records, and some keys may have been written since.
		for _, redeclare := range st.declarations {
			_ = redeclare(ctx)
		}
	}
	st.collect(ctx)
}
