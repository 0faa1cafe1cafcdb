// Package nearest keeps a node's copy of a vector index. It builds the index from storage, and then follows the change logs, so
// no request waits for either.
package nearest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/changelog"
	"github.com/recod/recod/sources/internal/retry"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
	"github.com/recod/recod/vectors"
)

// These bound the pauses between builds that fail. A build reads every record, and a store that is struggling gets one from each node.
const firstRetryPause, longestRetryPause = 2 * time.Second, time.Minute

// Source is the storage that an index is built from.
type Source struct {
	Declared *plan.VectorIndex
	// List returns the distinct ids of the records that may have a vector.
	List func(context.Context) ([]string, error)
	// Records reads each of the declared Records.
	Records []Records
	Logs    []*changelog.Log
}

// Records reads the indexed fields of one source's records.
type Records struct {
	// Schema has the indexed fields. In the first of an index's Records, the vector follows them.
	Schema *value.Schema
	// Read returns a cell for each id. The cell of a record that cannot be decoded has failed.
	Read func(ctx context.Context, ids []string) ([]*value.Cell, error)
}

// Copy is a node's copy of an index. It reads nothing until it is first asked for a snapshot.
type Copy struct {
	source Source
	env    store.Environment

	start   func()
	stop    context.CancelFunc
	stopped <-chan struct{}
	running sync.WaitGroup
	tried   chan struct{} // closed once the first build has ended
	current atomic.Pointer[outcome]

	polls, rebuilds *time.Ticker
	maxAge          atomic.Int64
	// These ask the Copy's goroutines for work, and each holds one request.
	catchUpSoon, rebuildSoon chan struct{}

	updating sync.Mutex // held to use state, and so while storage is read
	state    *state     // nil until a build succeeds

	mu sync.Mutex // held to change current and to use what follows, and never while storage is read
	// caughtUp is closed at the end of the next catch-up to begin.
	caughtUp chan struct{}
	// changedInBuild has the ids that have changed since the build under way began. It is nil between builds. The new index reads
	// them again, since a log may be reset before it is read.
	changedInBuild map[string]bool
	// erased has the ids that Forget was given and that state has not read since. They are kept out of what is published.
	erased []string
}

// outcome is the snapshot to search, if there is one, and the error of the last attempt to update it.
type outcome struct {
	snapshot *Snapshot
	err      error
}

// NewCopy returns a Copy, which the caller must close.
func NewCopy(source Source, env store.Environment) *Copy {
	ctx, stop := context.WithCancel(context.Background())
	c := &Copy{
		source: source, env: env, stop: stop, stopped: ctx.Done(), tried: make(chan struct{}),
		catchUpSoon: make(chan struct{}, 1), rebuildSoon: make(chan struct{}, 1), caughtUp: make(chan struct{}),
		polls: time.NewTicker(time.Hour), rebuilds: time.NewTicker(time.Hour),
	}
	c.Schedule(source.Declared)
	c.current.Store(&outcome{err: errors.New("the index has not been built yet")})
	c.start = sync.OnceFunc(func() {
		c.running.Go(func() { c.keepRebuilding(ctx) })
		c.running.Go(func() { c.keepPolling(ctx) })
	})
	return c
}

// Schedule makes the Copy go by the Refresh and the MaxAge of some rules.
func (c *Copy) Schedule(declared *plan.VectorIndex) {
	c.polls.Reset(declared.Refresh / 2) // The other half is for reading what has changed.
	// Otherwise frequent reloads would put off every rebuild.
	if c.maxAge.Swap(int64(declared.MaxAge)) != int64(declared.MaxAge) {
		c.rebuilds.Reset(declared.MaxAge)
	}
}

// Close stops the Copy's work, and waits for it to end.
func (c *Copy) Close() error {
	c.stop()
	c.running.Wait()
	c.polls.Stop()
	c.rebuilds.Stop()
	return nil
}

// Current returns the index as it is, or nil if it has not been built or has left out every vector.
func (c *Copy) Current() *Snapshot {
	snapshot := c.current.Load().snapshot
	if snapshot == nil || snapshot.failure() != nil {
		return nil
	}
	return snapshot
}

// Start begins the first build, unless it has begun.
func (c *Copy) Start() { c.start() }

// Await is like Current, but starts the first build and waits for it to end. If there is no index, it returns the reason.
func (c *Copy) Await(ctx context.Context) (*Snapshot, error) {
	c.start()
	select {
	case <-c.tried:
	case <-ctx.Done():
		return nil, fmt.Errorf("the index of %s is still being built: %w", c.source.Declared.Name, ctx.Err())
	}
	current := c.current.Load()
	if current.snapshot == nil {
		return nil, fmt.Errorf("the index of %s could not be built: %w", c.source.Declared.Name, current.err)
	}
	if err := current.snapshot.failure(); err != nil {
		return nil, fmt.Errorf("the index of %s cannot be searched: %w", c.source.Declared.Name, err)
	}
	return current.snapshot, nil
}

// Follows reports whether the Copy reads a log.
func (c *Copy) Follows(log *changelog.Log) bool { return slices.Contains(c.source.Logs, log) }

// CatchUp has the Copy apply the changes that the logs have now, and waits for that until ctx ends. The Copy's own goroutine reads
// them, so a caller that leaves discards nothing.
func (c *Copy) CatchUp(ctx context.Context) {
	c.mu.Lock()
	caughtUp := c.caughtUp
	c.mu.Unlock()
	ask(c.catchUpSoon)
	if c.current.Load().snapshot == nil { // The index has not been built, and perhaps no goroutine runs.
		return
	}
	select {
	case <-caughtUp:
	case <-c.stopped:
	case <-ctx.Done():
	}
}

// Forget removes items whose records have been erased, from the index and from any build under way. It does not wait for storage.
// The items are then read again, since one may have lost only a record that `where` reads, or have been written since.
func (c *Copy) Forget(ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.current.Load()
	c.current.Store(&outcome{snapshot: before.snapshot.without(ids), err: before.err})
	c.erased = append(c.erased, ids...)
	c.noteForBuild(ids)
	ask(c.catchUpSoon)
}

// ask leaves a request in a channel, unless one is waiting there.
func ask(requests chan<- struct{}) {
	select {
	case requests <- struct{}{}:
	default:
	}
}

func (c *Copy) keepPolling(ctx context.Context) {
	for {
		select {
		case <-c.polls.C:
		case <-c.catchUpSoon:
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		caughtUp := c.caughtUp
		c.caughtUp = make(chan struct{})
		c.mu.Unlock()
		c.poll(ctx)
		close(caughtUp)
	}
}

// poll applies the changes that the logs have. If that fails, the index stays as it is until the next poll.
func (c *Copy) poll(ctx context.Context) {
	c.updating.Lock()
	defer c.updating.Unlock()
	if c.state != nil {
		c.publish(ctx, c.update(ctx, c.state, nil))
	}
	if c.state == nil || c.state.needsRebuild() {
		ask(c.rebuildSoon)
	}
}

// update brings a state up to date with the logs, and reads the erased items and some stale ones again.
func (c *Copy) update(ctx context.Context, s *state, stale []string) error {
	c.mu.Lock()
	erased := c.erased
	c.mu.Unlock()
	changed, err := s.catchUp(ctx, c.source, slices.Concat(stale, erased))
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noteForBuild(changed)
	c.erased = slices.Clone(c.erased[len(erased):]) // Those that came during the read are for the next one.
	return nil
}

// noteForBuild has any build that is under way read some items again. The caller must hold mu.
func (c *Copy) noteForBuild(ids []string) {
	if c.changedInBuild == nil {
		return
	}
	for _, id := range ids {
		c.changedInBuild[id] = true
	}
}

func (c *Copy) keepRebuilding(ctx context.Context) {
	markTried := sync.OnceFunc(func() { close(c.tried) })
	for {
		for range retry.Attempts(ctx, firstRetryPause, longestRetryPause) {
			err := c.rebuild(ctx)
			markTried()
			if err == nil {
				break
			}
		}
		select {
		case <-c.rebuildSoon:
		case <-c.rebuilds.C:
		case <-ctx.Done():
			return
		}
	}
}

// rebuild replaces the index by one that is built from every record. Meanwhile, the old index is searched and follows the logs.
func (c *Copy) rebuild(ctx context.Context) error {
	began := time.Now()
	c.mu.Lock()
	c.changedInBuild = map[string]bool{}
	c.mu.Unlock()
	built, err := c.source.readAll(ctx)

	c.updating.Lock()
	c.mu.Lock()
	stale := slices.Collect(maps.Keys(c.changedInBuild))
	c.changedInBuild = nil
	c.mu.Unlock()
	if err == nil {
		err = c.update(ctx, built, stale)
	}
	if err == nil {
		c.state = built
	} else if c.state != nil {
		c.state.mustRebuild = true
	}
	select {
	case <-c.rebuildSoon: // That request was about the old index. The next poll repeats it if the new index needs it.
	default:
	}
	c.publish(ctx, err)
	c.updating.Unlock()
	if err != nil || !c.env.Serving {
		return err
	}
	snapshot := c.current.Load().snapshot
	c.env.Logger.Info("vector index built", "index", c.source.Declared.Name, "vectors", snapshot.Len(), "took", time.Since(began).Round(time.Millisecond))
	if snapshot.Len() > vectors.ExactUpTo {
		debug.FreeOSMemory() // The old index and the list of ids are as large as the index, and Go would keep their memory for minutes.
	}
	return nil
}

// publish makes the state's snapshot the one to search, and reports what is new about it. err is the outcome of the update.
func (c *Copy) publish(ctx context.Context, err error) {
	if ctx.Err() != nil && err != nil { // The Copy is closing, and storage is not at fault.
		return
	}
	name := c.source.Declared.Name
	after := &outcome{err: err}
	c.mu.Lock()
	if c.state != nil {
		after.snapshot = c.state.snapshot.without(c.erased)
	}
	before := c.current.Swap(after)
	c.mu.Unlock()
	if err != nil && fmt.Sprint(err) != fmt.Sprint(before.err) {
		c.env.Logger.Warn("the vector index cannot be read from storage", "index", name, "error", err)
	}
	if after.snapshot == nil {
		return
	}
	if after.snapshot.leftOut > 0 && (before.snapshot == nil || before.snapshot.leftOut == 0) {
		c.env.Logger.Warn("the vector index leaves out records that cannot be decoded, or whose vectors are too large or of another length",
			"index", name, "records", after.snapshot.leftOut, "example", after.snapshot.whyLeftOut)
	}
	m := c.env.Metrics
	m.IndexVectors.WithLabelValues(name).Set(float64(after.snapshot.Len()))
	m.IndexLeftOut.WithLabelValues(name).Set(float64(after.snapshot.leftOut))
	m.IndexBytes.WithLabelValues(name).Set(float64(after.snapshot.Bytes()))
	if err == nil && !c.state.mustRebuild {
		m.IndexUpdated.WithLabelValues(name).SetToCurrentTime()
	}
}
