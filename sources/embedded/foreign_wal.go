package embedded

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// isForeign reports whether a WAL was certainly written for a database other than db. Other processes may be writing
// both files. Without evidence either way, the WAL counts as db's own.
func isForeign(wal, db io.ReaderAt) (bool, error) {
	for {
		summary, err := summarizeWAL(wal)
		if err != nil {
			return false, err
		}
		foreign, err := summary.contradicts(db)
		if err != nil || !foreign {
			return false, err
		}
		// A checkpoint may have brought the database past the frames that were read.
		again, err := summarizeWAL(wal)
		if err != nil {
			return false, err
		}
		if again.header == summary.header && again.committed == summary.committed {
			return summary.contradicts(db)
		}
	}
}

// contradicts reports whether db cannot be the WAL's database: db is neither in the state before the WAL's frames,
// nor in a state that a checkpoint of those frames would leave.
func (w *walSummary) contradicts(db io.ReaderAt) (bool, error) {
	if w.committed == 0 {
		return false, nil
	}
	h, err := readHeader(db)
	if err != nil {
		return false, err
	}
	if h.usesRollbackJournal() {
		return true, nil
	}
	foreign, err := w.contradictsLayout(db)
	if foreign || err != nil || !w.followsStamp() {
		return foreign, err
	}
	return w.contradictsStamp(db)
}

// followsStamp reports whether the WAL's first stamp names the token that the WAL's database had before.
func (w *walSummary) followsStamp() bool {
	if w.rewritten || len(w.stamps) == 0 {
		return false
	}
	first := w.stamps[0]
	return first.page != 0 && string(first.previous[:]) != "0000000000000000" // Zeros precede a database's first stamp.
}

// contradictsLayout compares db's size and schema with the WAL's. Unlike stamps, these also reflect the writes of
// other programs.
func (w *walSummary) contradictsLayout(db io.ReaderAt) (bool, error) {
	page := make([]byte, w.pageSize)
	if err := readPadded(db, page, 0); err != nil {
		return false, err
	}
	if w.schemaPage == nil { // A change of size rewrites page 1, so the WAL's database has had one size throughout.
		_, err := db.ReadAt(make([]byte, 1), w.pageCount*w.pageSize-1)
		if errors.Is(err, io.EOF) {
			return true, nil
		}
		return err == nil && header(page).pageCount() > w.pageCount, err
	}
	const headerSize = len(header{})
	sameSchema := bytes.Equal(page[headerSize:], w.schemaPage[headerSize:])
	dbCookie := header(page).schemaCookie()
	walCookie := header(w.schemaPage).schemaCookie()
	switch {
	case dbCookie > walCookie:
		return true, nil
	case dbCookie == walCookie: // Stamps are surer, since a power cut during a checkpoint can tear page 1.
		return !sameSchema && len(w.stamps) == 0, nil
	}
	// The WAL has the greater cookie. No transaction of recod's raises the cookie and leaves the schema unchanged. So
	// if recod wrote every transaction and the schemas are equal, db is a backup.
	return sameSchema && w.followsStamp() && len(w.stamps) == w.transactions, nil
}

// contradictsStamp reports whether db's stamp is missing, or is not a stamp that the WAL names. Otherwise it updates
// stampsReached and wentBack.
func (w *walSummary) contradictsStamp(db io.ReaderAt) (bool, error) {
	first := w.stamps[0]
	page := make([]byte, w.pageSize)
	if err := readPadded(db, page, (first.page-1)*w.pageSize); err != nil {
		return false, err
	}
	held, ok := stampOn(page)
	if !ok {
		return true, nil
	}
	passed := 1 + slices.IndexFunc(w.stamps, func(s stamp) bool { return s.token == held.token })
	if passed == 0 && held.token != first.previous {
		return true, nil
	}
	w.wentBack = passed < w.stampsReached
	w.stampsReached = passed
	return false, nil
}
