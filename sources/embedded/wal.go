package embedded

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
)

// SQLite applies whatever write-ahead log (WAL) it finds beside a database, even a WAL that was written for a file
// that has since been replaced. To detect such a WAL, each transaction rewrites the stamp: a row, alone on its page,
// with a new random token and the previous token. The stamps in a WAL then name every state that the WAL's own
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

// header is the start of a database file. Bytes beyond the end of a short file are zeros.
type header [100]byte

func readHeader(db io.ReaderAt) (h header, err error) {
	err = readPadded(db, h[:], 0)
	return h, err
}

func (h header) usesRollbackJournal() bool { return h[18] == 1 }

func (h header) pageCount() int64 { return int64(binary.BigEndian.Uint32(h[28:])) }

// schemaCookie returns SQLite's count of schema changes. The count never falls in one database, but starts again in a
// copy made by SQLite's backup.
func (h header) schemaCookie() uint32 { return binary.BigEndian.Uint32(h[40:]) }

// readPadded reads into buffer from offset, and fills with zeros whatever lies beyond the end of the file.
func readPadded(file io.ReaderAt, buffer []byte, offset int64) error {
	n, err := file.ReadAt(buffer, offset)
	clear(buffer[n:])
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// walSummary is what the committed transactions in a WAL say about the WAL's database.
type walSummary struct {
	header   [walHeaderSize]byte
	pageSize int64
	// committed is the number of committed frames, and checksum is the WAL's running checksum after the last of them.
	committed    int
	checksum     checksum
	transactions int
	stamps       []stamp
	// pageCount is the size of the database after the last transaction.
	pageCount int64
	// schemaPage is the latest version of page 1, which has the header and the schema. It is nil if the WAL lacks
	// page 1.
	schemaPage []byte
	// rewritten means that a transaction wrote every page, as VACUUM and a restore do. The stamp of such a
	// transaction need not follow the database's previous stamp.
	rewritten bool
	// stampsReached is how many of the stamps had been checkpointed when contradictsStamp last read the database.
	stampsReached int
	// wentBack means that stampsReached fell at that reading, so an older copy has overwritten the database.
	wentBack bool
}

// stamp is one version of the stamp row, with the number of the page that holds the row.
type stamp struct {
	page            int64
	previous, token [tokenSize]byte
}

func summarizeWAL(wal io.ReaderAt) (w walSummary, err error) {
	err = w.catchUp(wal)
	return w, err
}

// catchUp adds the frames that were committed since the last call to the summary.
func (w *walSummary) catchUp(wal io.ReaderAt) error {
	var header [walHeaderSize]byte
	if err := readPadded(wal, header[:], 0); err != nil {
		return err
	}
	if header != w.header { // The WAL has started again.
		*w = walSummary{header: header, pageSize: int64(binary.BigEndian.Uint32(header[8:])), checksum: readChecksum(header[24:])}
	}
	if w.pageSize < 512 || w.pageSize > 65536 {
		return nil
	}
	bigEndian := header[3]&1 == 1
	salts := header[16:24]
	sum := w.checksum
	var uncommitted []stamp
	schemaPage := w.schemaPage
	frame := make([]byte, frameHeaderSize+w.pageSize)
	page := frame[frameHeaderSize:]
	for count := w.committed + 1; ; count++ {
		_, err := wal.ReadAt(frame, walHeaderSize+int64(count-1)*int64(len(frame)))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !bytes.Equal(frame[8:16], salts) { // A frame with other salts predates the restart of the WAL.
			return err
		}
		sum = sum.add(frame[:8], bigEndian).add(page, bigEndian)
		if sum != readChecksum(frame[16:]) { // The frame is torn, and SQLite too ignores it and all that follow.
			return nil
		}
		number := int64(binary.BigEndian.Uint32(frame))
		if number == 1 {
			schemaPage = bytes.Clone(page)
		}
		if s, ok := stampOn(page); ok {
			s.page = number
			uncommitted = append(uncommitted, s)
		}
		if pages := int64(binary.BigEndian.Uint32(frame[4:])); pages > 0 { // Only a commit has the database's size.
			w.rewritten = w.rewritten || int64(count-w.committed) >= pages-1 // SQLite never writes its lock page.
			w.stamps = append(w.stamps, uncommitted...)
			w.committed = count
			w.checksum = sum
			w.transactions++
			w.pageCount = pages
			w.schemaPage = schemaPage
			uncommitted = nil
		}
	}
}

// checksum is the running checksum of a WAL.
type checksum [2]uint32

func readChecksum(stored []byte) checksum {
	return checksum{binary.BigEndian.Uint32(stored), binary.BigEndian.Uint32(stored[4:])}
}

func (c checksum) add(data []byte, bigEndian bool) checksum {
	a, b := c[0], c[1]
	for ; len(data) >= 8; data = data[8:] {
		x := binary.LittleEndian.Uint32(data)
		y := binary.LittleEndian.Uint32(data[4:])
		if bigEndian {
			x = bits.ReverseBytes32(x)
			y = bits.ReverseBytes32(y)
		}
		a += x + b
		b += y + a
	}
	return checksum{a, b}
}

// stampOn returns the stamp on a page whose only row is a stamp. No stored value can be mistaken for a stamp.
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
