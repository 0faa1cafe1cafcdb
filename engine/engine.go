// Package engine serves recommendations from rule files, for programs that embed recod.
// The recod daemon is this package behind an HTTP listener.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/poller"
	"github.com/recod/recod/kind"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

// Options configure an Engine. Only Rules is needed.
type Options struct {
	// Rules are rule files, or directories of them.
	Rules []string
	// DataDir holds the embedded store, the journal and compiled plugins. The default is "recod-data".
	DataDir string
	// DataMustExist makes it an error if an embedded store's file is not there. Otherwise the engine creates it.
	DataMustExist bool
	// Stores are the program's own storage, which tiers can name. Each replaces any store that the rules declare under the
	// same name. Declare the name as {type: embedded}, so that `recod check` knows it too. A store that events change must be
	// a sources.Swapper. The engine does not close these stores.
	Stores map[string]sources.Store
	// Kinds are kinds of step and store that the rules may use besides the built-in ones.
	Kinds []kind.Kind
	// Logger receives reloads, failures of stores and plugins, what plugins print, and why pages are degraded. The default is
	// slog.Default().
	Logger *slog.Logger
	// Metrics is where the engine registers its recod_* metrics. If it is nil, they are not registered.
	Metrics prometheus.Registerer
	// Node is the name that `recod migrate` lists the engine by. The default is the host name.
	Node string
	// RequestMemory is how many bytes all running requests may hold together. Past that, requests are degraded or fail with
	// [ErrUnavailable]. The default is 64 MiB for each processor, from 256 MiB to 1 GiB.
	RequestMemory int64
	// Transient is for a short-lived program. The engine then neither loads nor saves the local cache, deletes nothing from the
	// journal, and needs ZooKeeper to be up for any list of servers that is kept there. RequestMemory has no bound by default.
	Transient bool
	// NoJournal leaves the journal alone, even if the rules have one. It is for tools that try out rules.
	NoJournal bool
	// DeferIndexes makes Open return before the vector indexes are built. Call [Engine.BuildIndexes] before the first request.
	DeferIndexes bool
}

// budget returns the memory budget that requests share, or nil for no bound.
func (o Options) budget() *memory.Budget {
	if o.Transient && o.RequestMemory == 0 {
		return nil
	}
	return memory.NewBudget(cmp.Or(o.RequestMemory, memory.DefaultSize()))
}

// Engine answers requests by a set of rules. It is safe for concurrent use.
type Engine struct {
	options  Options
	catalog  plan.Catalog
	pool     *tier.Pool
	plugins  *host.Pool
	metrics  *metrics.Set
	drafting *semaphore.Weighted // held while a draft is explained
	judging  *semaphore.Weighted // held while an experiment is judged
	erasing  sync.Mutex          // held during an erasure

	recentEvents events.RecentIDs // outlives a reload, so that a retry is still recognised

	erasedUsers journal.ErasedUsers
	consuming   sync.RWMutex // held for reading while an input's messages are stored

	current atomic.Pointer[generation] // the active generation; nil once the engine is closed
	tried   atomic.Pointer[attempt]    // the last attempt to load the rules, whether or not it succeeded

	following *poller.Poller // switches to each new build; nil in a transient engine

	mu       sync.Mutex     // held to reload, to switch builds, or to close
	draining sync.WaitGroup // counts the replaced generations that are not yet closed
}

// Open loads the rules, opens their stores, starts their plugins and builds their vector indexes. If the rules have errors, the error is a
// [rules.Problems].
func Open(o Options) (*Engine, error) {
	if len(o.Rules) == 0 {
		return nil, errors.New("no rule files were given")
	}
	if _, ok := o.Stores["local"]; ok {
		return nil, errors.New(`the store "local" is the engine's cache, and cannot be supplied`)
	}
	if o.RequestMemory < 0 {
		return nil, errors.New("RequestMemory cannot be negative")
	}
	kinds := catalog.New()
	if err := kind.AddTo(&kinds, o.Kinds); err != nil {
		return nil, err
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	env := store.Environment{DataDir: cmp.Or(o.DataDir, "recod-data"), Metrics: metrics.New(), Logger: o.Logger, Node: o.Node, Serving: !o.Transient}
	if !o.DataMustExist {
		env.IfMissing = store.Create
	}
	budget := o.budget()
	if budget != nil {
		env.MaxValueBytes = budget.Size() / 2 // reading a value takes twice its size
	}
	e := &Engine{
		options:  o,
		catalog:  kinds,
		pool:     &tier.Pool{Environment: env, Supplied: o.Stores, Memory: budget},
		plugins:  &host.Pool{CacheDir: env.DataDir, Metrics: env.Metrics, Logger: o.Logger},
		metrics:  env.Metrics,
		drafting: semaphore.NewWeighted(1),
		judging:  semaphore.NewWeighted(1),
	}
	files, err := rules.Read(o.Rules...)
	if err != nil {
		return nil, err
	}
	first := &attempt{files: files, at: time.Now()}
	g, err := e.load(context.Background(), first)
	if err != nil {
		return nil, err
	}
	if o.Metrics != nil {
		if err := o.Metrics.Register(e.metrics); err != nil {
			return nil, errors.Join(err, g.close())
		}
	}
	// Create both series at 0, so that their first increase shows.
	e.metrics.Reloads.WithLabelValues("ok")
	e.metrics.Reloads.WithLabelValues("failed")
	e.tried.Store(first)
	e.metrics.ReloadOK.Set(1)
	e.install(g)
	if !o.Transient {
		e.following = poller.Start(builds.Refresh, e.followBuilds)
	}
	return e, nil
}

// BuildIndexes builds the vector indexes that [Options.DeferIndexes] has put off. It fails only if ctx ends or the engine is closed.
// As in Open, a store that is down is logged, and its indexes are built once it is back.
func (e *Engine) BuildIndexes(ctx context.Context) error {
	g := e.acquire()
	if g == nil {
		return errClosed
	}
	defer g.release()
	err := g.Reader.BuildIndexes(ctx)
	if err != nil && ctx.Err() == nil {
		e.options.Logger.Warn("starting although a store is unavailable", "error", err)
	}
	return ctx.Err()
}

// Memory returns the memory budget of the engine's requests, which recod's own listeners share. Later releases may change
// or remove it.
func (e *Engine) Memory() *memory.Budget { return e.pool.Memory }

// Close waits for the running requests and reads, and closes the stores and plugins. Later requests fail with
// [ErrUnavailable].
func (e *Engine) Close() error {
	if e.following != nil {
		_ = e.following.Close() // It never fails.
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	g := e.current.Swap(nil)
	if g == nil {
		return nil
	}
	if e.options.Metrics != nil {
		e.options.Metrics.Unregister(e.metrics)
	}
	e.draining.Wait() // first, so that the active generation's cache is the last to be saved
	return g.close()
}
