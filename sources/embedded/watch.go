package embedded

import (
	"cmp"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// watch is what a file remembers in order to notice that it is no longer the database at its path.
type watch struct {
	mu            sync.Mutex
	seen, seenWAL fs.FileInfo
	schemaCookie  uint32
	frames        frames
	// lost is why the file must be given up. Once set, it stays.
	lost error
	// soundAt is how long after it was opened the file was last found sound, or 0.
	soundAt atomic.Int64
}

func (f *file) startWatching() (err error) {
	if f.unlocked {
		f.seenWAL, _ = os.Stat(f.real + walSuffix) // It is nil if there is none.
	}
	f.seen, err = f.raw.Stat()
	if err != nil {
		return err
	}
	h, err := readHeader(f.raw)
	f.schemaCookie = h.schemaCookie()
	return err
}

// inspectEvery is inspect, unless that found the file sound within the interval.
func (f *file) inspectEvery(interval time.Duration) error {
	if at := f.soundAt.Load(); at > 0 && time.Since(f.opened)-time.Duration(at) < interval {
		return nil
	}
	return f.inspect()
}

// inspect returns why the file must be given up, or nil.
func (f *file) inspect() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	began := time.Since(f.opened)
	if f.lost == nil {
		f.lost = f.whyLost()
	}
	if f.lost != nil {
		began = 0
	}
	f.soundAt.Store(int64(began))
	return f.lost
}

// markOutdated has the file reopened.
func (f *file) markOutdated() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lost == nil {
		f.lost = cmp.Or(f.whyLost(), errOutdated)
	}
	f.soundAt.Store(0)
}

func (f *file) whyLost() error {
	now, err := os.Stat(f.path)
	if err != nil || !os.SameFile(now, f.info) {
		if isAt(f.raw.File, f.real) {
			return errRelinked
		}
		return errMoved
	}
	wal, _ := os.Stat(f.real + walSuffix)
	switch {
	case f.unlocked && isUnchanged(f.seen, now) && isUnchanged(f.seenWAL, wal):
		return nil
	case f.unlocked:
		return errOutdated
	case !os.SameFile(wal, f.seenWAL):
		return errWALLost
	case f.seen == nil || isUnchanged(f.seen, now): // It is nil while the file is being set up.
		return nil
	}
	return f.explainChange(now, wal)
}

// explainChange returns nil if a checkpoint can have changed the file.
func (f *file) explainChange(now, wal fs.FileInfo) error {
	h, err := readHeader(f.raw)
	if err != nil {
		return err
	}
	foreign, err := f.isWALForeignNow()
	switch {
	case err != nil:
		return err
	case foreign || f.frames.wentBack || h.schemaCookie() < f.schemaCookie:
		return errOverwritten
	case wal.Size() == 0 || h.schemaCookie() > f.schemaCookie:
		return errOutdated
	}
	f.seen = now
	return nil
}

// isWALForeignNow is isForeign for the open WAL. Reads wait for it, so it reads all of the WAL only when in doubt.
func (f *file) isWALForeignNow() (bool, error) {
	if err := f.frames.catchUp(f.wal); err != nil {
		return false, err
	}
	if doubt, err := f.frames.ruleOut(f.raw); !doubt {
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
