// Package alarm runs a daemon's monitors, watches its metrics, and tells operators of trouble that lasts.
package alarm

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/metrics"
)

const resolution = 100 * time.Millisecond

// Watcher watches one engine, by whichever rules are in force.
type Watcher struct {
	engine   *engine.Engine
	monitors *monitors

	mu    sync.Mutex // held by a look or a post
	board *board
	hooks *hooks

	// These are of the last look.
	before   metrics.Snapshot
	lookedAt time.Time
}

// New returns a watcher for an engine, and registers the watcher's own metrics. Every alarm carries the node's name.
func New(e *engine.Engine, node string, registry prometheus.Registerer, logger *slog.Logger) *Watcher {
	return &Watcher{
		engine:   e,
		monitors: newMonitors(e, registry),
		board:    newBoard(e.Metrics().AlarmFiring, logger),
		hooks:    newHooks(node, registry, logger),
		lookedAt: time.Now(),
	}
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	var jobs schedule
	defer jobs.running.Wait()
	for ticks := time.Tick(resolution); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		rules, err := w.engine.Live()
		if err != nil {
			return
		}
		for _, m := range rules.Plan.Monitors {
			jobs.run("monitor "+m.Name, m.Every, func() { w.monitors.ask(ctx, m) })
		}
		jobs.run("probe", rules.Plan.Alarms.Every, func() { rules.ProbeStores(ctx) })
		jobs.run("look", rules.Plan.Alarms.Every, func() { w.look(ctx, rules) })
		jobs.run("post", postEvery, func() { w.post(ctx, rules) })
	}
}

func (w *Watcher) look(ctx context.Context, rules explain.Rules) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	snapshot := w.engine.Metrics().Snapshot()
	found := troublesIn(w.before, snapshot, rules, now)
	w.monitors.forgetRemoved(rules.Plan.Monitors)
	w.monitors.addTroubles(rules.Plan.Monitors, found)
	changed := w.board.update(rules.Plan.Alarms, found, now, min(now.Sub(w.lookedAt), 2*rules.Plan.Alarms.Every))
	w.before = snapshot
	w.lookedAt = now
	w.hooks.tell(ctx, rules.Plan.Alarms, changed, w.board.firing())
}

// post keeps the alarms that are firing from lapsing between looks.
func (w *Watcher) post(ctx context.Context, rules explain.Rules) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hooks.tell(ctx, rules.Plan.Alarms, nil, w.board.firing())
}

// schedule runs jobs at intervals that may change. None holds up another, or overlaps itself.
type schedule struct {
	began   map[string]time.Time
	busy    sync.Map
	running sync.WaitGroup
}

func (s *schedule) run(name string, every time.Duration, job func()) {
	if s.began == nil {
		s.began = map[string]time.Time{}
	}
	if _, known := s.began[name]; !known { // so a node that has just started has its caches and filters first
		s.began[name] = time.Now()
	}
	if time.Since(s.began[name]) < every-resolution/2 {
		return
	}
	if _, busy := s.busy.LoadOrStore(name, true); !busy {
		s.began[name] = time.Now()
		s.running.Go(func() {
			defer s.busy.Delete(name)
			job()
		})
	}
}
