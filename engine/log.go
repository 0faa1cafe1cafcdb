package engine

import (
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/recod/recod/engine/internal/request"
)

const logInterval = 10 * time.Second

// throttledLog logs each kind of failure at most once in an interval: a store that is down fails
// every request. The metrics count them all.
type throttledLog struct {
	logger *slog.Logger
	mu     sync.Mutex
	last   map[[3]string]time.Time
}

func (l *throttledLog) warn(message string, of slog.Attr, f request.Failure) {
	kind := [3]string{message, of.Value.String(), f.Name}
	now := time.Now()
	l.mu.Lock()
	due := now.Sub(l.last[kind]) >= logInterval
	if due {
		if l.last == nil {
			l.last = map[[3]string]time.Time{}
		}
		// Forget old entries, so that scenes which a reload has removed do not pile up.
		maps.DeleteFunc(l.last, func(_ [3]string, at time.Time) bool { return now.Sub(at) >= logInterval })
		l.last[kind] = now
	}
	l.mu.Unlock()
	if due {
		l.logger.Warn(message, of, "name", f.Name, "error", f.Err)
	}
}
