package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

// draftTimeout replaces the timeouts in a draft. A draft has no caches, so it would miss a timeout that the same rules
// meet when they are active.
const draftTimeout = 5 * time.Second

var errDraftsBusy = fault.New(ErrUnavailable, errors.New("another draft is running; try again"))

// trial is a set of rules that is run without affecting what is served. It uses no caches, and its sources and plugins have
// their own metrics and circuit breakers. It shares the open stores, with the stores' metrics and breakers.
type trial struct {
	*runner.Runner
	warnings rules.Problems
	stores   *tier.Lease
	plugins  *host.Lease
}

// explainDraft answers an inquiry by its draft rules.
func (e *Engine) explainDraft(ctx context.Context, g *generation, q Inquiry) (_ *Explanation, err error) {
	if err := e.awaitDraftTurn(ctx); err != nil {
		return nil, err
	}
	defer e.drafting.Release(1)
	draft, err := e.openTrial(g, q.Draft, nil, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, draft.close()) }()
	x, err := draft.explain(ctx, q)
	if err == nil {
		x.Draft = &explain.Draft{Outline: explain.OutlineOf(draft.Plan), Warnings: explain.ProblemsOf(draft.warnings)}
	}
	return x, err
}

// awaitDraftTurn acquires e.drafting. Compiling a draft cannot be interrupted, so only one draft runs at a time.
func (e *Engine) awaitDraftTurn(ctx context.Context) error {
	return awaitTurn(ctx, e.drafting, draftTimeout, errDraftsBusy)
}

// openTrial loads files as a draft of g's rules. unedited has the paths of the files that are the same as in g.
// memo may be nil.
func (e *Engine) openTrial(g *generation, files []rules.File, unedited map[string]bool, memo *tier.Memo) (_ *trial, err error) {
	ownMetrics := metrics.New()
	t := &trial{
		stores:  g.stores.Sibling(),
		plugins: (&host.Pool{Metrics: ownMetrics, Logger: slog.New(slog.DiscardHandler)}).Lease(),
	}
	t.stores.Metrics = ownMetrics
	t.stores.Memo = memo
	defer func() {
		if err != nil {
			_ = t.close() // nothing has used the leases
		}
	}()

	kinds := e.catalog
	kinds.Plugins = t.plugins
	kinds.DraftOf = g.Plan
	kinds.Unedited = unedited
	p, warnings, err := rules.Load(files, kinds)
	if err != nil {
		return nil, err
	}
	t.warnings = warnings
	if err := checkStoresOf(p, g.Plan); err != nil {
		return nil, fault.New(ErrInvalid, err)
	}
	t.Runner, err = runner.ConnectWithModels(p, t.stores, runner.WithoutLocalCache, runner.WithoutSharedCaches, runner.WithoutBloom)
	if err != nil {
		return nil, err
	}
	return t, t.stores.Warm()
}

// explain answers an inquiry within draftTimeout. Call it at most once.
func (t *trial) explain(ctx context.Context, q Inquiry) (*Explanation, error) {
	ctx, cancel := context.WithTimeout(ctx, draftTimeout)
	defer cancel()
	t.stores.MemoDeadline = time.Now().Add(request.FirstCutoff(draftTimeout))
	return explainWith(ctx, t.Runner, q, true)
}

// close waits for the trial's reads, and then releases its stores and plugins.
func (t *trial) close() error {
	if t.Runner != nil {
		t.Wait()
	}
	return errors.Join(t.stores.Close(), t.plugins.Close())
}

// checkStoresOf returns an error if a draft uses a store or a query that the running rules do not.
func checkStoresOf(draft, running *plan.Plan) error {
	const message = "%s uses the store %s, which the running rules have not opened; a draft cannot open stores"
	for _, s := range draft.Sources {
		for _, t := range s.Storage {
			if !usesStore(running, t.Store) {
				return fmt.Errorf(message, s.Name, t.Store.Name)
			}
			if t.Query.IsSet() && !runsQuery(running, t) {
				return fmt.Errorf("%s has a query that the running rules do not run in %s; a draft cannot add or change a query", s.Name, t.Store.Name)
			}
		}
	}
	for _, m := range draft.Models {
		if m.IsBuilt() && !usesStore(running, m.Store) {
			return fmt.Errorf(message, m.Name, m.Store.Name)
		}
	}
	return nil
}

// runsQuery reports whether a plan has a tier with the same query as t, in the same store.
func runsQuery(p *plan.Plan, t *plan.Tier) bool {
	isSame := func(other *plan.Tier) bool { return other.Store == t.Store && other.Query == t.Query }
	return slices.ContainsFunc(p.Sources, func(s *plan.Source) bool { return slices.ContainsFunc(s.Storage, isSame) })
}

// usesStore reports whether a plan keeps a source, a shared cache or a model in a store.
func usesStore(p *plan.Plan, declared *store.Declaration) bool {
	keepsModel := slices.ContainsFunc(p.Models, func(m *plan.Model) bool { return m.Store == declared && m.Scene != nil })
	return keepsModel || slices.ContainsFunc(p.Sources, func(s *plan.Source) bool {
		return slices.ContainsFunc(s.Storage, func(t *plan.Tier) bool { return t.Store == declared }) ||
			slices.ContainsFunc(s.SharedCaches, func(c *plan.Cache) bool { return c.Store == declared })
	})
}
