package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/unix"

	"github.com/recod/recod/engine/served"
)

// ServedLog appends a sample of the pages to a file that the user names and rotates. Daemons can share the file.
type ServedLog struct {
	sample float64
	queue  *queue
	file   *servedFile
}

// OpenServedLog starts a served log at path. sample is the share of requests to log, from 0 to 1. The path is noted in
// dataDir, so that [Erase] finds it.
func OpenServedLog(path string, sample float64, dataDir string, logger *slog.Logger, metrics prometheus.Registerer) (*ServedLog, error) {
	results := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "recod_served_log_lines_total", Help: "Lines for the served log, by result: written, dropped or failure.",
	}, []string{"result"})
	file := &servedFile{path: path}
	if err := errors.Join(metrics.Register(results), file.reopen()); err != nil {
		return nil, err
	}
	var err error
	file.note, err = noteServedLog(dataDir, path)
	if err != nil {
		logger.Warn("erasure will not find the served log, because the data directory cannot be written", "error", err)
	}
	return &ServedLog{sample, startQueue("served log", file, logger, results), file}, nil
}

// Wants decides at random whether to log a request. A nil ServedLog wants no request.
func (l *ServedLog) Wants() bool { return l != nil && rand.Float64() < l.sample }

// Add queues a line, and never waits for the disk.
func (l *ServedLog) Add(line served.Line) {
	line.Version = served.Version
	text, err := json.Marshal(line)
	if err != nil {
		l.queue.results.WithLabelValues("failure").Inc()
		return
	}
	l.queue.add(append(text, '\n'), nil)
}

// Reopen opens the path again, for log rotation. On an error the old file stays in use.
func (l *ServedLog) Reopen() error {
	l.file.mu.Lock()
	defer l.file.mu.Unlock()
	return l.file.reopen()
}

// Close writes the queued lines, and closes the file.
func (l *ServedLog) Close() error {
	l.queue.close()
	if l.file.note != nil {
		_ = l.file.note.Close() // It has not been written since it was synced.
	}
	return l.file.file.Close()
}

// servedFile is the destination of a served log's lines.
type servedFile struct {
	path string
	note *os.File // the locked note of the path; nil if there is none

	mu   sync.Mutex
	file *os.File
	// mayBeTorn is set if the file may end in half a line, which the next line must not be joined to.
	mayBeTorn bool
}

func (f *servedFile) reopen() error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, privateMode)
	if err != nil {
		return err
	}
	old := f.file
	f.file = file
	f.mayBeTorn = endsInHalfLine(f.path)
	if old != nil {
		return old.Close()
	}
	return nil
}

func endsInHalfLine(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	last := []byte{0}
	_, err = file.ReadAt(last, info.Size()-1)
	return err == nil && last[0] != '\n'
}

func (f *servedFile) write(lines []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	info, err := f.lock()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return writeEach(f.file, lines)
	}
	defer unlock(f.file)
	if f.mayBeTorn {
		lines = append([]byte{'\n'}, lines...)
	}
	_, err = f.file.Write(lines)
	if err == nil {
		f.mayBeTorn = false
	} else if f.file.Truncate(info.Size()) != nil {
		f.mayBeTorn = true
	}
	return err
}

// lock keeps other daemons and erasure from changing a regular file. If erasure has replaced the file, lock opens the
// new file.
func (f *servedFile) lock() (os.FileInfo, error) {
	info, err := f.file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return info, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), writerTimeout)
	defer cancel()
	err = retryWhileLocked(ctx, func() error {
		if err := tryLock(f.file); errors.Is(err, errLocked) { // Any other error means that the file system has no locks.
			return err
		}
		info, err = f.file.Stat()
		if err == nil && (info.Sys().(*syscall.Stat_t).Nlink > 0 || isInPlace(f.file)) {
			return nil
		}
		unlock(f.file)
		if err := f.reopen(); err != nil {
			return err
		}
		return errLocked // so that the new file is locked in its turn
	})
	return info, err
}

func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) } // It fails only if there was no lock.

// writeEach writes one line at a time, so that the lines of daemons that share a pipe do not mix.
func writeEach(pipe *os.File, lines []byte) error {
	for line := range bytes.Lines(lines) {
		if _, err := pipe.Write(line); err != nil {
			return err
		}
	}
	return nil
}

// maintain answers an erasure that waits for the queued lines.
func (f *servedFile) maintain(flush func()) {
	if f.note == nil {
		return
	}
	if info, err := f.note.Stat(); err == nil && wasAsked(info) {
		flush()
		_ = f.note.Chmod(privateMode) // If this fails, the erasure reports that it got no answer.
	}
}
