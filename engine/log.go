package engine

import (
	"log/slog"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/internal/requestid"
)

const logInterval = 10 * time.Second

// failureLog logs each kind of failure at most once in logInterval, because a store that is down fails
// every request. The metrics count every failure. Each generation has its own failureLog, so the names
// that a reload removes do not pile up.
type failureLog struct {
	logger    *slog.Logger
	throttles sync.Map // a *rate.Sometimes for each failureKind
}

type failureKind struct{ message, subject, name string }

// warn logs a failure, unless a like failure was logged recently. The subject is the scene or event that suffered it.
func (l *failureLog) warn(message string, subject slog.Attr, requestID string, f request.Failure) {
	l.warnEvery(logInterval, message, subject, requestID, f)
}

// warnOnce is like warn, for a mistake that lasts until the rules or their callers change.
func (l *failureLog) warnOnce(message string, subject slog.Attr, requestID string, f request.Failure) {
	l.warnEvery(math.MaxInt64, message, subject, requestID, f)
}

func (l *failureLog) warnEvery(interval time.Duration, message string, subject slog.Attr, requestID string, f request.Failure) {
	kind := failureKind{message, subject.Value.String(), f.Name}
	throttle, ok := l.throttles.Load(kind)
	if !ok {
		throttle, _ = l.throttles.LoadOrStore(kind, &rate.Sometimes{Interval: interval})
	}
	// Do holds a lock, so logging inside it would make every failing request wait for a slow logger.
	due := false
	throttle.(*rate.Sometimes).Do(func() { due = true })
	if due {
		l.logger.Warn(message, subject, "name", f.Name, "error", f.Err, requestid.Attr(requestID))
	}
}
