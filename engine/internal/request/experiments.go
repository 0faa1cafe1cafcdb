package request

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// withArms adds to assumed the values that force a request into arms, which are keyed by experiment.
// It does not change the caller's map.
func withArms(p *plan.Plan, assumed map[*plan.Source]string, arms map[string]string) (map[*plan.Source]string, error) {
	if len(arms) == 0 {
		return assumed, nil
	}
	all := map[*plan.Source]string{}
	maps.Copy(all, assumed)
	for name, arm := range arms {
		s, err := p.Experiment(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(s.Experiment.Arms, arm) {
			return nil, fmt.Errorf("%s has no arm %.100q: %s", name, arm, suggest.Hint(arm, s.Experiment.Arms))
		}
		all[s] = arm
	}
	return all, nil
}

// Assignment is a request's user and arm in one experiment.
type Assignment struct {
	Experiment *plan.Experiment
	// Arm is an index into the experiment's Arms.
	Arm int
	// User is 0 if the arm was forced.
	User plan.UserHash
}

// assign notes the user whom a value of an experiment's `by` identifies, and returns the cell of that user's arm.
func (r *Request) assign(t *task, by value.Value, byType value.Type) *value.Cell {
	e := t.source.Experiment
	t.user = e.UserOf(by, byType)
	return r.arena.NewCell(value.Value{Text: e.Arms[e.ArmOf(t.user)]})
}

// assignments returns the request's user and arm in each experiment that it evaluated. A request with no user is in no arm, unless
// the arm was forced.
func (r *Request) assignments() (all []Assignment) {
	for _, s := range r.plan.Experiments {
		t := r.task(s, nil)
		if t.phase != settled || t.err != nil {
			continue
		}
		if _, isForced := r.assumed[s]; isForced || t.user != 0 {
			all = append(all, Assignment{s.Experiment, slices.Index(s.Experiment.Arms, t.cells[0].Value().Text), t.user})
		}
	}
	return all
}

// identifyTimeout bounds the reads that an event makes only to identify its user.
const identifyTimeout = 250 * time.Millisecond

// Identify returns the user and arm in every experiment, for an event whose Changes have been evaluated. It leaves out an
// experiment whose `by` cannot be read in time, because the event must not fail for that.
func (r *Request) Identify() []Assignment {
	r.settleExperiments()
	return r.assignments()
}

func (r *Request) settleExperiments() {
	var outOfMemory error // is dropped, because the event must not fail
	defer r.arena.Recover(&outOfMemory)
	r.started = time.Now()
	r.timeout = identifyTimeout
	if deadline, ok := r.ctx.Deadline(); ok {
		r.timeout = min(r.timeout, deadline.Sub(r.started)/2) // The event still has its own changes to make.
	}
	r.cutoff = lastCutoff
	r.await(func() bool { return r.pollAll(r.plan.Experiments, nil) })
}
