package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// runBytes is how many bytes of rows are sorted in memory at a time.
const runBytes = 32 << 20

// errTooManyRows reports a file whose rows are past Options.MaxSortedBytes.
var errTooManyRows = errors.New("the rows take more room to sort than the limit")

// sorter is an external merge sort of rows by key. Rows with equal keys stay in the order in which they were added.
// Sorted runs go to one temporary file, and are merged as they are read back.
type sorter struct {
	dir      string
	runBytes int
	maxBytes int64 // the limit on the bytes of all the runs, or 0
	count    int   // how many rows have been added

	buffer []byte  // the current run; each row is two lengths, the key and the payload
	starts []int32 // where each row starts in buffer

	file *os.File
	runs []int64 // the offsets in file at which the runs start and end
}

// keyedRow is a row that comes out of the sorter. It is valid only until the next row is read.
type keyedRow struct{ key, payload []byte }

// lengthsBytes is the size of the two lengths that start a row in a run.
const lengthsBytes = 8

func (s *sorter) add(key string, payload []byte) error {
	s.count++
	s.starts = append(s.starts, int32(len(s.buffer)))
	s.buffer = binary.LittleEndian.AppendUint32(s.buffer, uint32(len(key)))
	s.buffer = binary.LittleEndian.AppendUint32(s.buffer, uint32(len(payload)))
	s.buffer = append(append(s.buffer, key...), payload...)
	if len(s.buffer) < s.runBytes {
		return nil
	}
	return s.spill()
}

func lengths(row []byte) (key, payload int) {
	return int(binary.LittleEndian.Uint32(row)), int(binary.LittleEndian.Uint32(row[4:]))
}

// cutRow returns the row at the start of data, both parsed and as its encoded bytes.
func cutRow(data []byte) (r keyedRow, whole []byte) {
	key, payload := lengths(data)
	whole = data[:lengthsBytes+key+payload]
	return keyedRow{whole[lengthsBytes : lengthsBytes+key], whole[lengthsBytes+key:]}, whole
}

func (s *sorter) sortRun() {
	slices.SortFunc(s.starts, func(i, j int32) int {
		a, _ := cutRow(s.buffer[i:])
		b, _ := cutRow(s.buffer[j:])
		return cmp.Or(bytes.Compare(a.key, b.key), int(i-j))
	})
}

// spill sorts the current run, and appends it to the temporary file.
func (s *sorter) spill() (err error) {
	if s.file == nil {
		s.file, err = os.CreateTemp(s.dir, ".load-")
		if err != nil {
			return fmt.Errorf("making room to sort: %w", err)
		}
		// The open file stays usable, and even kill -9 then leaves nothing behind.
		_ = os.Remove(s.file.Name())
		s.runs = []int64{0}
	}
	if s.maxBytes > 0 && s.runs[len(s.runs)-1]+int64(len(s.buffer)) > s.maxBytes {
		return fmt.Errorf("%w of %d MiB", errTooManyRows, s.maxBytes>>20)
	}
	s.sortRun()
	w := bufio.NewWriterSize(s.file, 1<<16)
	for _, start := range s.starts {
		_, whole := cutRow(s.buffer[start:])
		_, _ = w.Write(whole) // Flush returns the error
	}
	s.runs = append(s.runs, s.runs[len(s.runs)-1]+int64(len(s.buffer)))
	s.buffer = s.buffer[:0]
	s.starts = s.starts[:0]
	return w.Flush()
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

// all is an iter.Seq2 that yields the rows in order. It can be run more than once.
func (s *sorter) all(yield func(keyedRow, error) bool) {
	if s.file != nil {
		if err := s.merge(yield); err != nil {
			yield(keyedRow{}, fmt.Errorf("sorting: %w", err))
		}
		return
	}
	s.sortRun()
	for _, start := range s.starts {
		if r, _ := cutRow(s.buffer[start:]); !yield(r, nil) {
			return
		}
	}
}

func (s *sorter) merge(yield func(keyedRow, error) bool) error {
	if err := s.spill(); err != nil {
		return err
	}
	var open runHeap
	for i, start := range s.runs[:len(s.runs)-1] {
		r := &run{number: i, reader: bufio.NewReaderSize(io.NewSectionReader(s.file, start, s.runs[i+1]-start), 1<<16)}
		switch err := r.next(); {
		case err == nil:
			heap.Push(&open, r)
		case !errors.Is(err, io.EOF):
			return err
		}
	}
	for len(open) > 0 && yield(open[0].keyedRow, nil) {
		switch err := open[0].next(); {
		case err == nil:
			heap.Fix(&open, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(&open)
		default:
			return err
		}
	}
	return nil
}

// run is a sorted run being read back.
type run struct {
	keyedRow
	number int
	reader *bufio.Reader
	buffer []byte
}

func (r *run) next() error {
	header, err := r.reader.Peek(lengthsBytes)
	if err != nil {
		return err
	}
	key, payload := lengths(header)
	r.buffer = slices.Grow(r.buffer[:0], lengthsBytes+key+payload)[:lengthsBytes+key+payload]
	if _, err := io.ReadFull(r.reader, r.buffer); err != nil {
		return err
	}
	r.keyedRow, _ = cutRow(r.buffer)
	return nil
}

type runHeap []*run

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h runHeap) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].key, h[j].key), h[i].number-h[j].number) < 0
}
func (h *runHeap) Push(x any) { *h = append(*h, x.(*run)) }
func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
