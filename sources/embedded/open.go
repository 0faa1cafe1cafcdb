// Package embedded is the store on local disk. It is SQLite in WAL mode, so that one process can
// write while others serve. A Store follows its path: when the file there is replaced, it opens the new one.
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
	// An idle Store looks at its path this often. A write looks each time, and a read every readInterval.
	idleInterval = 100 * time.Millisecond
	readInterval = 2 * time.Millisecond
	// Writes that are refused have the Store try to become writable this often.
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
	current atomic.Pointer[state]
	// wake has follow look at the path at once.
	wake chan struct{}
	// wantsWriter is set by a write that found the file read-only.
	wantsWriter atomic.Bool
	stop        func() error

	// writing has room for the one goroutine that may use the writer.
	writing chan struct{}
	queue   queue

	large         *semaphore.Weighted // of largeReads
	maxValueBytes int
}

// state is an open file, or the reason why there is none.
type state struct {
	file *file
	err  error
	// ended is closed once there is a later state.
	ended chan struct{}
}

// Options say how to open a Store.
type Options struct {
	// MustExist makes a missing or empty file an error. Otherwise it is created, with its directory.
	MustExist bool
	// CreateOnWrite leaves a missing file to be created by the first write. Until then the Store reads as empty.
	// A command that is refused then leaves no empty store behind for a daemon to serve.
	CreateOnWrite bool
	// Logger, unless it is nil, is told when the file is replaced or cannot be written.
	Logger *slog.Logger
	// MaxValueBytes, unless it is 0, makes the read of a larger value fail.
	MaxValueBytes int64
	// Metrics, unless it is nil, counts reads and writes under the store's Name.
	Metrics *metrics.Set
	Name    string
}

// Open opens the database at path with the default Options.
func Open(path string) (*Store, error) { return Options{}.Open(path) }

// Open opens the database at path. If its disk is read-only or full, the Store serves reads and refuses writes.
func (o Options) Open(path string) (*Store, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Store{
		path: absolute, logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), freeBytes: freeBytes,
		wake: make(chan struct{}, 1), writing: make(chan struct{}, 1), large: semaphore.NewWeighted(largeReads),
		maxValueBytes: int(min(cmp.Or(o.MaxValueBytes, math.MaxInt32), math.MaxInt32)),
		meter:         meter{o.Metrics, o.Name, filepath.Base(path)},
		stop:          func() error { return nil },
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

// isUncreated reports whether the file has yet to be created. It looks at the path each time, because another
// process may create the file. A file that was opened and then removed must fail, and not read as empty.
func (s *Store) isUncreated() bool {
	if s.current.Load() != nil {
		return false
	}
	_, err := os.Stat(s.path)
	return errors.Is(err, fs.ErrNotExist)
}

// openAndFollow opens the file, and starts the goroutines that follow its path and tidy up after loads.
func (s *Store) openAndFollow(create bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), openTimeout)
	defer cancel()
	f, err := openFile(ctx, s.path, create, s.logger)
	if err != nil {
		return err
	}
	s.enter(f, nil)
	releaseLabel := s.meter.keepLabel()
	following, stopFollowing := context.WithCancel(context.Background())
	closed := make(chan error)
	go func() { closed <- s.follow(following) }()
	tidying, stopTidying := context.WithCancel(context.Background())
	var tidier sync.WaitGroup
	tidier.Go(func() { s.keepTidy(tidying) })
	s.stop = sync.OnceValue(func() error {
		releaseLabel()
		stopTidying()
		tidier.Wait()
		stopFollowing()
		return <-closed
	})
	return nil
}

// Close closes the database, once any tidying up after a killed load has ended.
func (s *Store) Close() error { return s.stop() }

// enter makes a new state the current one, and logs what has changed.
func (s *Store) enter(f *file, err error) {
	previous := s.current.Swap(&state{file: f, err: err, ended: make(chan struct{})})
	wasUnwritable := previous != nil && previous.file != nil && previous.file.unwritable != nil
	switch {
	case errors.Is(err, errClosed):
	case err != nil && (previous.err == nil || previous.err.Error() != err.Error()):
		s.logger.Error("the embedded store fails until its file can be opened", "error", err)
	case err != nil:
	case f.unwritable != nil && !wasUnwritable:
		s.logger.Warn("the embedded store serves reads and refuses writes", "path", s.path, "cause", f.unwritable)
	case f.unwritable == nil && previous != nil:
		s.logger.Info("the embedded store is open again", "path", s.path)
	}
	if previous != nil {
		close(previous.ended)
	}
}

// follow keeps the file at the path open until ctx ends, and then closes it.
func (s *Store) follow(ctx context.Context) error {
	ticks := time.NewTicker(idleInterval)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
		case <-s.wake:
		case <-ctx.Done():
			f := s.current.Load().file
			s.enter(nil, errClosed)
			if f == nil {
				return nil
			}
			return f.close(ctx)
		}
		if f := s.current.Load().file; f == nil || s.giveUp(ctx, f) {
			s.reopen(ctx)
		}
	}
}

// giveUp closes a file if it is no longer the one to use, and reports whether it did.
func (s *Store) giveUp(ctx context.Context, f *file) bool {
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

// reopen opens the file that is now at the path. It does not create a missing one: an empty store has no
// block lists, so the daemon would serve blocked items.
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
	s.enter(f, err)
}

// errReopen is returned to use by a function that did nothing, and is to be called with the next file.
var errReopen = errors.New("the file is being reopened")

// use calls do with the file at the path, which was inspected within the interval and stays open meanwhile.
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
		case <-current.ended:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), errReopen)
		}
	}
}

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
