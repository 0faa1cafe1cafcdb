package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/pool"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/tier"
)

// generation is one version of the rules with one build, connected to its stores and plugins. A request uses a single generation from
// start to end.
type generation struct {
	*runner.Runner
	files    []rules.File
	stores   *tier.Lease
	plugins  *pool.Lease // holds the plugins, and the files that the rules name
	homes    builds.Homes
	builds   builds.Reading // the manifest whose outputs the generation serves
	scenes   []sceneMetrics // by the scene's index
	arms     armMetrics
	failures failureLog
	journal  *journal.Journal // nil if nothing is journalled
	// releaseLabels deletes the metric series whose names no other generation has.
	releaseLabels func()
	recorder      *events.Recorder
	// stopFlushing writes the last of the counters' sums. It is nil until the generation is installed.
	stopFlushing func()

	// users counts the running requests, plus 1 for the engine until it closes the generation. It never rises from 0.
	users atomic.Int64
	idle  chan struct{} // closed when users falls to 0
}

// sceneMetrics are the series that most requests update. Their labels are resolved once, to keep that work out of
// requests.
type sceneMetrics struct {
	ok, short prometheus.Counter
	duration  prometheus.Observer
}

// load makes a generation from an attempt's files. It records in the attempt the plugins' files, and whether a failure is
// worth retrying.
func (e *Engine) load(ctx context.Context, a *attempt) (*generation, error) {
	plugins := e.plugins.Lease()
	defer func() { _ = plugins.Close() }() // The generation has a lease of its own.
	plugins.Starting = ctx
	kinds := e.catalog
	kinds.Supplied = slices.Collect(maps.Keys(e.options.Stores))
	kinds.Plugins = plugins
	kinds.Resources = plugins.Lease
	p, warnings, err := rules.Load(a.files, kinds)
	a.watched = plugins.Stamps
	if plugins.Retry {
		a.retrySoon()
	}
	if err != nil {
		return nil, err
	}
	if len(p.Scenes) == 0 {
		return nil, errors.New("the rules have no scenes, so there is nothing to serve")
	}
	for _, w := range warnings {
		e.options.Logger.Warn(w.Message, "file", w.File, "line", w.Line, "hint", w.Hint)
	}
	g, err := e.open(ctx, p, a.files, plugins.Clone(), nil)
	if err != nil {
		a.retrySoon()
	}
	return g, err
}

// open makes a generation of a plan, which takes over the lease on its plugins. next is the build to switch to, or nil for a start or a reload.
func (e *Engine) open(ctx context.Context, p *plan.Plan, files []rules.File, plugins *pool.Lease, next *builds.Reading) (_ *generation, err error) {
	g := &generation{
		files:         files,
		stores:        e.pool.Lease(),
		plugins:       plugins,
		failures:      failureLog{logger: e.options.Logger},
		releaseLabels: e.metrics.Keep(labelsOf(p)...),
		idle:          make(chan struct{}),
	}
	g.users.Store(1)
	defer func() {
		if err != nil {
			_ = g.closeLeases() // nothing has used the leases
		}
	}()
	if err := e.chooseBuild(ctx, g, p, next); err != nil {
		return nil, err
	}
	if err := e.connect(g, p); err != nil {
		return nil, err
	}
	if next == nil {
		err = e.warm(ctx, g)
	} else {
		err = e.warmForSwitch(ctx, g)
	}
	if err != nil {
		return nil, err
	}
	for _, scene := range p.Scenes {
		g.scenes = append(g.scenes, sceneMetrics{
			ok:       e.metrics.Requests.WithLabelValues(scene.Name, "ok"),
			short:    e.metrics.ShortPages.WithLabelValues(scene.Name),
			duration: e.metrics.Duration.WithLabelValues(scene.Name),
		})
	}
	g.arms = newArmMetrics(e.metrics, p)
	e.openJournal(g) // last, so that rules which are refused delete no lines
	return g, nil
}

// connect opens the stores that a plan's requests and events use.
func (e *Engine) connect(g *generation, p *plan.Plan) (err error) {
	g.Runner, err = runner.ConnectWithModels(p, g.stores)
	if err != nil {
		return err
	}
	g.recorder, err = events.Open(g.Runner)
	if err != nil {
		return err
	}
	g.recorder.Recent = &e.recentEvents
	return nil
}

// warm waits for the stores to answer, and builds the vector indexes.
func (e *Engine) warm(ctx context.Context, g *generation) error {
	// A node starts even if a store is down. A reload does not go ahead, because a new store that does not answer is probably
	// a typo, and the running rules still work.
	err := g.stores.Warm()
	isStart := e.current.Load() == nil
	buildsLater := e.options.Transient || isStart && e.options.DeferIndexes
	if !buildsLater && (err == nil || isStart) {
		err = errors.Join(err, g.Reader.BuildIndexes(ctx))
	}
	if err != nil && isStart {
		e.options.Logger.Warn("starting although a store is unavailable", "error", err)
		return nil
	}
	return err
}

// install makes g the active generation, and closes the previous generation once its requests have ended.
func (e *Engine) install(g *generation) {
	g.Reader.Install()
	g.stopFlushing = g.recorder.KeepFlushing(e.options.Logger, e.metrics)
	e.metrics.Rules.Reset()
	e.metrics.Rules.WithLabelValues(g.Plan.Digest).Set(1)
	e.noteBuild(g)
	if old := e.current.Swap(g); old != nil {
		e.draining.Go(func() {
			if err := old.close(); err != nil {
				e.options.Logger.Error("closing a store or plugin failed", "error", err)
			}
		})
	}
}

// acquire returns the active generation, which the caller must release. It returns nil if the engine is closed.
func (e *Engine) acquire() *generation {
	for {
		g := e.current.Load()
		if g == nil {
			return nil
		}
		// A generation with no users has been replaced, so the next try gets a newer generation.
		if users := g.users.Load(); users > 0 && g.users.CompareAndSwap(users, users+1) {
			return g
		}
	}
}

func (g *generation) release() {
	if g.users.Add(-1) == 0 {
		close(g.idle)
	}
}

// close waits for the generation's requests and reads, and then releases its stores and plugins.
func (g *generation) close() error {
	g.release()
	<-g.idle
	if g.stopFlushing != nil {
		g.stopFlushing()
	}
	g.journal.Close()
	g.Wait()
	return g.closeLeases()
}

func (g *generation) closeLeases() error {
	err := errors.Join(g.stores.Close(), g.plugins.Close())
	g.releaseLabels()
	return err
}
