package inputs

import (
	"context"
	"slices"
	"time"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/sources/input"
)

const (
	// measureInterval is the longest time between two measurements of the lag. The alarms' `every` can shorten it.
	measureInterval = 5 * time.Second
	measureTimeout  = 10 * time.Second
	// mostSamples bounds the memory of a backlog.
	mostSamples = 256
)

// keepMeasuring sets the input's gauges until ctx ends. It calls measured after each attempt.
func (w *worker) keepMeasuring(ctx context.Context, measured func()) {
	defer measured()
	var behind backlog
	for ctx.Err() == nil {
		err := w.measure(ctx, &behind, measured)
		if ctx.Err() != nil {
			return
		}
		w.metrics.InputUp.WithLabelValues(w.name).Set(0)
		w.queueLog.Do(func() { w.logger.Error("the input's queue cannot be read", "from", w.queue.String(), "error", err) })
		measured()
		w.awaitMeasurement(ctx)
	}
}

// measure sets the gauges again and again, until that fails.
func (w *worker) measure(ctx context.Context, behind *backlog, measured func()) error {
	meter, err := w.queue.Watch(w.logger)
	if err != nil {
		return err
	}
	defer meter.Close()
	for {
		attempt, cancel := context.WithTimeout(ctx, measureTimeout)
		progress, err := meter.Measure(attempt)
		cancel()
		if err != nil {
			return err
		}
		messages, age := behind.update(progress, time.Now())
		w.metrics.InputUp.WithLabelValues(w.name).Set(1)
		w.metrics.InputLagMessages.WithLabelValues(w.name).Set(float64(messages))
		w.metrics.InputLagSeconds.WithLabelValues(w.name).Set(age.Seconds())
		measured()
		w.awaitMeasurement(ctx)
	}
}

func (w *worker) awaitMeasurement(ctx context.Context) {
	interval := measureInterval
	if p := activePlan(w.engine); p != nil {
		interval = min(interval, p.Alarms.Every)
	}
	clock.Sleep(ctx, interval)
}

// backlog works out how long messages have waited, from the ends that the partitions had at earlier times. The messages' own
// timestamps would not do, because their senders choose them.
type backlog struct {
	samples []sample // those that still have an uncommitted message, oldest first
}

type sample struct {
	at       time.Time
	progress input.Progress
}

// update returns the number of uncommitted messages, and for how long the oldest of them is known to have been there.
func (b *backlog) update(progress input.Progress, now time.Time) (messages int64, age time.Duration) {
	for _, span := range progress {
		messages += span.End - span.Next
	}
	if len(b.samples) == mostSamples {
		b.thin()
	}
	b.samples = slices.DeleteFunc(append(b.samples, sample{now, progress}), func(s sample) bool { return s.isCommittedIn(progress) })
	if len(b.samples) == 0 {
		return messages, 0
	}
	return messages, now.Sub(b.samples[0].at)
}

// thin drops every second sample.
func (b *backlog) thin() {
	for i := range len(b.samples) / 2 {
		b.samples[i] = b.samples[2*i]
	}
	b.samples = b.samples[:len(b.samples)/2]
}

func (s sample) isCommittedIn(progress input.Progress) bool {
	for partition, then := range s.progress {
		// A partition's end goes back if its topic is made afresh.
		if now := progress[partition]; now.Next < min(then.End, now.End) {
			return false
		}
	}
	return true
}
