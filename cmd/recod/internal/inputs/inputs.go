// Package inputs takes a daemon's events from the queues that the rules name.
package inputs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/setaside"
	"github.com/recod/recod/rules/plan"
)

// reloadCheck is how often the active rules are compared with those last seen.
const reloadCheck = 250 * time.Millisecond

// Run consumes the inputs of an engine's active rules until ctx ends. It returns once the messages under way are stored and committed.
func Run(ctx context.Context, e *engine.Engine, dataDir string, logger *slog.Logger) {
	running := map[string]*worker{}
	defer func() { stopUnless(running, func(*worker) bool { return false }) }()
	expire := func() {
		if err := setaside.Expire(dataDir); err != nil {
			logger.Error("old messages that were set aside cannot be deleted", "error", err)
		}
	}
	expire()
	expiries := time.Tick(time.Hour)
	checks := time.Tick(reloadCheck)
	for seen := (*plan.Plan)(nil); ; {
		if active := activePlan(e); active != nil && active != seen {
			seen = active
			stopUnless(running, func(w *worker) bool { return w.declarationIn(active) != nil })
			for _, in := range active.Inputs {
				if running[in.Name] == nil {
					running[in.Name] = newWorker(e, in, dataDir, logger)
					running[in.Name].start(ctx)
				}
				running[in.Name].askForRetry()
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-expiries:
			expire()
		case <-checks:
		}
	}
}

// stopUnless stops and removes the workers that keep does not accept.
func stopUnless(running map[string]*worker, keep func(*worker) bool) {
	var stopping sync.WaitGroup
	for name, w := range running {
		if !keep(w) {
			stopping.Go(w.stop)
			delete(running, name)
		}
	}
	stopping.Wait()
}

// activePlan returns nil if the engine is closed.
func activePlan(e *engine.Engine) *plan.Plan {
	rules, _ := e.Live()
	return rules.Plan
}
