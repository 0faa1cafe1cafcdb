package migration

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/store"
)

const (
	// nodesPath is the znode, under the migration's own, in which the nodes register.
	nodesPath = "nodes"
	// markerInterval is how often a node reads the phase markers. The reads also keep the markers from being evicted.
	markerInterval = time.Second
)

// follower is the store.Store that nodes and commands use. It follows the phase that an Operator sets.
type follower struct {
	store.Defaults
	*pair
	self   Node
	logger *slog.Logger
	watch  *zookeeper.Follower
	// markerError is why the phase markers cannot be followed. It may point to a nil error.
	markerError atomic.Pointer[error]
	// firstCheckDone is closed once ZooKeeper and the stores have each been asked for the phase.
	firstCheckDone chan struct{}
	stop           func()
}

// follow registers this process in ZooKeeper, and starts watching ZooKeeper and the markers for changes of phase.
func follow(p *pair, env store.Environment) *follower {
	host, _ := os.Hostname()
	f := &follower{
		pair:           p,
		self:           Node{Name: cmp.Or(env.Node, host), PID: os.Getpid(), Step: -1},
		logger:         env.Logger.With("store", p.name),
		firstCheckDone: make(chan struct{}),
	}
	p.onAdopt = func(s State) {
		if env.Serving {
			f.logger.Info("a migration is in a new phase", "phase", s.Phase)
		}
	}
	registration := p.node.Child(nodesPath, rand.Text())
	f.watch = zookeeper.Follow(p.node, p.name, env, func(s *zookeeper.Session, data []byte) error {
		refusal := f.applyPublished(data)
		return cmp.Or(s.PutEphemeral(registration, encode(f.self)), zookeeper.Refusal(refusal))
	})
	p.isWatching = func() bool { return f.watch.Err() == nil }

	stopMetrics := env.Metrics.Poll(func() {
		env.Metrics.MigrationPhase.WithLabelValues(p.name).Set(float64(cmp.Or(p.state.Load(), &State{}).Phase))
	})
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() { f.pollMarkers(ctx, env.Serving) })
	f.stop = func() {
		stopMetrics()
		cancel()
		polling.Wait()
		f.watch.Close()
	}
	return f
}

// applyPublished adopts and acknowledges the state that ZooKeeper holds. If the state is invalid, the node keeps its
// old registration, so that the migration waits for the node.
func (f *follower) applyPublished(data []byte) error {
	s, err := f.decodeState(data)
	if err != nil {
		f.logger.Error("a migration's state in ZooKeeper is invalid, and is ignored", "error", err)
		return err
	}
	// ZooKeeper may have lost its data, so the initial state is adopted only after the markers are read.
	if s.Step > 0 {
		f.adopt(s)
	}
	f.self.Step = s.Step
	f.self.Phase = s.Phase
	return nil
}

// refusal returns why the state in ZooKeeper or in the markers must not be followed, or nil.
func (f *follower) refusal() error {
	return cmp.Or(f.watch.Refused(), *cmp.Or(f.markerError.Load(), new(error)))
}

// pollMarkers calls checkMarkers every markerInterval until ctx ends.
func (f *follower) pollMarkers(ctx context.Context, repair bool) {
	select {
	case <-f.watch.FirstAttemptDone:
	case <-time.After(markerInterval):
	}
	f.checkMarkers(ctx, false)
	close(f.firstCheckDone)
	for ticks := time.Tick(markerInterval); ; {
		select {
		case <-ticks:
			f.checkMarkers(ctx, repair)
		case <-ctx.Done():
			return
		}
	}
}

// checkMarkers reads the phase markers. With repair, it rewrites any marker that is missing or out of date.
func (f *follower) checkMarkers(ctx context.Context, repair bool) {
	ctx, cancel := context.WithTimeout(ctx, markerInterval)
	defer cancel()
	sides := f.sides()
	markers := f.readMarkers(ctx, sides...)
	f.markerError.Store(new(invalidMarkerError(markers)))
	allAnswered := !slices.ContainsFunc(markers, func(m marker) bool { return m.Err != nil })
	if f.refusal() == nil && (f.isWatching() || allAnswered) {
		f.adopt(f.initial())
	}
	for i, m := range markers {
		if known := f.state.Load(); repair && known != nil && m.Err == nil && m.Step < known.Step {
			w := store.SwapOf(f.markerKey, m.Result)
			w.Bytes = encode(known)
			// If this write fails, the next check tries again.
			f.write(ctx, sides[i], w)
		}
	}
}

// sides returns the sides that the phase uses, or both sides while the phase is unknown.
func (f *follower) sides() []side {
	if known := f.state.Load(); known != nil {
		return known.Phase.sides()
	}
	return []side{oldSide, newSide}
}

// phase returns the last known phase. If no phase is known, it waits for the first attempt to learn the phase.
func (f *follower) phase(ctx context.Context) (Phase, error) {
	if f.state.Load() == nil {
		select {
		case <-f.firstCheckDone:
		case <-ctx.Done():
		}
	}
	known := f.state.Load()
	refusal := f.refusal()
	// The initial state is only presumed, so a refusal overrides it. A later state was set for these very stores.
	if known != nil && (known.Step > 0 || refusal == nil) {
		return known.Phase, nil
	}
	if refusal != nil {
		return 0, refusal
	}
	return 0, fmt.Errorf("its phase is not known: %w", cmp.Or(f.watch.Err(), errors.New("its stores have not answered yet")))
}

func (f *follower) Close() error {
	f.stop()
	return f.pair.Close()
}
