package local

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

// These constants describe the file of a saved cache, which docs/formats.md specifies.
const (
	fileMagic   = "recod cache\n"
	fileVersion = 1
)

// partSuffix names a saved cache while it is being written.
const partSuffix = ".part"

// all yields a copy of the key and the value of each entry, encoded as in freecache.
func (c *Cache) all(yield func(spacedKey, data []byte) bool) {
	for e := range c.decoded.all {
		if !yield(appendKey(nil, e.space, e.key), appendEntry(nil, e.space, &e.cell, e.since)) {
			return
		}
	}
	for entries := c.encoded.NewIterator(); ; {
		e := entries.Next()
		if e == nil || !yield(e.Key, e.Value) {
			return
		}
	}
}

// spaceOf looks up the number that starts spacedKey. That number is a space's tag in memory, and a space's ID in a
// file.
func spaceOf(spaces map[uint64]*Space, spacedKey []byte) *Space {
	return spaces[binary.LittleEndian.Uint64(spacedKey)]
}

func (s *Space) hasExpired(data []byte, now int64) bool {
	return s.expiry(sinceOf(data), len(data) > headerBytes) <= now
}

// save atomically replaces the file at path with the cache's entries. The cache stays in use meanwhile.
func (c *Cache) save(path string) (err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	// The temporary name is fixed, so that repeated kills leave at most one partial file behind.
	file, err := os.OpenFile(path+partSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = cmp.Or(c.writeTo(file), file.Sync(), file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

func (c *Cache) writeTo(file io.Writer) error { return writeEntries(file, c.toSave) }

// toSave yields the key and the value of each entry that is worth saving, as a file has them.
func (c *Cache) toSave(yield func(spacedKey, data []byte) bool) {
	spaces := c.knownSpaces()
	now := clock.Now()
	lead := clock.Lead()
	var arena value.Arena
	for spacedKey, data := range c.all {
		s := spaceOf(spaces, spacedKey)
		if s == nil || s.hasExpired(data, now) {
			continue
		}
		arena.Reset()
		data = s.portable(&arena, data)
		if data == nil {
			continue
		}
		shiftSince(data, -lead)
		// The ID replaces the tag, which means nothing to another process.
		binary.LittleEndian.PutUint64(spacedKey, s.ID)
		if !yield(spacedKey, data) {
			return
		}
	}
}

// writeEntries writes a whole saved cache that has the given entries.
func writeEntries(file io.Writer, entries iter.Seq2[[]byte, []byte]) error {
	checksum := crc32.NewIEEE()
	// The writer keeps its first error for Flush, so the writes need no checks.
	w := bufio.NewWriterSize(io.MultiWriter(file, checksum), 1<<20)
	_, _ = w.Write(append([]byte(fileMagic), fileVersion))
	for spacedKey, data := range entries {
		for _, part := range [][]byte{spacedKey, data} {
			_, _ = w.Write(binary.AppendUvarint(w.AvailableBuffer(), uint64(len(part))))
			_, _ = w.Write(part)
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return binary.Write(file, binary.LittleEndian, checksum.Sum32())
}

// loadCounts counts the entries of a saved cache by outcome. A foreign entry belongs to no open space.
type loadCounts struct{ kept, expired, foreign int }

// load adds a file's unexpired entries to the open spaces. It adds nothing unless the file's checksum matches.
func (c *Cache) load(path string) (n loadCounts, err error) {
	file, err := os.Open(path)
	if err != nil {
		return n, err
	}
	defer file.Close()
	body, err := checkedBody(file)
	if err != nil {
		return n, err
	}
	byID := map[uint64]*Space{}
	now := clock.Now()
	for _, s := range c.knownSpaces() {
		byID[s.ID] = s
	}
	lead := clock.Lead()
	for e, err := range entriesIn(body) {
		if err != nil {
			return n, err
		}
		shiftSince(e.data, lead)
		switch s := spaceOf(byID, e.spacedKey); {
		case s == nil:
			n.foreign++
		case s.hasExpired(e.data, now) || sinceOf(e.data) > now: // A future timestamp means that the clock was set back.
			n.expired++
		case c.restore(s, string(e.spacedKey[spaceBytes:]), e.data):
			n.kept++
		}
	}
	return n, nil
}

// restore adds one saved entry to the cache, and reports whether the entry was accepted.
func (c *Cache) restore(s *Space, key string, data []byte) bool {
	if isNumbered(data) {
		return false
	}
	if !s.Decoded && c.putEncoded(s, key, data) {
		return true
	}
	cell := s.Schema.Absent
	if len(data) > headerBytes {
		cell, _ = native.Decode(s.Schema, data[headerBytes:])
	}
	return cell != nil && c.decoded.put(s.newEntry(key, cell, sinceOf(data)))
}

// isOtherFile reports whether path holds something that does not begin like a saved cache.
func isOtherFile(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(fileMagic))))
	return err != nil || !strings.HasPrefix(fileMagic, string(start))
}

var errDamaged = errors.New("it is damaged, or cut short")

// checkedBody verifies a file's header and checksum, and returns the bytes between the two.
func checkedBody(file *os.File) (*io.SectionReader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	header := make([]byte, len(fileMagic)+1)
	end := info.Size() - crc32.Size
	if _, err := file.ReadAt(header, 0); err != nil || string(header[:len(fileMagic)]) != fileMagic {
		return nil, errors.New("it is not a saved cache")
	}
	if version := header[len(fileMagic)]; version != fileVersion {
		return nil, fmt.Errorf("it is in format %d, and this recod reads format %d", version, fileVersion)
	}
	checksum := crc32.NewIEEE()
	if _, err := io.CopyN(checksum, file, end); err != nil {
		return nil, err
	}
	var stored uint32
	if binary.Read(file, binary.LittleEndian, &stored) != nil || stored != checksum.Sum32() {
		return nil, errDamaged
	}
	return io.NewSectionReader(file, int64(len(header)), end-int64(len(header))), nil
}

type savedEntry struct{ spacedKey, data []byte }

// entriesIn yields the entries in the body of a saved cache. It ends with errDamaged at a malformed entry.
func entriesIn(body *io.SectionReader) iter.Seq2[savedEntry, error] {
	r := bufio.NewReaderSize(body, 1<<20)
	part := func(minBytes uint64) []byte {
		size, err := binary.ReadUvarint(r)
		if err != nil || size < minBytes || size > uint64(body.Size()) {
			return nil
		}
		data := make([]byte, size)
		if _, err := io.ReadFull(r, data); err != nil {
			return nil
		}
		return data
	}
	return func(yield func(savedEntry, error) bool) {
		for _, err := r.Peek(1); !errors.Is(err, io.EOF); _, err = r.Peek(1) {
			e := savedEntry{part(spaceBytes), part(headerBytes)}
			if e.spacedKey == nil || e.data == nil {
				yield(e, errDamaged)
				return
			}
			if !yield(e, nil) {
				return
			}
		}
	}
}
