package journal

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"

	"github.com/klauspost/compress/snappy"
)

const (
	// sortBytes is how much text a sorter holds before it writes the text to its file.
	sortBytes = 16 << 20
	// blockBytes is the size of the blocks that a sorter compresses and reads back.
	blockBytes = 128 << 10
	// entryHeader is the size of a line's id and length in a block.
	entryHeader = 8 + 8 + 4
)

// sorter puts lines in the order in which they were logged, and drops those that it is given twice. Lines of the same
// microsecond stay in the order in which they came.
//
// It is a merge sort on disk. No block spans more time than a journal's file does, and the merge reads a block only when it
// reaches the block's first line. So it holds about one block for each partition, and one for each node that sent lines late.
type sorter struct {
	folder   string
	capacity int

	text    []byte
	entries []entry

	file   *os.File // nil until the first block is written; it has no name, so it cannot outlive the process
	size   int64
	blocks byFirstLine
}

// entry is a line in sorter.text.
type entry struct {
	id         lineID
	start, end int
}

// block is some sorted lines, each after its header.
type block struct {
	logged int64 // of the next line
	offset int64 // in the file; later blocks have later offsets
	size   int
	rest   []byte // the lines that have not been merged, or nil if the block is only in the file
}

func newSorter(folder string) *sorter { return &sorter{folder: folder, capacity: sortBytes} }

func (s *sorter) add(id lineID, text []byte) error {
	s.entries = append(s.entries, entry{id, len(s.text), len(s.text) + len(text)})
	s.text = append(s.text, text...)
	if len(s.text) < s.capacity {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("sorting its lines in a temporary file in %s: %w", s.folder, err)
	}
	return nil
}

// takeBlocks yields the lines that are in memory as blocks, and forgets them.
func (s *sorter) takeBlocks(yield func(*block) bool) {
	slices.SortFunc(s.entries, func(a, b entry) int { return cmp.Or(cmp.Compare(a.id.logged, b.id.logged), a.start-b.start) })
	for rest := s.entries; len(rest) > 0; {
		b := &block{logged: rest[0].id.logged}
		for len(rest) > 0 && len(b.rest) < blockBytes && rest[0].id.logged-b.logged < maxFileAge.Microseconds() {
			e := rest[0]
			b.rest = binary.LittleEndian.AppendUint64(b.rest, uint64(e.id.logged))
			b.rest = binary.LittleEndian.AppendUint64(b.rest, e.id.hash)
			b.rest = binary.LittleEndian.AppendUint32(b.rest, uint32(e.end-e.start))
			b.rest = append(b.rest, s.text[e.start:e.end]...)
			rest = rest[1:]
		}
		if !yield(b) {
			break
		}
	}
	s.entries = s.entries[:0]
	s.text = s.text[:0]
}

// spill moves the lines that are in memory to the file.
func (s *sorter) spill() (err error) {
	if err := checkRoom(s.folder); err != nil {
		return err
	}
	if s.file == nil {
		s.file, err = os.CreateTemp(s.folder, ".journal-sort-")
		if err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	var packed []byte
	for b := range s.takeBlocks {
		packed = snappy.Encode(packed[:cap(packed)], b.rest)
		if _, err := s.file.Write(packed); err != nil {
			return err
		}
		s.blocks = append(s.blocks, &block{logged: b.logged, offset: s.size, size: len(packed)})
		s.size += int64(len(packed))
	}
	return nil
}

// sorted yields the text of each line. It can be used once.
func (s *sorter) sorted() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for b := range s.takeBlocks {
			b.offset = s.size + int64(len(s.blocks))
			s.blocks = append(s.blocks, b)
		}
		s.text = nil
		s.entries = nil
		heap.Init(&s.blocks)
		var logged int64
		var seen map[uint64]struct{} // the lines that were logged at that time
		for len(s.blocks) > 0 {
			id, text, err := s.next()
			if err != nil {
				yield(nil, fmt.Errorf("reading a temporary file in %s: %w", s.folder, err))
				return
			}
			if seen == nil || id.logged != logged {
				logged = id.logged
				seen = emptied(seen)
			}
			if !has(seen, id.hash) && !yield(text, nil) {
				return
			}
			seen[id.hash] = struct{}{}
		}
	}
}

// next takes the earliest line out of the blocks.
func (s *sorter) next() (id lineID, text []byte, err error) {
	b := s.blocks[0]
	if b.rest == nil {
		packed := make([]byte, b.size)
		_, readErr := s.file.ReadAt(packed, b.offset)
		b.rest, err = snappy.Decode(nil, packed)
		if err := errors.Join(readErr, err); err != nil {
			return id, nil, err
		}
	}
	id = lineID{b.logged, binary.LittleEndian.Uint64(b.rest[8:])}
	end := entryHeader + int(binary.LittleEndian.Uint32(b.rest[16:]))
	text = b.rest[entryHeader:end]
	b.rest = b.rest[end:]
	if len(b.rest) == 0 {
		heap.Pop(&s.blocks)
	} else {
		b.logged = int64(binary.LittleEndian.Uint64(b.rest))
		heap.Fix(&s.blocks, 0)
	}
	return id, text, nil
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close() // Its contents are not wanted.
	}
}

// byFirstLine is a heap of blocks, with the block whose next line is the earliest on top.
type byFirstLine []*block

func (h byFirstLine) Len() int { return len(h) }

func (h byFirstLine) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].logged, h[j].logged), cmp.Compare(h[i].offset, h[j].offset)) < 0
}

func (h byFirstLine) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h *byFirstLine) Push(b any) { *h = append(*h, b.(*block)) }

func (h *byFirstLine) Pop() any {
	last := len(*h) - 1
	b := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return b
}
