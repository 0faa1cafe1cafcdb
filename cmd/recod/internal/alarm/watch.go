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

// resolution is how often the watcher looks for jobs that are due.
const resolution = 100 * time.Millisecond

// Watcher raises the alarms of one engine, by its current rules.
type Watcher struct {
	engine   *engine.Engine
	monitors *monitors

	mu       sync.Mutex // held by evaluate and post
	board    *board
	webhooks *webhooks

	// The metrics and time of the last evaluation.
	before      metrics.Snapshot
	evaluatedAt time.Time
}

// New returns a watcher for an engine, and registers the watcher's own metrics. Every alarm carries the node's name.
func New(e *engine.Engine, node string, registry prometheus.Registerer, logger *slog.Logger) *Watcher {
	return &Watcher{
		engine:      e,
		monitors:    newMonitors(e, registry),
		board:       newBoard(e.Metrics().AlarmFiring, logger),
		webhooks:    newWebhooks(node, registry, logger),
		evaluatedAt: time.Now(),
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
			jobs.run("monitor "+m.Name, m.Every, func() { w.monitors.check(ctx, m) })
		}
		jobs.run("probe", rules.Plan.Alarms.Every, func() { rules.ProbeStores(ctx) })
		jobs.run("evaluate", rules.Plan.Alarms.Every, func() { w.evaluate(ctx, rules) })
		jobs.run("post", postEvery, func() { w.post(ctx, rules) })
	}
}

// evaluate finds the troubles since the last evaluation, updates the alarms, and notifies the webhooks.
func (w *Watcher) evaluate(ctx context.Context, rules explain.Rules) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	snapshot := w.engine.Metrics().Snapshot()
	found := troublesIn(w.before, snapshot, rules, now)
	w.monitors.dropRemoved(rules.Plan.Monitors)
	w.monitors.addTroubles(rules.Plan.Monitors, found)
	span := min(now.Sub(w.evaluatedAt), 2*rules.Plan.Alarms.Every) // so that one late evaluation cannot fire an alarm
	changed := w.board.update(rules.Plan.Alarms, found, now, span)
	w.before = snapshot
	w.evaluatedAt = now
	w.webhooks.notify(ctx, rules.Plan.Alarms, changed, w.board.firing())
}

// post keeps firing alarms from expiring at the webhooks between evaluations.
func (w *Watcher) post(ctx context.Context, rules explain.Rules) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.webhooks.notify(ctx, rules.Plan.Alarms, nil, w.board.firing())
}

// schedule runs jobs at intervals that may change. No job holds up another job, or overlaps itself.
type schedule struct {
	began   map[string]time.Time // when each job last began, by name
	busy    sync.Map             // the names of the jobs that are running
	running sync.WaitGroup
}

// run starts the named job if it is due and not already running.
func (s *schedule) run(name string, every time.Duration, job func()) {
	if s.began == nil {
		s.began = map[string]time.Time{}
	}
	// A job first runs after one interval, so that a new node has time to load its caches and filters.
	if _, known := s.began[name]; !known {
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
