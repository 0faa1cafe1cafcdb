package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/recod/recod/internal/requestid"
	"github.com/recod/recod/internal/tracing"
)

const (
	// A slow store makes every request slow, so the slow log has a rate, in lines a second, and a burst.
	slowLinesRate, slowLinesBurst = 1, 10
	// slowLineSpans is how many spans one line lists.
	slowLineSpans = 40
)

// slowLog logs the requests that take too long, each with its own reads and steps.
type slowLog struct {
	threshold time.Duration
	logger    *slog.Logger
	limiter   *rate.Limiter
	skipped   atomic.Int64 // the slow requests since the last line
}

// newSlowLog returns nil if the threshold is 0.
func newSlowLog(threshold time.Duration, logger *slog.Logger) *slowLog {
	if threshold == 0 {
		return nil
	}
	return &slowLog{threshold: threshold, logger: logger, limiter: rate.NewLimiter(slowLinesRate, slowLinesBurst)}
}

// consider logs a request that has just been answered, if it was slow.
func (l *slowLog) consider(t *tracing.Trace, requestID, route string, status int) {
	took := t.Elapsed()
	if took < l.threshold {
		return
	}
	if !l.limiter.Allow() {
		l.skipped.Add(1)
		return
	}
	summary := t.Summary()
	line := []any{requestid.Attr(requestID), "route", route, "status", status, "ms", milliseconds(took)}
	if link, isSampled := t.Root().Link(); isSampled {
		line = append(line, "trace_id", link.TraceID().String())
	}
	if summary.Scene != "" {
		line = append(line, "scene", summary.Scene)
	}
	if len(summary.Events) > 0 {
		line = append(line, "events", summary.Events)
	}
	if len(summary.Degraded) > 0 {
		line = append(line, "degraded", summary.Degraded)
	}
	listed := longest(summary.Work, slowLineSpans)
	line = append(line, "spans", listed)
	if omitted := summary.Dropped + len(summary.Work) - len(listed); omitted > 0 {
		line = append(line, "spans_omitted", omitted)
	}
	if skipped := l.skipped.Swap(0); skipped > 0 {
		line = append(line, "requests_skipped", skipped)
	}
	l.logger.Warn("slow request", line...)
}

// longest returns the spans that took longest, in the order in which they began. It reorders its argument.
func longest(spans []tracing.Work, most int) timeline {
	if len(spans) > most {
		slices.SortFunc(spans, func(a, b tracing.Work) int { return cmp.Compare(b.Took, a.Took) })
		spans = spans[:most]
		slices.SortFunc(spans, func(a, b tracing.Work) int { return cmp.Compare(a.Start, b.Start) })
	}
	return spans
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// timeline is a request's spans, as one value of a log line.
type timeline []tracing.Work

// MarshalText gives the form for --log-format text.
func (t timeline) MarshalText() (text []byte, _ error) {
	for i, w := range t {
		if i > 0 {
			text = append(text, "; "...)
		}
		text = fmt.Appendf(text, "%s at=%v ms=%v", w.Title(), milliseconds(w.Start), milliseconds(w.Took))
		for name, count := range w.Counts {
			text = fmt.Appendf(text, " %s=%d", name, count)
		}
		if w.Error != "" {
			text = fmt.Appendf(text, " error=%s", w.Error)
		}
		if !w.Ended {
			text = append(text, " unfinished"...)
		}
	}
	return text, nil
}

// MarshalJSON gives the form for --log-format json.
func (t timeline) MarshalJSON() ([]byte, error) {
	spans := make([]map[string]any, len(t))
	for i, w := range t {
		spans[i] = map[string]any{"name": w.Title(), "at": milliseconds(w.Start), "ms": milliseconds(w.Took)}
		for name, count := range w.Counts {
			spans[i][name] = count
		}
		if w.Error != "" {
			spans[i]["error"] = w.Error
		}
		if !w.Ended {
			spans[i]["unfinished"] = true
		}
	}
	return json.Marshal(spans)
}
