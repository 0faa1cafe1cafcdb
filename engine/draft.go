package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/recod/recod/internal/catalog"
	"github.com/recod/recod/internal/explain"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/plugin"
	"github.com/recod/recod/internal/request"
	"github.com/recod/recod/internal/tier"
	"github.com/recod/recod/rules"
)

// draftTimeout stands for a draft's own: it has no caches, so it would miss a timeout that the rules meet.
const draftTimeout = 5 * time.Second

// explainDraft keeps a draft from touching what is served. It has breakers and metrics of its own, and reads storage alone.
func (e *Engine) explainDraft(ctx context.Context, live *generation, q Inquiry) (_ *Explanation, err error) {
	unseen := metrics.New()
	plugins, stores := (&plugin.Pool{Metrics: unseen, Logger: slog.New(slog.DiscardHandler)}).Lease(), e.pool.Lease()
	defer func() { err = errors.Join(err, stores.Close(), plugins.Close()) }()

	kinds := catalog.New()
	kinds.Plugins, kinds.DraftOf, stores.Metrics = plugins, live.plan, unseen
	p, warnings, err := rules.Load(q.Draft, kinds)
	if err != nil {
		return nil, err
	}
	for _, s := range p.Sources {
		for _, t := range s.Storage {
			if !live.plan.Uses(t.Store) {
				return nil, classified{ErrInvalid, fmt.Errorf("%s is kept in %s, which the running rules have not opened, and a draft cannot", s.Name, t.Store.Name)}
			}
		}
	}
	reader, err := tier.NewReader(p.Retiered(func(s *plan.Source) { s.Cache, s.Shared, s.Bloom = nil, nil, nil }), stores)
	if err != nil {
		return nil, err
	}
	defer reader.Wait()
	ctx, cancel := context.WithTimeout(ctx, draftTimeout)
	defer cancel()
	x, err := explained(ctx, p, reader, q, request.Input{Patient: true})
	if err == nil {
		x.Warnings = explain.ProblemsOf(warnings)
	}
	return x, err
}
