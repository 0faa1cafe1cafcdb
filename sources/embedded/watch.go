package embedded

import (
	"cmp"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// watchState is what a file remembers in order to notice that it is stale: no longer the database at its path.
type watchState struct {
	mu sync.Mutex
	// seen and seenWAL describe the database and its WAL as they last were when known to be valid.
	seen, seenWAL fs.FileInfo
	schemaCookie  uint32
	summary       walSummary
	// staleReason is why the file must be closed. Once set, it is never cleared.
	staleReason error
	// validAt is when the file last passed an inspection, as a time.Duration since file.opened. It is 0 before the
	// first inspection, and for a stale file.
	validAt atomic.Int64
}

func (f *file) startWatching() (err error) {
	if f.unlocked {
		f.seenWAL, _ = os.Stat(f.realPath + walSuffix) // seenWAL is nil if there is no WAL.
	}
	f.seen, err = f.raw.Stat()
	if err != nil {
		return err
	}
	h, err := readHeader(f.raw)
	f.schemaCookie = h.schemaCookie()
	return err
}

// inspectEvery calls inspect, unless the file passed an inspection within interval.
func (f *file) inspectEvery(interval time.Duration) error {
	if at := f.validAt.Load(); at > 0 && time.Since(f.opened)-time.Duration(at) < interval {
		return nil
	}
	return f.inspect()
}

// inspect returns why the file is stale, or nil.
func (f *file) inspect() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	began := time.Since(f.opened)
	if f.staleReason == nil {
		f.staleReason = f.whyStale()
	}
	if f.staleReason != nil {
		began = 0
	}
	f.validAt.Store(int64(began))
	return f.staleReason
}

// markOutdated makes the file stale, so that the Store reopens it.
func (f *file) markOutdated() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.staleReason == nil {
		f.staleReason = cmp.Or(f.whyStale(), errOutdated)
	}
	f.validAt.Store(0)
}

// whyStale compares the files at the path with the open files. The caller must hold f.mu.
func (f *file) whyStale() error {
	now, err := os.Stat(f.path)
	if err != nil || !os.SameFile(now, f.info) {
		if isAt(f.raw.File, f.realPath) {
			return errRelinked
		}
		return errMoved
	}
	wal, _ := os.Stat(f.realPath + walSuffix)
	switch {
	case f.unlocked && isUnchanged(f.seen, now) && isUnchanged(f.seenWAL, wal):
		return nil
	case f.unlocked:
		return errOutdated
	case !os.SameFile(wal, f.seenWAL):
		return errWALLost
	case f.seen == nil || isUnchanged(f.seen, now): // seen is nil while the file is being set up.
		return nil
	case f.isBeingRebuilt():
		// Explaining the change would hold up reads while a WAL as large as the file is read. It is explained afterwards.
		return nil
	}
	return f.explainChange(now, wal)
}

// explainChange returns why a file whose size or time has changed is stale, or nil if a checkpoint can explain the
// change.
func (f *file) explainChange(now, wal fs.FileInfo) error {
	h, err := readHeader(f.raw)
	if err != nil {
		return err
	}
	foreign, err := f.isWALForeignNow()
	switch {
	case err != nil:
		return err
	case foreign || f.summary.wentBack || h.schemaCookie() < f.schemaCookie:
		return errOverwritten
	case wal.Size() == 0 || h.schemaCookie() > f.schemaCookie:
		return errOutdated
	}
	f.seen = now
	return nil
}

// isWALForeignNow is isForeign for the open WAL. Reads wait for this check, so it reads only the new frames, and
// rereads the whole WAL only to confirm a contradiction.
func (f *file) isWALForeignNow() (bool, error) {
	if err := f.summary.catchUp(f.wal); err != nil {
		return false, err
	}
	if doubt, err := f.summary.contradicts(f.raw); !doubt {
		return false, err
	}
	return isForeign(f.wal, f.raw)
}

func isUnchanged(before, after fs.FileInfo) bool {
	if before == nil || after == nil {
		return before == after
	}
	return os.SameFile(before, after) && before.Size() == after.Size() && before.ModTime().Equal(after.ModTime())
}
