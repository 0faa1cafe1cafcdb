// Package experiment judges an experiment from the journal. docs/experiments.md describes the method for users.
//
// It reads the journal once, into an activity: a few numbers for each line that matters. It then finds the phases, adds up what
// each user of one phase did, and has package stats compare the arms. It reads no store.
package experiment

import (
	"context"
	"fmt"
	"slices"

	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/rules/plan"
)

// Options say what to judge.
type Options struct {
	Journal journal.Source
	// Phase is the number of the phase to judge, from 1. It is 0 for the latest phase that has arms to compare.
	Phase int
	// ReadAhead lets the judgement use a second processor.
	ReadAhead bool
	// Reserve, unless it is nil, is told of memory before it is allocated. Its error ends the judgement.
	Reserve func(bytes int) error
	// Progress, unless it is nil, is told now and then how many lines have been read.
	Progress func(lines int)
}

// linesPerCheck is how many lines are handled between two looks at the context.
const linesPerCheck = 4096

// Judge compares the arms of the experiment whose source is s.
func Judge(ctx context.Context, p *plan.Plan, s *plan.Source, o Options) (*Report, error) {
	a := newActivity(p, s, &meter{reserve: o.Reserve})
	if err := read(ctx, a, o); err != nil {
		return nil, err
	}
	phases, latest := a.exposures.phases()
	if o.Phase < 0 || o.Phase > len(phases) {
		return nil, fmt.Errorf("%s has no phase %d: the journal has %s of it", s.Experiment.Name, o.Phase, plural(len(phases), "phase"))
	}
	var aboutPhase []string
	usesIt := func(scene *plan.Scene) bool { return slices.Contains(p.SourcesOf(scene), s) }
	if latest != nil && latest.until == 0 && a.firstUnexposed > 0 && !slices.ContainsFunc(p.Scenes, usesIt) {
		latest.until = a.firstUnexposed // What the users did afterwards would water the difference down.
		aboutPhase = append(aboutPhase, "No scene uses the experiment any more, so it ended with its last page.")
	}
	chosen := &phase{split: &s.Experiment.Split}
	switch {
	case o.Phase > 0:
		chosen = phases[o.Phase-1]
	case latest != nil:
		chosen = lastComparable(phases, latest)
		aboutPhase = append(aboutPhase, notesOnLatest(chosen, latest, s.Experiment)...)
	}
	t, err := newTally(a, chosen)
	if err != nil {
		return nil, err
	}
	if a.mayLackStart(p.Journal) {
		t.withoutCUPED = startMayBeDeleted
	} else if t.pastsDiffer() {
		t.withoutCUPED = armsHadOtherPasts
	}
	report := newReport(s.Experiment, phases, chosen, a.clock)
	for at := range t.looks() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		report.addLook(at, t.samples())
	}
	report.finish(t.whyIncomparable(), append(aboutPhase, notes(t)...))
	return report, nil
}

func read(ctx context.Context, a *activity, o Options) error {
	lines := 0
	all := o.Journal.Skim(ctx)
	if o.ReadAhead {
		all = journal.Ahead(all)
	}
	for line, err := range all {
		if err != nil {
			return err
		}
		if lines%linesPerCheck == 0 {
			if err := ctx.Err(); err != nil {
				return err
			}
			if o.Progress != nil {
				o.Progress(lines)
			}
		}
		lines++
		if err := a.add(line); err != nil {
			return err
		}
	}
	a.resolveUsers()
	return nil
}
