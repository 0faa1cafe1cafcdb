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

// file is one opening of a database: the connections to the file that was at a Store's path at that time.
type file struct {
	path string
	// realPath is path without symbolic links. SQLite keeps its side files beside realPath.
	realPath string
	info     fs.FileInfo
	logger   *slog.Logger
	opened   time.Time

	raw *rawFile
	// wal and users are the open side files. Either may be nil if the file is read-only.
	wal, users *os.File
	writer     *conn
	// loggedBlocked means that the current wait for the write lock has been logged. Store.writing guards it.
	loggedBlocked bool
	// unwritable says why there is no writer connection. It is nil if the file can be written.
	unwritable error
	// unlocked means that the readers take no locks, so their results are valid only until the file changes.
	unlocked bool
	// tables is noTables until the file is set up. Only a read-only file can have onlyKV.
	tables tableSet

	// reading has one unit for each reader connection. The connections that are not in use are in idle.
	reading *semaphore.Weighted
	idleMu  sync.Mutex
	idle    []*conn

	// inUse is read-locked by each use of the connections. close write-locks it and never unlocks it.
	inUse sync.RWMutex
	// closing ends a wait for the write lock, which would hold up close.
	closing atomic.Bool
	watchState
}

// openFile opens a database for writing. If the disk is read-only or full, it opens the database for reading only.
func openFile(ctx context.Context, path string, create bool, logger *slog.Logger) (f *file, err error) {
	if create {
		if err := createEmpty(path); err != nil {
			return nil, cmp.Or(whyUnwritable(err), err)
		}
	}
	err = retryWhileLocked(ctx, func() error {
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

// createEmpty creates the database file if it is missing. SQLite does the creating, because closing a descriptor of
// our own would drop SQLite's locks on the file.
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

// tryOpen makes one attempt to open the database, with connect making the connections. It returns errBusy if the file
// is replaced meanwhile, so that the caller tries again.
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
		path:     path,
		realPath: resolved,
		info:     raw.info,
		logger:   logger,
		opened:   time.Now(),
		raw:      raw,
		reading:  semaphore.NewWeighted(readersPerFile),
	}
	if toWrite {
		release, err := f.lockOpening(ctx)
		if err != nil {
			return nil, errors.Join(err, raw.Close())
		}
		defer release()
		if !isAt(raw.File, resolved) { // The file was replaced during the wait, so the WAL may be the new file's.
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

// connectToWrite joins the database's users, and opens the writer and the readers.
func (f *file) connectToWrite(ctx context.Context, create bool) (err error) {
	for _, path := range []string{f.realPath, f.realPath + walSuffix, f.realPath + shmSuffix} {
		if err := unlessMissing(checkWritable(path)); err != nil {
			return err
		}
	}
	if err := f.join(); err != nil {
		return err
	}
	f.writer, err = connect(f.realPath, forWriting)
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

// connectBesideWriters opens readers that use the WAL and the WAL index that another process has created.
func (f *file) connectBesideWriters() error {
	for _, suffix := range []string{walSuffix, shmSuffix} {
		if _, err := os.Stat(f.realPath + suffix); err != nil {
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

// connectUnlocked opens readers that take no locks and create no files. It is the last resort on a read-only or full
// disk.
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
	f.wal, err = os.OpenFile(f.realPath+walSuffix, mode, 0)
	if err == nil {
		f.seenWAL, err = f.wal.Stat()
	}
	return err
}

func (f *file) connectReaders(options string) error {
	for range readersPerFile {
		c, err := connect(f.realPath, options)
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
		f.tables = has
	}
	return nil
}
