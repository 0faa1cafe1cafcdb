// Package embedded is the store on local disk. The store is a SQLite database with a write-ahead log (WAL), so one
// process can write while others serve.
//
// A Store watches its path. When the file there is replaced, the Store opens the new file. Much of this package
// exists to keep SQLite from applying the old file's WAL to the new file: see wal.go and users.go.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/sources/store"
)

const (
	openTimeout   = 30 * time.Second
	reopenTimeout = time.Second
	// A Store checks that its file is still at the path every idleInterval. A read also checks, unless the last check
	// was within readInterval. A write always checks.
	idleInterval = 100 * time.Millisecond
	readInterval = 2 * time.Millisecond
	// writableInterval is how often refused writes make a read-only Store try to reopen its file for writing.
	writableInterval = time.Second
)

// Store is an open database. It implements store.Store.
type Store struct {
	store.Defaults
	path   string
	logger *slog.Logger
	meter  meter
	// freeBytes is a field so that a test can fill the disk.
	freeBytes func(path string) float64

	// start opens the file at its first call, and returns the same result at every later call.
	start func() error
	// current is nil until start has succeeded.
	current atomic.Pointer[fileState]
	// wake makes followPath check the path at once.
	wake chan struct{}
	// wantsWriter is set by a write that found the file read-only.
	wantsWriter atomic.Bool
	// stop ends the background goroutines and closes the file.
	stop func() error

	// writing is a mutex for the writer connection. It is a channel so that a wait can be canceled.
	writing chan struct{}
	queue   writeQueue

	groups readGroups

	// largeReadSlots limits the reads that are delivered in pieces to maxLargeReads at once.
	largeReadSlots *semaphore.Weighted
	maxValueBytes  int
}

// fileState is a Store's open file, or the reason why the Store has no open file.
type fileState struct {
	file *file
	err  error
	// superseded is closed when the Store moves to a later fileState.
	superseded chan struct{}
}

// Options say how to open a Store.
type Options struct {
	// MustExist makes a missing or empty file an error. Otherwise a missing file is created, with its directory.
	MustExist bool
	// CreateOnWrite leaves a missing file to be created by the first write. Until then the Store reads as empty. A
	// command that fails before it writes thus leaves no empty store for a daemon to serve.
	CreateOnWrite bool
	// Logger reports when the file is replaced or cannot be written. It may be nil.
	Logger *slog.Logger
	// MaxValueBytes is the size of the largest value that a read may return. 0 leaves only SQLite's own limit.
	MaxValueBytes int64
	// Metrics counts reads and writes. It may be nil.
	Metrics *metrics.Set
	// Name is the store's label in Metrics.
	Name string
}

// Open opens the database at path. If its disk is read-only or full, the Store serves reads and refuses writes.
func (o Options) Open(path string) (*Store, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Store{
		path:           absolute,
		logger:         cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		meter:          meter{metrics: o.Metrics, store: o.Name, file: filepath.Base(path)},
		freeBytes:      freeBytes,
		wake:           make(chan struct{}, 1),
		writing:        make(chan struct{}, 1),
		largeReadSlots: semaphore.NewWeighted(maxLargeReads),
		maxValueBytes:  int(min(cmp.Or(o.MaxValueBytes, math.MaxInt32), math.MaxInt32)),
		stop:           func() error { return nil },
	}
	s.start = sync.OnceValue(func() error {
		if err := s.openAndFollow(!o.MustExist); err != nil {
			return fmt.Errorf("opening %s: %w", path, err)
		}
		return nil
	})
	if o.CreateOnWrite && s.isUncreated() {
		return s, nil
	}
	if err := s.start(); err != nil {
		return nil, err
	}
	return s, nil
}

// isUncreated reports whether the file has yet to be created. It checks the path each time, because another process
// may create the file. A file that was opened and then removed does not count: reads of that file must fail, and not
// find an empty store.
func (s *Store) isUncreated() bool {
	if s.current.Load() != nil {
		return false
	}
	_, err := os.Stat(s.path)
	return errors.Is(err, fs.ErrNotExist)
}

// openAndFollow opens the file and starts two goroutines: one follows the path, and one cleans up.
func (s *Store) openAndFollow(create bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), openTimeout)
	defer cancel()
	f, err := openFile(ctx, s.path, create, s.logger)
	if err != nil {
		return err
	}
	s.setState(f, nil)
	releaseLabel := s.meter.keepLabel()
	following, stopFollowing := context.WithCancel(context.Background())
	closed := make(chan error)
	go func() { closed <- s.followPath(following) }()
	cleaning, stopCleaning := context.WithCancel(context.Background())
	var cleaner sync.WaitGroup
	cleaner.Go(func() { s.cleanUpPeriodically(cleaning) })
	s.stop = sync.OnceValue(func() error {
		releaseLabel()
		stopCleaning()
		cleaner.Wait()
		stopFollowing()
		return <-closed
	})
	return nil
}

// Close closes the database. It first waits for any cleanup of a killed load to finish.
func (s *Store) Close() error { return s.stop() }

// setState makes f the Store's current file, or err the reason why there is no file. It logs what has changed.
func (s *Store) setState(f *file, err error) {
	previous := s.current.Swap(&fileState{file: f, err: err, superseded: make(chan struct{})})
	wasUnwritable := previous != nil && previous.file != nil && previous.file.unwritable != nil
	switch {
	case errors.Is(err, errClosed):
	case err != nil && (previous.err == nil || previous.err.Error() != err.Error()):
		s.logger.Error("the embedded store is unavailable until its file can be opened", "error", err)
	case err != nil: // The same error has been logged already.
	case f.unwritable != nil && !wasUnwritable:
		s.logger.Warn("the embedded store serves reads and refuses writes", "path", s.path, "cause", f.unwritable)
	case previous != nil && previous.file != nil && !wasUnwritable && errors.Is(previous.file.inspect(), errOutdated):
		// Such a reopening is routine, as after a scrub, and no warning came before it.
	case f.unwritable == nil && previous != nil:
		s.logger.Info("the embedded store is open again", "path", s.path)
	}
	if previous != nil {
		close(previous.superseded)
	}
}

// followPath reopens the database whenever the open file goes stale. When ctx ends, it closes the file.
func (s *Store) followPath(ctx context.Context) error {
	ticks := time.NewTicker(idleInterval)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
		case <-s.wake:
		case <-ctx.Done():
			f := s.current.Load().file
			s.setState(nil, errClosed)
			if f == nil {
				return nil
			}
			return f.close(ctx)
		}
		if f := s.current.Load().file; f == nil || s.closeIfStale(ctx, f) {
			s.reopen(ctx)
		}
	}
}

// closeIfStale closes f if f is stale, or if f is read-only and a write is waiting. It reports whether it closed f.
func (s *Store) closeIfStale(ctx context.Context, f *file) bool {
	reason := f.inspect()
	if reason == nil && (f.unwritable == nil || !s.wantsWriter.Load()) {
		return false
	}
	if reason != nil && !errors.Is(reason, errOutdated) {
		s.logger.Warn("the embedded store is reopening its file", "path", s.path, "cause", reason)
	}
	if err := f.close(ctx); err != nil {
		s.logger.Warn("the embedded store's old file did not close cleanly", "path", s.path, "error", err)
	}
	return true
}

// reopen opens the file that is now at the path. It does not create a missing file: an empty store has no block
// lists, so the daemon would serve blocked items.
func (s *Store) reopen(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, reopenTimeout)
	defer cancel()
	f, err := openFile(ctx, s.path, false, s.logger)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the file %s has been removed: put it back, or load it again", s.path)
	} else if err != nil {
		err = fmt.Errorf("reopening %s: %w", s.path, err)
	}
	s.wantsWriter.Store(false)
	s.setState(f, err)
}

// errReopen tells Store.use that its callback changed nothing, and must be called again once the file is reopened.
var errReopen = errors.New("the file is being reopened")

// use calls do with the current file, which stays open during the call. The file is inspected first, unless it passed
// an inspection within interval. If the file is stale, use waits for the next file and calls do with that file.
func (s *Store) use(ctx context.Context, interval time.Duration, do func(*file) error) error {
	for {
		current := s.current.Load()
		if current.err != nil {
			return current.err
		}
		if err := current.file.use(interval, do); !errors.Is(err, errReopen) {
			return err
		}
		select {
		case s.wake <- struct{}{}:
		default:
		}
		select {
		case <-current.superseded:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), errReopen)
		}
	}
}

// use calls do and keeps the file open meanwhile. It returns errReopen if the file is closing or stale.
func (f *file) use(interval time.Duration, do func(*file) error) error {
	if !f.inUse.TryRLock() {
		return errReopen
	}
	defer f.inUse.RUnlock()
	if f.inspectEvery(interval) != nil {
		return errReopen
	}
	return do(f)
}
