// Package poller keeps something in memory up to date from the background, so that no request waits for storage.
package poller

import (
	"context"
	"time"
)

// Poller calls a function again and again, until it is closed.
type Poller struct {
	stop            context.CancelFunc
	polled, stopped chan struct{} // closed after the first poll and the last poll
}

// Start calls poll at once, and then once in each period. Closing the Poller cancels poll's context.
func Start(period time.Duration, poll func(context.Context)) *Poller {
	ctx, stop := context.WithCancel(context.Background())
	p := &Poller{stop: stop, polled: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(p.stopped)
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		poll(ctx)
		close(p.polled)
		for {
			select {
			case <-ticker.C:
				poll(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	return p
}

// Warm waits for the first poll. It never fails: a poll logs its own errors, and pages can be served without its result.
func (p *Poller) Warm(ctx context.Context) error {
	select {
	case <-p.polled:
	case <-ctx.Done():
	}
	return nil
}

// Close stops the polling, and waits for a poll that is under way.
func (p *Poller) Close() error {
	p.stop()
	<-p.stopped
	return nil
}
