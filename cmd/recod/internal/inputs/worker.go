package inputs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/setaside"
	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/input"
)

const (
	// batchInterval spaces the batches of a node that is keeping up, since each writes the counters that all events share.
	batchInterval = 200 * time.Millisecond
	// retryPause is the time between two attempts at something that failed.
	retryPause = time.Second
	// stopTimeout is how long a worker that is told to stop has for the batch that is under way.
	stopTimeout = 10 * time.Second
	// logInterval is the least time between two lines of the log about one kind of trouble.
	logInterval = 10 * time.Second
)

// worker consumes one input, for as long as reloads keep its queue.
type worker struct {
	name    string
	queue   input.Queue
	engine  *engine.Engine
	metrics *metrics.Set
	logger  *slog.Logger
	aside   *setaside.Folder
	decoder decoder

	// badRun is how many messages have been set aside since one was stored. Only the consuming goroutine uses it.
	badRun  int
	retries chan struct{} // asks for the messages that were set aside to be tried again

	waitLog, asideLog, queueLog rate.Sometimes

	stop func() // returns once the worker has stopped
}

func newWorker(e *engine.Engine, in *plan.EventInput, dataDir string, logger *slog.Logger) *worker {
	logger = logger.With("input", in.Name)
	return &worker{
		name: in.Name, queue: in.Queue, engine: e, metrics: e.Metrics(), logger: logger,
		aside: setaside.Open(dataDir, in.Name), decoder: decoder{logger: logger}, retries: make(chan struct{}, 1),
		waitLog:  rate.Sometimes{Interval: logInterval},
		asideLog: rate.Sometimes{Interval: logInterval},
		queueLog: rate.Sometimes{Interval: logInterval},
	}
}

func (w *worker) start(ctx context.Context) {
	releaseSeries := w.metrics.Keep(metrics.Label{Name: "input", Value: w.name})
	for _, result := range []string{stored, setAside, skipped} {
		w.count(result, 0) // so that the first increase shows
	}
	w.logger.Info("consuming", "from", w.queue.String())
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	measured := make(chan struct{})
	running.Go(func() { w.keepMeasuring(ctx, sync.OnceFunc(func() { close(measured) })) })
	running.Go(func() { w.keepRetrying(ctx) })
	running.Go(func() {
		<-measured // The first measurement reports messages that expired unread, which the first commit would hide.
		w.keepConsuming(ctx)
	})
	w.stop = func() {
		cancel()
		running.Wait()
		releaseSeries()
	}
}

// declarationIn returns the worker's input as a plan has it. It returns nil if the plan has removed the input, or changed its queue.
func (w *worker) declarationIn(p *plan.Plan) *plan.EventInput {
	if p == nil {
		return nil
	}
	in, err := p.Input(w.name)
	if err != nil || in.Queue != w.queue {
		return nil
	}
	return in
}

// The results of messages, as the metrics spell them.
const (
	stored   = "stored"
	setAside = "set_aside"
	skipped  = "skipped"
)

func (w *worker) count(result string, messages int) {
	w.metrics.InputMessages.WithLabelValues(w.name, result).Add(float64(messages))
}

// keepConsuming joins the queue afresh after any trouble. What was not committed is then delivered again.
func (w *worker) keepConsuming(ctx context.Context) {
	for ctx.Err() == nil {
		err := w.consume(ctx)
		if ctx.Err() == nil {
			w.logger.Warn("the input will start again from its last commit", "error", err)
		}
		clock.Sleep(ctx, 5*retryPause)
	}
}

// consume joins the queue, and stores its messages until something fails or ctx ends.
func (w *worker) consume(ctx context.Context) error {
	consumer, err := w.queue.Join(w.logger)
	if err != nil {
		return err
	}
	defer consumer.Close()
	// A batch that has begun is finished, so that a clean stop leaves nothing to deliver again.
	finishing, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopTimeout, abort) })()
	for ctx.Err() == nil {
		messages, err := consumer.Poll(ctx, limit.InputBatch)
		if err != nil {
			return err
		}
		began := time.Now()
		done, failure := w.storeBatch(finishing, ctx, messages)
		if err := consumer.Commit(finishing, done); err != nil {
			return err
		}
		if failure != nil {
			return failure
		}
		if len(messages) < limit.InputBatch/4 {
			clock.Sleep(ctx, batchInterval-time.Since(began))
		}
	}
	return nil
}
