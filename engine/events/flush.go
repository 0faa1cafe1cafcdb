package events

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/sources/tier"
)

const (
	// flushInterval is how often sums are written, and also how long a flush may run before events wait for it.
	// So the sums that storage lacks never span more than a second.
	flushInterval = 500 * time.Millisecond
	// lastFlushTimeout is how long a node that is stopping tries to write its sums.
	lastFlushTimeout = 10 * time.Second
)

var errNoRoom = fmt.Errorf("storage is failing, and the node already holds the limit of %d unwritten counts", limit.PendingCounts)

// flusher writes the sums of one source, and holds events back while storage does not keep up.
type flusher struct {
	editor   *tier.Editor
	flushing *semaphore.Weighted
	failing  atomic.Bool // the last flush failed
	// running is the flush that is under way, unless storage is failing. Waiting for a store that is down would only turn
	// events away, while the node can keep their counts until the store is back.
	running atomic.Pointer[runningFlush]
}

type runningFlush struct {
	began time.Time
	ended chan struct{}
}

func newFlusher(editor *tier.Editor) *flusher {
	return &flusher{editor: editor, flushing: semaphore.NewWeighted(1)}
}

// flush writes the sums, if there are at least the given number once no other flush is running.
func (f *flusher) flush(ctx context.Context, least int) error {
	if err := f.flushing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.flushing.Release(1)
	if f.editor.Pending() < least {
		return nil
	}
	if !f.failing.Load() {
		running := &runningFlush{time.Now(), make(chan struct{})}
		f.running.Store(running)
		defer close(running.ended)
		defer f.running.Store(nil)
	}
	err := f.editor.Flush(ctx)
	f.failing.Store(err != nil)
	return err
}

// awaitRoom returns once the node may take more additions.
func (f *flusher) awaitRoom(ctx context.Context) error {
	if running := f.running.Load(); running != nil && time.Since(running.began) > flushInterval {
		select {
		case <-running.ended:
		case <-ctx.Done():
			return fmt.Errorf("waiting for earlier counts to be written: %w", ctx.Err())
		}
	}
	switch {
	case f.editor.Pending() < limit.PendingCounts:
		return nil
	case f.failing.Load():
		return errNoRoom
	}
	// The flush is for every event's sums, so it must not end with this event's time.
	return f.flush(context.WithoutCancel(ctx), limit.PendingCounts)
}

// KeepFlushing writes the node's sums twice a second, each source by itself. The function that it returns stops that, and
// writes the last sums. No event may be running then.
func (r *Recorder) KeepFlushing(logger *slog.Logger, m *metrics.Set) (stop func()) {
	stopping := make(chan struct{})
	var all sync.WaitGroup
	for s, f := range r.flushers {
		all.Go(func() { f.run(stopping, s.Name, logger, m) })
	}
	return func() {
		close(stopping)
		all.Wait()
	}
}

func (f *flusher) run(stopping <-chan struct{}, source string, logger *slog.Logger, m *metrics.Set) {
	failures := m.CounterFlushes.WithLabelValues(source, "failure")
	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	for wasFailing := false; ; {
		select {
		case <-ticker.C:
		case <-stopping:
			f.flushLast(source, logger)
			return
		}
		err := f.flush(context.Background(), 0)
		m.CounterPending.WithLabelValues(source).Set(float64(f.editor.Pending()))
		switch {
		case err != nil && !wasFailing:
			logger.Error("counts cannot be added to storage; the node keeps them, and tries again", "source", source, "error", err)
		case err == nil && wasFailing:
			logger.Info("counts are being added to storage again", "source", source)
		}
		wasFailing = err != nil
		if wasFailing {
			failures.Inc()
		} else {
			m.CounterFlushes.WithLabelValues(source, "ok").Inc()
		}
	}
}

// flushLast tries for a while to write the sums. Any that are left pass to the next rules, or are reported as lost when the
// stores close.
func (f *flusher) flushLast(source string, logger *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.Background(), lastFlushTimeout)
	defer cancel()
	var err error // Retry would return the context's error in place of the store's.
	_, _ = backoff.Retry(ctx, func() (any, error) {
		err = f.flush(ctx, 0)
		if errors.Is(err, tier.ErrUndecodable) {
			return nil, backoff.Permanent(err)
		}
		return nil, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(flushInterval)))
	if err != nil {
		logger.Error("counts cannot be added to storage", "source", source, "error", err)
	}
}
