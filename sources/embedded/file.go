package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const readersPerFile = 6

// file is the database that was at a Store's path when it was opened.
type file struct {
	path   string
	real   string // the path without symbolic links, beside which SQLite keeps its other files
	info   fs.FileInfo
	logger *slog.Logger
	opened time.Time

	raw        *rawFile
	wal, users *os.File
	writer     *conn
	// isBlocked means that the wait for the write lock has been logged. It belongs to the user of the writer.
	isBlocked bool
	// unwritable says why there is no writer.
	unwritable error
	// unlocked means that the readers take no locks, so they are right only for as long as nothing is written.
	unlocked bool
	// hasAllTables is false until the file is set up, and stays so if it has only kv and cannot be written.
	hasAllTables bool

	reading *semaphore.Weighted
	idleMu  sync.Mutex
	idle    []*conn

	// inUse is held for reading by each use of the connections, and for good by close.
	inUse sync.RWMutex
	// closing ends a wait for the write lock, which would hold up close.
	closing atomic.Bool
	watch
}

// openFile opens a database for writing, or else for reading if the disk allows no more.
func openFile(ctx context.Context, path string, create bool, logger *slog.Logger) (f *file, err error) {
	if create {
		if err := createEmpty(path); err != nil {
			return nil, cmp.Or(whyUnwritable(err), err)
		}
	}
	err = whileLocked(ctx, func() error {
		f, err = tryOpen(ctx, path, true, logger, func(f *file) error { return f.connectToWrite(ctx, create) })
		return err
	})
	unwritable := whyUnwritable(err)
	if unwritable == nil {
		return f, err
	}
	for _, connect := range []func(*file) error{(*file).connectBesideWriters, (*file).connectUnlocked} {
		f, err = tryOpen(ctx, path, false, logger, connect)
		if err == nil {
			f.unwritable = unwritable
			return f, nil
		}
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, err
	case errors.Is(err, errEmpty):
		return nil, unwritable
	}
	return nil, fmt.Errorf("%w; nor can it be read: %w", unwritable, err)
}

// createEmpty has SQLite create the file, since closing a descriptor of ours would drop SQLite's locks.
func createEmpty(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	if err := checkWritable(filepath.Dir(path)); err != nil {
		return err
	}
	c, err := connect(path, "mode=rwc")
	return errors.Join(err, c.Close())
}

func tryOpen(ctx context.Context, path string, toWrite bool, logger *slog.Logger, connect func(*file) error) (*file, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	raw, err := openRaw(resolved)
	if err != nil {
		return nil, err
	}
	f := &file{
		path: path, real: resolved, info: raw.info, logger: logger, opened: time.Now(),
		raw: raw, reading: semaphore.NewWeighted(readersPerFile),
	}
	if toWrite {
		release, err := f.lockOpening(ctx)
		if err != nil {
			return nil, errors.Join(err, raw.Close())
		}
		defer release()
		if !isAt(raw.File, resolved) { // It was replaced during the wait, so the WAL is not for us to judge.
			return nil, errors.Join(errBusy, raw.Close())
		}
	}
	err = connect(f)
	if !isAt(raw.File, resolved) { // The connections may have reached different files.
		err = f.saveWrites(ctx, errMoved)
		return nil, errors.Join(errBusy, err, f.release(errMoved))
	}
	if err != nil {
		return nil, errors.Join(err, f.release(nil))
	}
	return f, nil
}

func (f *file) connectToWrite(ctx context.Context, create bool) (err error) {
	for _, path := range []string{f.real, f.real + walSuffix, f.real + shmSuffix} {
		if err := unlessMissing(checkWritable(path)); err != nil {
			return err
		}
	}
	if err := f.join(); err != nil {
		return err
	}
	f.writer, err = connect(f.real, forWriting)
	if err != nil {
		return err
	}
	if err := f.setUp(ctx, create); err != nil {
		return err
	}
	if err := f.recordUsers(); err != nil {
		return err
	}
	if err := f.startWatching(); err != nil {
		return err
	}
	return f.connectReaders(forReading)
}

// connectBesideWriters reads through the WAL and its index, where another process has made them.
func (f *file) connectBesideWriters() error {
	for _, suffix := range []string{walSuffix, shmSuffix} {
		if _, err := os.Stat(f.real + suffix); err != nil {
			return err
		}
	}
	if foreign, err := f.hasForeignWAL(); foreign || err != nil {
		return cmp.Or(err, errOverwritten)
	}
	if err := cmp.Or(f.openWAL(os.O_RDONLY), f.startWatching()); err != nil {
		return err
	}
	return f.connectReaders(forReading)
}

func (f *file) connectUnlocked() error {
	f.unlocked = true
	if err := f.startWatching(); err != nil {
		return err
	}
	foreign, err := f.hasForeignWAL()
	if err != nil {
		return err
	}
	if foreign || f.seenWAL == nil || f.seenWAL.Size() == 0 {
		return f.connectReaders(forReadingFileAlone)
	}
	return f.connectReaders(forReadingWithoutShm)
}

func (f *file) openWAL(mode int) (err error) {
	f.wal, err = os.OpenFile(f.real+walSuffix, mode, 0)
	if err == nil {
		f.seenWAL, err = f.wal.Stat()
	}
	return err
}

func (f *file) connectReaders(options string) error {
	for range readersPerFile {
		c, err := connect(f.real, options)
		if err != nil {
			return err
		}
		f.idle = append(f.idle, c)
		has, err := checkFormat(c) // This also has the connection open the WAL.
		if err != nil {
			return err
		}
		if has == noTables {
			return errEmpty
		}
		f.hasAllTables = has == allTables
	}
	return nil
}
