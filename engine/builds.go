package engine

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/store"
)

// manifestTimeout is how long a node waits for the manifest of builds.
const manifestTimeout = 3 * time.Second

// chooseBuild decides which build a new generation serves: next, unless that is nil. A reload keeps the running build if it can, so that a
// build which cannot be served does not hold up new rules.
func (e *Engine) chooseBuild(ctx context.Context, g *generation, p *plan.Plan, next *builds.Reading) (err error) {
	if p.BuildHomes == nil {
		return nil
	}
	g.homes, err = g.stores.Homes(p.BuildHomes)
	if err != nil {
		return err
	}
	isSame := func(a, b *store.Declaration) bool { return a.Identity() == b.Identity() }
	switch running := e.current.Load(); {
	case next != nil:
		g.builds = *next
	case running != nil && slices.EqualFunc(running.Plan.BuildHomes, p.BuildHomes, isSame):
		g.builds = running.builds
	default:
		g.builds = e.restoreIfLost(ctx, g, g.stores.ReadBuilds(p.BuildHomes))
	}
	if g.builds.Err != nil && next == nil { // The caches can still answer for the build that the node last served.
		saved := e.readSavedManifest()
		if saved != nil && (g.builds.Manifest == nil || g.builds.Manifest.Step < saved.Step) {
			g.builds.Manifest = saved
		}
	}
	g.stores.UseBuild(g.builds)
	return nil
}

func (e *Engine) savedManifest() string { return filepath.Join(e.pool.DataDir, "builds.json") }

// readSavedManifest returns the manifest of the build that the node last served, or nil if it has none that can be read.
func (e *Engine) readSavedManifest() *builds.Manifest {
	data, _ := os.ReadFile(e.savedManifest())
	saved, _ := builds.Parse(data)
	return saved
}

// restoreIfLost writes the node's saved manifest to the stores, if they have lost theirs and still have its outputs. Without a
// manifest, every built source would read as empty. restoreIfLost returns the reading to go by.
func (e *Engine) restoreIfLost(ctx context.Context, g *generation, r builds.Reading) builds.Reading {
	if r.Err != nil || r.Manifest.Step > 0 || e.options.Transient {
		return r
	}
	ctx, cancel := context.WithTimeout(ctx, manifestTimeout)
	defer cancel()
	saved := e.readSavedManifest()
	if saved == nil || !g.homes.HaveAny(ctx, saved.Served()) {
		return r
	}
	restored, err := g.homes.Change(ctx, func(m *builds.Manifest) error {
		if m.Step == 0 { // Another node may have been first.
			*m = *saved
		}
		return nil
	})
	if err != nil {
		failure := request.Failure{Name: "build", Err: err}
		g.failures.warn("the stores have lost the list of builds, and it cannot be restored", slog.Int("build", saved.InForce()), "", failure)
		return builds.Reading{Manifest: saved}
	}
	e.options.Logger.Warn("the stores had lost the list of builds, so this node has restored it", "build", restored.InForce())
	return builds.Reading{Manifest: restored}
}

// noteBuild records which build a generation serves, in a metric and in the data directory.
func (e *Engine) noteBuild(g *generation) {
	m := g.builds.Manifest
	if m == nil {
		m = &builds.Manifest{}
	}
	e.metrics.Build.Set(float64(m.InForce()))
	if m.Step == 0 || e.options.Transient {
		return
	}
	err := os.MkdirAll(e.pool.DataDir, 0o750)
	if err == nil {
		err = os.WriteFile(e.savedManifest(), m.Bytes(), 0o600) // A file that is cut short is ignored.
	}
	if err != nil {
		e.options.Logger.Warn("the list of builds cannot be saved, so a restart while storage is down could not use the caches", "error", err)
	}
}

// followBuilds switches to the build in force, if the active generation serves another. The rules stay as they are.
func (e *Engine) followBuilds(ctx context.Context) {
	g := e.acquire()
	if g == nil {
		return
	}
	next, isNew := e.readManifest(ctx, g)
	g.release()
	if !isNew {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current.Load() != g {
		return
	}
	switched, err := e.open(ctx, g.Plan, g.files, g.plugins.Clone(), &next)
	if err != nil {
		if ctx.Err() == nil {
			failure := request.Failure{Name: "build", Err: err}
			g.failures.warn("the new build cannot be served yet, so the last one stays", slog.Int("build", next.Manifest.InForce()), "", failure)
		}
		return
	}
	e.install(switched)
	e.options.Logger.Info("serving another build", "build", next.Manifest.InForce())
}

// warmForSwitch reads the models and builds the vector indexes of a generation that is to serve another build. After an error, the
// running build stays. If that build is not whole either, there is no reason to keep it, so warmForSwitch returns no error.
func (e *Engine) warmForSwitch(ctx context.Context, g *generation) error {
	canStay := func() bool { return e.current.Load().isWhole(ctx, g.builds.Manifest) }
	err := g.AwaitModels(ctx)
	if err != nil && canStay() { // The switch is tried every second, so no index is built in vain.
		return err
	}
	err = errors.Join(err, e.warm(ctx, g))
	if err == nil || ctx.Err() != nil || canStay() {
		return err
	}
	e.options.Logger.Warn("the new build is served although part of it is unavailable, since the last build is not whole", "error", err)
	return nil
}

// isWhole reports whether g has its models and vector indexes, and whether a later manifest still keeps the outputs that g serves.
func (g *generation) isWhole(ctx context.Context, later *builds.Manifest) bool {
	isKept := g.builds.Manifest != nil && later.Keeps(g.builds.Manifest.Served())
	return isKept && g.AwaitModels(ctx) == nil && g.Reader.BuildIndexes(ctx) == nil
}

// readManifest reads the manifest of builds. isNew reports whether it has other outputs in force than those that g serves.
func (e *Engine) readManifest(ctx context.Context, g *generation) (r builds.Reading, isNew bool) {
	if g.homes == nil {
		return r, false
	}
	ctx, cancel := context.WithTimeout(ctx, manifestTimeout)
	defer cancel()
	r = e.restoreIfLost(ctx, g, g.homes.Read(ctx))
	held := g.builds.Manifest
	switch {
	case r.Manifest == nil:
		return r, false
	case held == nil:
		return r, true
	case r.Err != nil && r.Manifest.Step < held.Step: // The store that has the latest manifest is down.
		return r, false
	}
	return r, !maps.Equal(r.Manifest.Served(), held.Served())
}
