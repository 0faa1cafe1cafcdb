package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

// draftTimeout replaces the timeouts in a draft. A draft has no caches, so it would miss a timeout that the same rules
// meet when they are active.
const draftTimeout = 5 * time.Second

var errDraftsBusy = fault.New(ErrUnavailable, errors.New("another draft is running; try again"))

// explainDraft answers an inquiry by its draft rules, without affecting what is served. The draft uses no caches, and its
// sources and plugins have their own metrics and circuit breakers. It shares the open stores, with the stores' metrics and
// breakers.
func (e *Engine) explainDraft(ctx context.Context, g *generation, q Inquiry) (_ *Explanation, err error) {
	// Compiling a draft cannot be interrupted, so only one draft runs at a time.
	waiting, stopWaiting := context.WithTimeout(ctx, draftTimeout)
	defer stopWaiting()
	if e.drafting.Acquire(waiting, 1) != nil {
		return nil, cmp.Or(ctx.Err(), errDraftsBusy)
	}
	defer e.drafting.Release(1)
	ownMetrics := metrics.New()
	plugins := (&host.Pool{Metrics: ownMetrics, Logger: slog.New(slog.DiscardHandler)}).Lease()
	stores := e.pool.Lease()
	defer func() { err = errors.Join(err, stores.Close(), plugins.Close()) }()

	kinds := e.catalog
	kinds.Plugins = plugins
	kinds.DraftOf = g.Plan
	stores.Metrics = ownMetrics
	p, warnings, err := rules.Load(q.Draft, kinds)
	if err != nil {
		return nil, err
	}
	if err := checkStoresOf(p, g.Plan); err != nil {
		return nil, fault.New(ErrInvalid, err)
	}
	draft, err := runner.ConnectWithModels(p, stores, runner.WithoutLocalCache, runner.WithoutSharedCaches, runner.WithoutBloom)
	if err == nil {
		err = stores.Warm()
	}
	if err != nil {
		return nil, err
	}
	defer draft.Wait()
	ctx, cancel := context.WithTimeout(ctx, draftTimeout)
	defer cancel()
	x, err := explainWith(ctx, draft, q)
	if err == nil {
		x.Draft = &explain.Draft{Outline: explain.OutlineOf(p), Warnings: explain.ProblemsOf(warnings)}
	}
	return x, err
}

// checkStoresOf returns an error if a draft uses a store that the running rules do not.
func checkStoresOf(draft, running *plan.Plan) error {
	const message = "%s uses the store %s, which the running rules have not opened; a draft cannot open stores"
	for _, s := range draft.Sources {
		for _, t := range s.Storage {
			if !usesStore(running, t.Store) {
				return fmt.Errorf(message, s.Name, t.Store.Name)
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

// usesStore reports whether a plan keeps a source, a shared cache or a model in a store.
func usesStore(p *plan.Plan, declared *store.Declaration) bool {
	keepsModel := slices.ContainsFunc(p.Models, func(m *plan.Model) bool { return m.Store == declared && m.Scene != nil })
	return keepsModel || slices.ContainsFunc(p.Sources, func(s *plan.Source) bool {
		return slices.ContainsFunc(s.Storage, func(t *plan.Tier) bool { return t.Store == declared }) ||
			slices.ContainsFunc(s.SharedCaches, func(c *plan.Cache) bool { return c.Store == declared })
	})
}
