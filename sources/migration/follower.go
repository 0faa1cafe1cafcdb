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
	nodesPath = "nodes"
	// markInterval is how often a node looks at the stores' marks. That also keeps them from being evicted.
	markInterval = time.Second
)

// follower is the store that nodes and commands use. It keeps to the phase that an Operator sets.
type follower struct {
	store.Defaults
	*pair
	self    Node
	logger  *slog.Logger
	watch   *zookeeper.Follower
	foreign atomic.Pointer[error] // why the stores' marks cannot be followed
	looked  chan struct{}         // closed once ZooKeeper and the stores have each been asked
	stop    func()
}

func follow(p *pair, env store.Environment) *follower {
	host, _ := os.Hostname()
	f := &follower{
		pair: p, self: Node{Name: cmp.Or(env.Node, host), PID: os.Getpid(), Step: -1},
		logger: env.Logger.With("store", p.name), looked: make(chan struct{}),
	}
	p.adopted = func(s State) {
		if env.Serving {
			f.logger.Info("a migration is in a new phase", "phase", s.Phase)
		}
	}
	registration := p.node.Child(nodesPath, rand.Text())
	f.watch = zookeeper.Follow(p.node, p.name, env, func(s *zookeeper.Session, data []byte) error {
		refusal := f.hear(data)
		return cmp.Or(s.Announce(registration, encode(f.self)), zookeeper.Refusal(refusal))
	})
	p.heard = func() bool { return f.watch.Trouble() == nil }

	unpoll := env.Metrics.Poll(func() {
		env.Metrics.MigrationPhase.WithLabelValues(p.name).Set(float64(cmp.Or(p.state.Load(), &State{}).Phase))
	})
	ctx, cancel := context.WithCancel(context.Background())
	var marking sync.WaitGroup
	marking.Go(func() { f.keepMarks(ctx, env.Serving) })
	f.stop = func() {
		unpoll()
		cancel()
		marking.Wait()
		f.watch.Close()
	}
	return f
}

// hear takes what ZooKeeper holds. A node that cannot follow stays registered as it was, so that the
// migration waits for it.
func (f *follower) hear(data []byte) error {
	s, err := f.decodeState(data)
	if err != nil {
		f.logger.Error("a migration cannot be followed", "error", err)
		return err
	}
	if s.Step > 0 { // ZooKeeper may have lost its data, so the stores are asked before its silence is believed
		f.adopt(s)
	}
	f.self.Step = s.Step
	f.self.Phase = s.Phase
	return nil
}

// refusal returns why ZooKeeper or the stores are not to be followed, or nil.
func (f *follower) refusal() error {
	return cmp.Or(f.watch.Refused(), *cmp.Or(f.foreign.Load(), new(error)))
}

func (f *follower) keepMarks(ctx context.Context, repair bool) {
	select {
	case <-f.watch.Tried:
	case <-time.After(markInterval):
	}
	f.look(ctx, false)
	close(f.looked)
	for ticks := time.Tick(markInterval); ; {
		select {
		case <-ticks:
			f.look(ctx, repair)
		case <-ctx.Done():
			return
		}
	}
}

// look reads the marks, and can put back those that a store has lost or missed.
func (f *follower) look(ctx context.Context, repair bool) {
	ctx, cancel := context.WithTimeout(ctx, markInterval)
	defer cancel()
	sides := f.sides()
	marks := f.readMarks(ctx, sides...)
	f.foreign.Store(new(foreign(marks)))
	allAnswered := !slices.ContainsFunc(marks, func(m mark) bool { return m.Err != nil })
	if f.refusal() == nil && (f.heard() || allAnswered) {
		f.adopt(f.initial())
	}
	for i, m := range marks {
		if known := f.state.Load(); repair && known != nil && m.Err == nil && m.Step < known.Step {
			w := store.SwapOf(f.marker, m.Result)
			w.Bytes = encode(known)
			f.write(ctx, sides[i], w) // or else the next look does
		}
	}
}

// sides returns those that may be in use.
func (f *follower) sides() []side {
	if known := f.state.Load(); known != nil {
		return known.Phase.sides()
	}
	return []side{oldSide, newSide}
}

// phase returns the last that is known. It waits for the first attempt to learn one.
func (f *follower) phase(ctx context.Context) (Phase, error) {
	if f.state.Load() == nil {
		select {
		case <-f.looked:
		case <-ctx.Done():
		}
	}
	// The first phase is only presumed, from there being no other. A later one was given for these very stores.
	if known, refusal := f.state.Load(), f.refusal(); known != nil && (known.Step > 0 || refusal == nil) {
		return known.Phase, nil
	} else if refusal != nil {
		return 0, refusal
	}
	return 0, fmt.Errorf("its phase is not known: %w", cmp.Or(f.watch.Trouble(), errors.New("its stores have not answered yet")))
}

func (f *follower) Close() error {
	f.stop()
	return f.pair.Close()
}
