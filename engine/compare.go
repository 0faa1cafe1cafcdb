package engine

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// Comparison is one inquiry, answered by the active rules and by a draft. If one side's rules lack the scene or find the
// request invalid, its Explanation has no page, account or graph, and Refused gives the reason.
type Comparison struct {
	// Live is nil if the scene is only in the draft, or may be there since the draft has errors.
	Live *Explanation
	// Draft is nil if the draft has errors. Errors then lists them.
	Draft  *Explanation
	Errors []explain.Problem
}

// Compare answers an inquiry by the active rules and by the inquiry's draft, for recod's own console. Later releases may
// change or remove it.
//
// Both sides run as drafts, with one seed and one time, and they share what they read. So each difference between their pages
// is an effect of the draft. A side is not given the params and arms that only the other side declares. q.Why is ignored.
func (e *Engine) Compare(ctx context.Context, q Inquiry) (_ *Comparison, err error) {
	g := e.acquire()
	if g == nil {
		return nil, errClosed
	}
	defer g.release()
	if err := e.awaitDraftTurn(ctx); err != nil {
		return nil, err
	}
	defer e.drafting.Release(1)

	active := explain.Rules{Files: g.files}
	memo := new(tier.Memo)
	files, unedited := active.Unhide(active.Editable())
	live, err := e.openTrial(g, files, unedited, memo)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, live.close()) }()
	live.Plan.Digest = g.Plan.Digest

	c := &Comparison{}
	var draftPlan *plan.Plan // nil if the draft has errors
	files, unedited = active.Unhide(q.Draft)
	draft, err := e.openTrial(g, files, unedited, memo)
	switch problems, hasProblems := errors.AsType[rules.Problems](err); {
	case hasProblems:
		c.Errors = active.ProblemsOfDraft(problems, unedited)
	case errors.Is(err, ErrInvalid):
		c.Errors = []explain.Problem{{Message: err.Error()}}
	case err != nil:
		return nil, err
	default:
		defer func() { err = errors.Join(err, draft.close()) }()
		draftPlan = draft.Plan
	}

	q.Why = "" // The memo would keep every record that a scan for a title reads.
	if q.Seed == nil {
		q.Seed = new(uint64(rand.Uint32()))
	}
	if q.Now.IsZero() {
		q.Now = time.Now()
	}
	if !isOnlyIn(draftPlan, live.Plan, func(p *plan.Plan) bool { return hasScene(p, q.Scene) }) {
		c.Live, err = live.explainOrRefuse(ctx, q.without(draftPlan, live.Plan))
		if err != nil {
			return nil, err
		}
	}
	if draftPlan == nil {
		return c, nil
	}
	c.Draft, err = draft.explainOrRefuse(ctx, q.without(live.Plan, draftPlan))
	if err != nil {
		return nil, err
	}
	c.Draft.Draft = &explain.Draft{Outline: explain.OutlineOf(draftPlan), Warnings: active.ProblemsOfDraft(draft.warnings, unedited)}
	return c, nil
}

// explainOrRefuse is like explain, but reports a request that does not suit the rules in Refused.
func (t *trial) explainOrRefuse(ctx context.Context, q Inquiry) (*Explanation, error) {
	x, err := t.explain(ctx, q)
	if errors.Is(err, ErrUnknownScene) || errors.Is(err, ErrInvalid) {
		return &Explanation{Refused: err.Error()}, nil
	}
	return x, err
}

// without returns the inquiry without the params and arms that other declares and own does not.
func (q Inquiry) without(other, own *plan.Plan) Inquiry {
	q.Params = maps.Clone(q.Params)
	maps.DeleteFunc(q.Params, func(name string, _ any) bool {
		return isOnlyIn(other, own, func(p *plan.Plan) bool { return hasParam(p, name) })
	})
	q.Arms = maps.Clone(q.Arms)
	maps.DeleteFunc(q.Arms, func(experiment, arm string) bool {
		return isOnlyIn(other, own, func(p *plan.Plan) bool { return hasArm(p, experiment, arm) })
	})
	return q
}

// isOnlyIn reports whether other declares something that own does not. A nil other is a draft with errors, which may declare anything.
func isOnlyIn(other, own *plan.Plan, declares func(*plan.Plan) bool) bool {
	return !declares(own) && (other == nil || declares(other))
}

func hasScene(p *plan.Plan, name string) bool {
	return slices.ContainsFunc(p.Scenes, func(s *plan.Scene) bool { return s.Name == name })
}

func hasParam(p *plan.Plan, name string) bool {
	return slices.ContainsFunc(p.Params, func(param *plan.Param) bool { return param.Name == name })
}

func hasArm(p *plan.Plan, experiment, arm string) bool {
	return slices.ContainsFunc(p.Experiments, func(s *plan.Source) bool {
		return s.Experiment.Name == experiment && slices.Contains(s.Experiment.Arms, arm)
	})
}
