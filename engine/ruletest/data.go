package ruletest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/scratch"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

// site is the storage of one test, in memory.
type site struct {
	plan  *plan.Plan
	lease *tier.Lease
	data  *store.Declaration
	now   time.Time // the time by which keys expire
}

// newSite returns a site that has a test's data, and then its events. now is the time of the test's request. The caller
// closes the site's lease.
func newSite(ctx context.Context, p *plan.Plan, t *plan.Test, now time.Time) (*site, error) {
	pool := &tier.Pool{Environment: store.Environment{Metrics: metrics.New(), Logger: slog.New(slog.DiscardHandler)}}
	s := &site{plan: p, lease: pool.Lease()}
	memory := scratch.New(func() time.Time { return s.now })
	s.data = memory.Declaration("the test's data")
	for key, data := range t.Data {
		memory.Write(ctx, []store.Write{{Key: store.Key{Name: key}, Value: store.Value{Bytes: data}}})
	}
	err := s.record(ctx, t.Events, now)
	s.now = now
	if err != nil {
		return nil, errors.Join(err, s.lease.Close())
	}
	return s, nil
}

// record records each event at its own time, unless that is before an earlier event's time. Such an event is late.
func (s *site) record(ctx context.Context, all []plan.TestEvent, last time.Time) error {
	r, err := s.connect(nil)
	if err != nil {
		return err
	}
	defer r.Wait()
	recorder, err := events.Open(r)
	if err != nil {
		return err
	}
	for i, e := range all {
		if e.Time.IsZero() || e.Time.After(last) {
			s.now = last
		} else if e.Time.After(s.now) {
			s.now = e.Time
		}
		if err := recorder.Record(ctx, events.Event{Name: e.Name, Params: e.Params, Items: e.Items, Time: e.Time, Now: s.now, ID: e.ID}); err != nil {
			return fmt.Errorf("event %d is refused: %w", i+1, err)
		}
		if err := recorder.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

// connect returns a runner that reads every source from the site, with no caches. The reads of the failing sources fail.
func (s *site) connect(failing []*plan.Source) (*runner.Runner, error) {
	open := func(store.Environment) (store.Store, error) { return store.Failing(errListed), nil }
	broken := &store.Declaration{Name: "the test's failing store", Config: &store.Config{Open: open}}
	fromSite := func(source *plan.Source) {
		if !source.Stored() {
			return
		}
		source.Storage = []*plan.Tier{{Store: s.data, Key: source.Key}}
		if slices.Contains(failing, s.plan.Sources[source.Index]) {
			source.Storage[0].Store = broken
		}
	}
	return runner.Connect(s.plan, s.lease, runner.WithoutLocalCache, runner.WithoutSharedCaches, runner.WithoutBloom, fromSite)
}
