package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/sources/store"
)

// Follower watches one node through any number of sessions.
type Follower struct {
	// Tried is closed once the node has been read, or the first attempt has failed.
	Tried <-chan struct{}

	trouble atomic.Pointer[error] // nil while it is connected
	refused atomic.Pointer[error] // of what the node last held
	logger  *slog.Logger
	stop    func()
}

var errConnecting = errors.New("ZooKeeper has not answered yet")

type refusal struct{ error }

// Refusal marks an error, if there is one, as that of what the node holds.
func Refusal(err error) error {
	if err == nil {
		return nil
	}
	return refusal{err}
}

// Follow calls changed with what a node holds, or nil, at the start of each session and after each change.
// An error ends that session, unless it is a Refusal. The log and the metrics know it by the name of its store.
func Follow(node Node, name string, env store.Environment, changed func(*Session, []byte) error) *Follower {
	ctx, cancel := context.WithCancel(context.Background())
	tried, endTry := context.WithCancel(ctx)
	f := &Follower{Tried: tried.Done(), logger: env.Logger.With("store", name)}
	f.trouble.Store(&errConnecting)
	unpoll := env.Metrics.Poll(func() { env.Metrics.ZooKeeperConnected.WithLabelValues(name).Set(metrics.Flag(f.Trouble() == nil)) })
	var running sync.WaitGroup
	f.stop = func() {
		unpoll()
		cancel()
		running.Wait()
	}
	running.Go(func() {
		defer endTry()
		for ctx.Err() == nil {
			s, err := Dial(ctx, node.Servers)
			if err == nil {
				err = s.Watch(node.Path, func(data []byte) error {
					err := changed(s, data)
					if refused, ok := errors.AsType[refusal](err); ok {
						f.refused.Store(&refused.error)
						err = nil
					} else if err == nil {
						f.refused.Store(nil)
					}
					if ctx.Err() == nil {
						f.note(err)
					}
					endTry()
					return err
				})
				s.Close()
			}
			if ctx.Err() == nil {
				f.note(err)
			}
			endTry()
			select {
			case <-time.After(100*time.Millisecond + rand.N(time.Second)): // so that a fleet does not return all at once
			case <-ctx.Done():
			}
		}
	})
	return f
}

func (f *Follower) note(err error) {
	now := &err
	if err == nil {
		now = nil
	}
	switch before := f.trouble.Swap(now); {
	case err != nil && (before == nil || before == &errConnecting):
		f.logger.Warn("going on without ZooKeeper", "error", err)
	case err == nil && before != nil && before != &errConnecting:
		f.logger.Info("ZooKeeper answers again")
	}
}

// Trouble returns why changes may go unseen, or nil.
func (f *Follower) Trouble() error {
	if err := f.trouble.Load(); err != nil {
		return *err
	}
	return f.Refused()
}

// Refused returns the Refusal of what the node last held, or nil.
func (f *Follower) Refused() error { return *cmp.Or(f.refused.Load(), new(error)) }

// Close returns once the session has ended, and changed will not be called again.
func (f *Follower) Close() { f.stop() }
