package journal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// A file is finished once it reaches either of these bounds.
const (
	maxFileAge   = 10 * time.Minute
	maxFileBytes = 64 << 20
)

// maxReserve is the most disk space that the journal leaves free, for the embedded store and for the copy that erasure
// makes. On a small disk the reserve is a twentieth of the disk.
const maxReserve = 256 << 20

// files is the destination of a journal's lines: one open file at a time.
type files struct {
	folder  string
	sweeper *sweeper

	file  *os.File // nil if no file could be created
	size  int64
	began time.Time
	// noRoom is set while the disk has no more than the reserve left.
	noRoom error

	mu sync.Mutex
	// unfinished has the paths of the open file, and of earlier files that the sweeper may not yet have synced.
	unfinished []string
}

func openFiles(o Options) *files {
	f := &files{folder: Folder(o.DataDir)}
	if o.Settings.IsTopic() {
		f.folder = outboxOf(o.DataDir)
	}
	if err := f.begin(); err != nil {
		o.Logger.Error("the journal cannot be written", "error", err)
	}
	f.sweeper = startSweeper(o)
	return f
}

func (f *files) create() (*os.File, error) {
	if err := os.MkdirAll(f.folder, 0o700); err != nil {
		return nil, err
	}
	return createLocked(func() string { return filepath.Join(f.folder, newOpenName(time.Now())) })
}

// begin creates a file and makes it the open file.
func (f *files) begin() error {
	file, err := f.create()
	f.replace(file)
	return err
}

// replace makes next, which may be nil, the open file. It leaves the previous file for the sweeper to finish, so that no
// line waits while that file is synced.
func (f *files) replace(next *os.File) {
	if f.file != nil {
		_ = f.file.Close() // The sweeper's sync reports any error in writing.
		f.sweeper.hurry()
	}
	if next != nil {
		f.noteUnfinished(next.Name())
	}
	f.file = next
	f.size = 0
	f.began = time.Now()
	f.noRoom = checkRoom(f.folder)
}

// noteUnfinished adds a path to f.unfinished, and forgets the files that have been finished.
func (f *files) noteUnfinished(path string) {
	isGone := func(path string) bool { return !exists(path) }
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unfinished = append(slices.DeleteFunc(f.unfinished, isGone), path)
}

// sync makes the written lines durable. Any goroutine may call it, so that no line waits for it.
func (f *files) sync() error {
	f.mu.Lock()
	paths := slices.Clone(f.unfinished)
	f.mu.Unlock()
	for _, path := range paths {
		// A file is synced before it loses its open name.
		if err := syncPath(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return syncPath(f.folder)
}

// exists reports whether there may be a file at a path.
func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// syncPath syncs a file or a folder.
func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func (f *files) write(lines []byte) error {
	if f.file == nil {
		if err := f.begin(); err != nil {
			return err
		}
	}
	if f.noRoom != nil {
		return f.noRoom
	}
	written, err := f.file.Write(lines)
	if err == nil {
		f.size += int64(len(lines))
	} else if written > 0 {
		// A sender may have read past the cut, so nothing more can follow. If the cut fails, the sweeper removes any half line.
		_ = f.file.Truncate(f.size)
		f.replace(nil)
	}
	return err
}

func (f *files) maintain(flush func()) {
	f.noRoom = checkRoom(f.folder)
	if f.file == nil || !f.isDue() {
		return
	}
	// The next file exists before the queue is flushed. So a line that was queued before an erasure began is in a file that
	// the erasure has seen.
	next, _ := f.create() // write tries again, and reports the error
	if isInPlace(f.file) {
		flush()
	}
	f.replace(next)
}

// isDue reports whether the open file should be finished.
func (f *files) isDue() bool {
	info, err := os.Stat(f.file.Name())
	age := time.Now().Round(0).Sub(f.began) // by the wall clock, as keep is measured
	return err != nil || wasAsked(info) || f.size >= maxFileBytes || age >= maxFileAge
}

// close returns once the files are finished. Another journal's sweeper may be at work on one, and a sender's last round must find it.
func (f *files) close() {
	f.replace(nil)
	for _, path := range f.unfinished {
		_ = awaitWriter(context.Background(), func() error { return finish(path) }) // The last sweep reports a failure.
	}
	f.sweeper.close()
}

// checkRoom returns an error if the disk that holds a folder has no more than the reserve left.
func checkRoom(folder string) error {
	var disk unix.Statfs_t
	known := unix.Statfs(folder, &disk) == nil
	reserve := min(maxReserve, disk.Blocks*uint64(disk.Bsize)/20)
	if known && disk.Bavail*uint64(disk.Bsize) < reserve {
		return errors.New("the disk is nearly full, and the journal leaves its last " + humanize.IBytes(reserve) + " for other data")
	}
	return nil
}
