package zookeeper

import (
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

// Follower watches one node, and dials a new session whenever its session ends.
type Follower struct {
	// FirstAttemptDone is closed once the node has been read, or the first attempt has failed.
	FirstAttemptDone <-chan struct{}

	connectionErr atomic.Pointer[error] // why there is no working session, or nil
	refused       atomic.Pointer[error] // why the node's latest data was refused, or nil
	logger        *slog.Logger
	stop          func()
}

var errConnecting = errors.New("ZooKeeper has not answered yet")

type refusal struct{ error }

// Refusal marks an error as a rejection of the node's data, so that Follow keeps its session. Refusal(nil) is nil.
func Refusal(err error) error {
	if err == nil {
		return nil
	}
	return refusal{err}
}

// Follow watches a node in the background. It calls changed with the node's data at the start of each session and after
// each change. The data is nil if the node does not exist. An error from changed ends the session, unless the error is
// a Refusal. The name is the store's, and labels the log and the metrics.
func Follow(node Node, name string, env store.Environment, changed func(*Session, []byte) error) *Follower {
	ctx, cancel := context.WithCancel(context.Background())
	tried, markTried := context.WithCancel(ctx)
	f := &Follower{FirstAttemptDone: tried.Done(), logger: env.Logger.With("store", name)}
	f.connectionErr.Store(&errConnecting)
	stopPolling := env.Metrics.Poll(func() { env.Metrics.ZooKeeperConnected.WithLabelValues(name).Set(metrics.Flag(f.Err() == nil)) })
	var running sync.WaitGroup
	f.stop = func() {
		stopPolling()
		cancel()
		running.Wait()
	}
	running.Go(func() {
		defer markTried()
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
						f.recordState(err)
					}
					markTried()
					return err
				})
				s.Close()
			}
			if ctx.Err() == nil {
				f.recordState(err)
			}
			markTried()
			select {
			case <-time.After(100*time.Millisecond + rand.N(time.Second)): // jitter keeps a fleet from reconnecting all at once
			case <-ctx.Done():
			}
		}
	})
	return f
}

// recordState records why the session failed, or nil for a working session. It logs each loss and recovery once.
func (f *Follower) recordState(err error) {
	now := &err
	if err == nil {
		now = nil
	}
	before := f.connectionErr.Swap(now)
	switch {
	case err != nil && (before == nil || before == &errConnecting):
		f.logger.Warn("ZooKeeper is unavailable; continuing without it", "error", err)
	case err == nil && before != nil && before != &errConnecting:
		f.logger.Info("ZooKeeper answers again")
	}
}

// Err returns why the follower may be out of date: it has no session, or the node's data was refused. Otherwise
// Err returns nil.
func (f *Follower) Err() error {
	if err := f.connectionErr.Load(); err != nil {
		return *err
	}
	return f.Refused()
}

// Refused returns why the node's latest data was refused, or nil if the data was accepted.
func (f *Follower) Refused() error {
	if err := f.refused.Load(); err != nil {
		return *err
	}
	return nil
}

// Close stops the follower and waits for its session to end. The callback of Follow is not called afterwards.
func (f *Follower) Close() { f.stop() }
