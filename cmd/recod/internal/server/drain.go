package server

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// lifecycle follows a daemon from serving to stopping. Between the two is the drain, when the daemon is unready but
// still serves, so that a balancer can take it out before its port closes.
type lifecycle struct {
	drainDelay time.Duration
	logger     *slog.Logger

	serving, draining atomic.Bool
}

func (l *lifecycle) ready() bool { return l.serving.Load() && !l.draining.Load() }

// untilStopped returns a context that ends on Ctrl-C, or after the drain that SIGTERM starts. A signal during the
// drain cuts the drain short. Once the context has ended, a signal ends the process at once.
func (l *lifecycle) untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer cancel()
		defer signal.Stop(signals)
		select {
		case <-ctx.Done():
		case received := <-signals:
			// No balancer sends requests to a daemon that has never been ready.
			if received == syscall.SIGTERM && l.serving.Load() && l.drainDelay > 0 {
				l.drain(ctx, signals)
			}
		}
	}()
	return ctx, cancel
}

func (l *lifecycle) drain(ctx context.Context, signals <-chan os.Signal) {
	l.draining.Store(true)
	l.logger.Info("draining", "delay", l.drainDelay.String())
	select {
	case <-time.After(l.drainDelay):
	case <-signals:
	case <-ctx.Done():
	}
}

// before returns a handler that, during the drain, tells each client to close its connection after the answer.
// Server.SetKeepAlivesEnabled would also close the idle connections, and so fail a request that is on its way.
func (l *lifecycle) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.draining.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}
