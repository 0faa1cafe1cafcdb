package local

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// saver keeps a cache on disk. Nothing that goes wrong there stops a node: it only starts cold.
type saver struct {
	cache   *Cache
	path    string
	logger  *slog.Logger
	savedAt atomic.Int64 // Unix seconds

	stop    chan struct{}
	running sync.WaitGroup
}

func newSaver(c *Cache) *saver {
	path := cmp.Or(c.path, filepath.Join(c.env.DataDir, c.name+".cache"))
	return &saver{cache: c, path: path, logger: c.env.Logger.With("store", c.name, "file", path), stop: make(chan struct{})}
}

// Warm loads the spaces that are open from disk, however long that takes, and starts saving. Until then
// nothing is saved, so rules that never come into force leave the file as it is.
func (c *Cache) Warm(context.Context) error {
	if s := c.saver; s != nil {
		s.load()
		s.running.Go(s.keepSaving)
	}
	return nil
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
		s.logger.Warn("entries of a saved cache are ignored, since their sources or stores are not those of these rules", "entries", n.foreign)
	}
	s.logger.Info("a saved cache is loaded", "entries", n.kept, "expired", n.expired, "took", time.Since(began).Round(time.Millisecond))
}

func (s *saver) keepSaving() {
	for {
		select {
		case <-time.After(s.cache.saveEvery):
			s.save()
		case <-s.stop:
			s.save()
			return
		}
	}
}

func (s *saver) save() {
	if err := s.cache.save(s.path); err != nil {
		s.logger.Warn("the cache cannot be saved", "error", err)
		return
	}
	s.savedAt.Store(time.Now().Unix())
}

func (s *saver) close() {
	close(s.stop)
	s.running.Wait()
}
