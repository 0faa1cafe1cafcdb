package journal

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"
)

// sweeper finishes the open files that no writer holds, and deletes the files that are older than keep.
type sweeper struct {
	dataDir string
	keep    time.Duration // 0 if nothing is deleted
	// reclaims is set if the journal is not a topic, so that no sender will take the outbox's files.
	reclaims bool
	logger   *slog.Logger

	wake         chan struct{}
	closing, end chan struct{} // closed by close, and by the goroutine as it ends
}

func startSweeper(o Options) *sweeper {
	s := &sweeper{dataDir: o.DataDir, logger: o.Logger, wake: make(chan struct{}, 1), closing: make(chan struct{}), end: make(chan struct{})}
	if !o.Transient {
		s.keep = o.Settings.Keep
		s.reclaims = !o.Settings.IsTopic()
	}
	go s.run()
	return s
}

func (s *sweeper) run() {
	defer close(s.end)
	for ticks := time.Tick(time.Minute); ; {
		s.sweep()
		select {
		case <-s.wake:
		case <-ticks:
		case <-s.closing:
			s.sweep()
			return
		}
	}
}

// hurry has the folders swept without delay.
func (s *sweeper) hurry() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// close sweeps once more, and ends the goroutine.
func (s *sweeper) close() {
	close(s.closing)
	<-s.end
}

func (s *sweeper) sweep() {
	s.sweepFolder(outboxOf(s.dataDir))
	if s.reclaims && exists(outboxOf(s.dataDir)) {
		if err := reclaimOutbox(s.dataDir); err != nil {
			s.logger.Error("a file that was meant for the journal's topic cannot be moved to its folder", "error", err)
		}
	}
	s.sweepFolder(Folder(s.dataDir))
}

func (s *sweeper) sweepFolder(folder string) {
	entries, _ := os.ReadDir(folder) // The writer reports a folder that cannot be used.
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		var err error
		switch {
		case isOpen(path):
			err = finish(path)
		case s.hasExpired(path):
			err = os.Remove(path)
		}
		if err != nil && !errors.Is(err, errLocked) && !errors.Is(err, fs.ErrNotExist) {
			s.logger.Error("a file of the journal cannot be finished or deleted", "error", err)
		}
	}
}

// hasExpired reports whether every line of a file is older than keep. It goes by the name, which copying and erasure do
// not change.
func (s *sweeper) hasExpired(path string) bool {
	began, ok := beganAt(path)
	return ok && s.keep > 0 && time.Since(began)-maxFileAge > s.keep
}

// finish cuts any half line from the end of an open file, syncs the file, and gives it its finished name. It deletes a
// file that has no lines. It returns errLocked if a writer holds the file.
func finish(path string) error {
	held, err := os.Open(path)
	if err != nil {
		return err
	}
	defer held.Close()
	if err := tryLock(held); err != nil {
		return err
	}
	if !isInPlace(held) { // Another process has just finished it.
		return nil
	}
	size, err := wholeLinesSize(held)
	if err != nil {
		return err
	}
	// A copy of an open file from another node may lie beside a copy of the same file once it was finished.
	_, err = os.Stat(finishedPath(path))
	if size == 0 || err == nil {
		return os.Remove(path)
	}
	if err := held.Chmod(privateMode); err != nil {
		return err
	}
	if err := os.Truncate(path, size); err != nil {
		return err
	}
	if err := held.Sync(); err != nil {
		return err
	}
	return os.Rename(path, finishedPath(path))
}

// wholeLinesSize returns the size of a file up to and including its last line feed.
func wholeLinesSize(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	buffer := make([]byte, 4096)
	for end := info.Size(); end > 0; {
		start := max(0, end-int64(len(buffer)))
		block := buffer[:end-start]
		if _, err := file.ReadAt(block, start); err != nil {
			return 0, err
		}
		if last := bytes.LastIndexByte(block, '\n'); last >= 0 {
			return start + int64(last) + 1, nil
		}
		end = start
	}
	return 0, nil
}
