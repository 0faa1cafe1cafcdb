package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// SQLite applies whatever write-ahead log (WAL) it finds beside a database, even one that was written for a
// file that has since been replaced. So each transaction here rewrites the stamp: a row, alone on its page,
// with a new random token and the token before it. The stamps in a WAL then name every state that its own
// database can be in. The layouts are those of https://sqlite.org/fileformat2.html.
const (
	tokenSize = 16
	// stampCell starts the row: its size, its rowid, a header for one text, and the start of that text.
	stampCell = "\x27\x01\x02\x57recod"
	stampSize = len(stampCell) + 2*tokenSize

	createStamp = `CREATE TABLE IF NOT EXISTS stamp (tokens TEXT NOT NULL);
		INSERT INTO stamp SELECT 'recod' || hex(zeroblob(16)) WHERE NOT EXISTS (SELECT * FROM stamp)`
	renewStamp = "UPDATE stamp SET tokens = 'recod' || substr(tokens, -16) || hex(randomblob(8))"
)

const (
	walHeaderSize   = 32
	frameHeaderSize = 24
	leafHeaderSize  = 8
)

// header is the start of a database file. What the file lacks reads as zeros.
type header [100]byte

func readHeader(db io.ReaderAt) (h header, err error) {
	err = readPadded(db, h[:], 0)
	return h, err
}

func (h header) usesRollbackJournal() bool { return h[18] == 1 }

// schemaCookie only ever rises in one database. It starts again in a copy made by SQLite's backup.
func (h header) schemaCookie() uint32 { return binary.BigEndian.Uint32(h[40:]) }

// readPadded fills buffer, with zeros where the file has ended.
func readPadded(file io.ReaderAt, buffer []byte, offset int64) error {
	n, err := file.ReadAt(buffer, offset)
	clear(buffer[n:])
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// isForeign reports whether a WAL was surely written for another database than db. Other processes may be
// writing both. A WAL without stamps, such as another program writes, is taken to be the database's own.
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

// frames is what the committed transactions in a WAL say of their database.
type frames struct {
	header    [walHeaderSize]byte
	pageSize  int64
	committed int
	stamps    []stamp
	// rewritten means that a transaction wrote every page, as VACUUM and a restore do. Its stamp follows no other.
	rewritten bool
	// reached is how many of the stamps ruleOut has seen the database pass. wentBack means that it then had fewer.
	reached  int
	wentBack bool
}

type stamp struct {
	page            int64
	previous, token [tokenSize]byte
}

func readFrames(wal io.ReaderAt) (f frames, err error) {
	err = f.catchUp(wal)
	return f, err
}

// catchUp reads the frames that were committed since it last ran.
func (f *frames) catchUp(wal io.ReaderAt) error {
	var header [walHeaderSize]byte
	if err := readPadded(wal, header[:], 0); err != nil {
		return err
	}
	if header != f.header { // The WAL has started again.
		*f = frames{header: header, pageSize: int64(binary.BigEndian.Uint32(header[8:]))}
	}
	if f.pageSize < 512 || f.pageSize > 65536 {
		return nil
	}
	salts := header[16:24]
	var uncommitted []stamp
	frame := make([]byte, frameHeaderSize+f.pageSize)
	for count := f.committed + 1; ; count++ {
		_, err := wal.ReadAt(frame, walHeaderSize+int64(count-1)*int64(len(frame)))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !bytes.Equal(frame[8:16], salts) { // Other salts mark what is left of an earlier pass.
			return err
		}
		if s, ok := stampOn(frame[frameHeaderSize:]); ok {
			s.page = int64(binary.BigEndian.Uint32(frame))
			uncommitted = append(uncommitted, s)
		}
		if pages := int64(binary.BigEndian.Uint32(frame[4:])); pages > 0 { // Only a commit has the database's size.
			f.rewritten = f.rewritten || int64(count-f.committed) >= pages-1 // SQLite never writes its lock page.
			f.stamps = append(f.stamps, uncommitted...)
			f.committed = count
			uncommitted = nil
		}
	}
}

// stampOn returns the stamp, if that is all that a page holds. No stored value can pass for one.
func stampOn(page []byte) (s stamp, ok bool) {
	const tableLeaf = 0x0d
	start := len(page) - stampSize
	cells := binary.BigEndian.Uint16(page[3:])
	firstCell := int(binary.BigEndian.Uint16(page[leafHeaderSize:]))
	tokens, ok := bytes.CutPrefix(page[start:], []byte(stampCell))
	if !ok || page[0] != tableLeaf || cells != 1 || firstCell != start {
		return s, false
	}
	copy(s.previous[:], tokens)
	copy(s.token[:], tokens[tokenSize:])
	return s, true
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
	if f.rewritten || len(f.stamps) == 0 {
		return false, nil
	}
	first := f.stamps[0]
	if first.page == 0 || string(first.previous[:]) == "0000000000000000" { // The database has had no stamp yet.
		return false, nil
	}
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
