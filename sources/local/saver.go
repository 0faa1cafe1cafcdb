package local

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// saver saves a cache to disk and loads it again. A failure is only logged: at worst, the node starts with an empty
// cache.
type saver struct {
	cache   *Cache
	path    string
	logger  *slog.Logger
	savedAt atomic.Int64 // Unix seconds

	stop    chan struct{}
	started sync.Once
	running sync.WaitGroup
}

// savedPath returns the file in which the cache is saved, if it ever is.
func (c *Cache) savedPath() string {
	return cmp.Or(c.path, filepath.Join(c.env.DataDir, c.name+".cache"))
}

func newSaver(c *Cache) *saver {
	path := c.savedPath()
	return &saver{cache: c, path: path, logger: c.env.Logger.With("store", c.name, "file", path), stop: make(chan struct{})}
}

// Load reads the saved entries of the open spaces from disk. It does nothing for a cache that is not saved.
func (c *Cache) Load() {
	if c.saver != nil {
		c.saver.load()
	}
}

// KeepSaving starts the periodic saves. Nothing is saved before the call, so rules that never become active leave the
// file unchanged.
func (c *Cache) KeepSaving() {
	if s := c.saver; s != nil {
		s.started.Do(func() { s.running.Go(s.keepSaving) })
	}
}

func (s *saver) load() {
	began := time.Now()
	n, err := s.cache.load(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return
	case err != nil:
		s.logger.Warn("a saved cache is ignored", "error", err)
		return
	case n.foreign > 0:
		s.logger.Warn("some entries of the saved cache are ignored, since their sources or stores have changed", "entries", n.foreign)
	}
	s.logger.Info("a saved cache is loaded", "entries", n.kept, "expired", n.expired, "took", time.Since(began).Round(time.Millisecond))
}

func (s *saver) keepSaving() {
	for {
		select {
		case <-time.After(s.cache.saveEvery):
			s.save(false)
		case <-s.stop:
			s.save(true)
			return
		}
	}
}

// saving keeps two caches from writing one file at once, as a cache and its replacement could after a reload.
var saving sync.Mutex

// save writes the cache's file. last is true for the save at shutdown.
func (s *saver) save(last bool) {
	saving.Lock()
	defer saving.Unlock()
	if s.cache.path != "" && isOtherFile(s.path) {
		s.logger.Warn("the cache is not saved, since the file at its path is not a saved cache: remove the file, or change path")
		return
	}
	err := s.cache.save(s.path)
	if err == nil {
		s.savedAt.Store(time.Now().Unix())
		return
	}
	// The next start must not load an older file, which has values that events have since replaced.
	if last {
		err = errors.Join(err, os.Remove(s.path))
	}
	s.logger.Warn("the cache cannot be saved", "error", err)
}

func (s *saver) close() {
	close(s.stop)
	s.running.Wait()
}
