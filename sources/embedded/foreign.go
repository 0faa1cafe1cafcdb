package embedded

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// isForeign reports whether a WAL was surely written for another database than db. Other processes may be
// writing both. Where nothing tells them apart, the WAL is taken to be the database's own.
func isForeign(wal, db io.ReaderAt) (bool, error) {
	for {
		frames, err := readFrames(wal)
		if err != nil {
			return false, err
		}
		foreign, err := frames.ruleOut(db)
		if err != nil || !foreign {
			return false, err
		}
		// A checkpoint may have brought the database past the frames that were read.
		again, err := readFrames(wal)
		if err != nil {
			return false, err
		}
		if again.header == frames.header && again.committed == frames.committed {
			return frames.ruleOut(db)
		}
	}
}

// ruleOut reports whether db is neither as it was before the frames, nor as one of them would leave it.
func (f *frames) ruleOut(db io.ReaderAt) (bool, error) {
	if f.committed == 0 {
		return false, nil
	}
	h, err := readHeader(db)
	if err != nil || h.usesRollbackJournal() {
		return err == nil, err
	}
	foreign, err := f.ruleOutByLayout(db)
	if foreign || err != nil || !f.followsStamp() {
		return foreign, err
	}
	return f.ruleOutByStamp(db)
}

// followsStamp reports whether the WAL's first stamp names the one that its database had before.
func (f *frames) followsStamp() bool {
	if f.rewritten || len(f.stamps) == 0 {
		return false
	}
	first := f.stamps[0]
	return first.page != 0 && string(first.previous[:]) != "0000000000000000" // Zeros precede a database's first stamp.
}

// ruleOutByLayout compares sizes and schemas. Unlike stamps, these also show what other programs have written.
func (f *frames) ruleOutByLayout(db io.ReaderAt) (bool, error) {
	page := make([]byte, f.pageSize)
	if err := readPadded(db, page, 0); err != nil {
		return false, err
	}
	if f.schemaPage == nil { // A change of size rewrites page 1, so the WAL's database has had one size throughout.
		_, err := db.ReadAt(make([]byte, 1), f.pageCount*f.pageSize-1)
		if errors.Is(err, io.EOF) {
			return true, nil
		}
		return err == nil && header(page).pageCount() > f.pageCount, err
	}
	const headerSize = len(header{})
	sameSchema := bytes.Equal(page[headerSize:], f.schemaPage[headerSize:])
	dbCookie := header(page).schemaCookie()
	walCookie := header(f.schemaPage).schemaCookie()
	switch {
	case dbCookie > walCookie:
		return true, nil
	case dbCookie == walCookie: // Stamps are surer, since a power cut during a checkpoint can tear page 1.
		return !sameSchema && len(f.stamps) == 0, nil
	}
	// If every transaction is ours, none raised the cookie and left the schema as it was. So db is a backup.
	return sameSchema && f.followsStamp() && len(f.stamps) == f.transactions, nil
}

func (f *frames) ruleOutByStamp(db io.ReaderAt) (bool, error) {
	first := f.stamps[0]
	page := make([]byte, f.pageSize)
	if err := readPadded(db, page, (first.page-1)*f.pageSize); err != nil {
		return false, err
	}
	held, ok := stampOn(page)
	if !ok {
		return true, nil
	}
	passed := 1 + slices.IndexFunc(f.stamps, func(s stamp) bool { return s.token == held.token })
	if passed == 0 && held.token != first.previous {
		return true, nil
	}
	f.wentBack = passed < f.reached
	f.reached = passed
	return false, nil
}
