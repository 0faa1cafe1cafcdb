package nearest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
	"github.com/recod/recod/vectors"
)

// Snapshot is an index at one moment. It never changes.
//
// Each vector has a label, which stands for the fields that conditions read of its item. Items whose fields are equal mostly share a
// label, so a search decides its condition once for all of them.
type Snapshot struct {
	*vectors.Index
	// cells has, for each label in turn, a cell for each of the index's Records.
	cells     []*value.Cell
	records   int
	cellBytes int
	// leftOut counts the records that could not be read, or whose vectors have another length or are too large.
	leftOut int
	// whyLeftOut names one of those records, with the reason and the remedy.
	whyLeftOut string
}

// failure returns an error if the index has left out every vector. Otherwise its searches would seem to have no results.
func (s *Snapshot) failure() error {
	if s.leftOut == 0 || s.Len() > 0 {
		return nil
	}
	return errors.New("it has left out every vector: " + s.whyLeftOut)
}

// Labels returns one more than the highest label.
func (s *Snapshot) Labels() int { return len(s.cells) / s.records }

// Cell returns the indexed fields of one of the Records, for the items that have a label.
func (s *Snapshot) Cell(label uint32, record int) *value.Cell {
	return s.cells[int(label)*s.records+record]
}

// Bytes returns the memory that the snapshot takes.
func (s *Snapshot) Bytes() int { return s.Index.Bytes() + 8*cap(s.cells) + s.cellBytes }

// without returns a snapshot that lacks some items. s may be nil.
func (s *Snapshot) without(ids []string) *Snapshot {
	if s == nil || len(ids) == 0 {
		return s
	}
	rest := *s
	rest.Index = s.Without(ids)
	return &rest
}

const (
	itemsPerRead = 1000
	// sharedLabels bounds the table that finds equal fields. Fields such as a time of upload are seldom equal.
	sharedLabels = 4096
)

// loader makes the snapshot that follows another. It is not safe for concurrent use.
type loader struct {
	Source
	next Snapshot
	// labels has the label of some encoded fields. It is shared with the loaders of later snapshots.
	labels   map[string]uint32
	builders map[int]*vectors.Builder // by the length of their vectors
	firstIDs map[int]string           // of each builder
	encoded  []byte
}

// load reads some items, whose ids must be distinct.
func (l *loader) load(ctx context.Context, ids []string) error {
	l.builders = map[int]*vectors.Builder{}
	l.firstIDs = map[int]string{}
	left := len(ids)
	for chunk := range slices.Chunk(ids, itemsPerRead) {
		read := make([][]*value.Cell, len(l.Records))
		for i, r := range l.Records {
			var err error
			read[i], err = r.Read(ctx, chunk)
			if err != nil {
				return err
			}
		}
		item := make([]*value.Cell, len(read))
		for at, id := range chunk {
			for i := range item {
				item[i] = read[i][at]
			}
			l.add(id, item, left-at)
		}
		left -= len(chunk)
	}
	return nil
}

// add takes an item's cells, if the item has a vector. left is how many items are still to be added.
func (l *loader) add(id string, item []*value.Cell, left int) {
	fields := len(l.Records[0].Schema.Fields) - 1
	vector := item[0].Field(fields).Ref.([]float64)
	if item[0].State == value.Failed || vectors.Check(vector) != nil {
		l.next.leftOut++
		l.next.whyLeftOut = fmt.Sprintf("the record %.100q cannot be decoded, or its vector is too large: write it again", id)
		return
	}
	if len(vector) == 0 {
		return
	}
	if l.builders[len(vector)] == nil {
		capacity := left
		if len(l.builders) > 0 { // A second length is a mistake, and probably rare.
			capacity = 0
		}
		l.builders[len(vector)] = vectors.NewBuilder(l.Declared.Metric, len(vector), capacity)
		l.firstIDs[len(vector)] = id
	}
	item[0] = value.Heap.CopyCell(item[0], fields)
	l.builders[len(vector)].Add(id, vector, l.labelOf(item))
}

func (l *loader) labelOf(item []*value.Cell) uint32 {
	l.encoded = l.encoded[:0]
	for i, cell := range item {
		l.encoded = native.Append(l.encoded, &value.Schema{Type: value.RecordType, Fields: l.Declared.Records[i].Fields}, cell)
		l.encoded = append(l.encoded, 0, byte(cell.State)) // No field's name is empty, so the 0 ends the record.
	}
	label, known := l.labels[string(l.encoded)]
	if known {
		return label
	}
	label = uint32(l.next.Labels())
	l.next.cells = append(l.next.cells, item...)
	for _, cell := range item {
		l.next.cellBytes += cell.Footprint()
	}
	if len(l.labels) < sharedLabels {
		l.labels[string(l.encoded)] = label
	}
	return label
}

// take returns the vectors of one length, and counts the others as left out. With a length of 0, it chooses the commonest.
func (l *loader) take(length int) *vectors.Builder {
	if length == 0 && len(l.builders) > 0 {
		length = slices.MaxFunc(slices.Sorted(maps.Keys(l.builders)), func(a, b int) int { return l.builders[a].Len() - l.builders[b].Len() })
	}
	chosen := vectors.NewBuilder(l.Declared.Metric, length, 0)
	for own, b := range l.builders {
		if own == length {
			chosen = b
		} else {
			l.next.leftOut += b.Len()
			l.next.whyLeftOut = l.otherLength(own, length)
		}
	}
	return chosen
}

// otherLength says why the vectors of one length are not in an index of another.
func (l *loader) otherLength(own, length int) string {
	found := fmt.Sprintf("the vector of %.100q has %d numbers", l.firstIDs[own], own)
	if l.Declared.Vector.Length > 0 {
		return fmt.Sprintf("%s, and the rules declare %d: correct the field's length, or load or build the vectors again", found, length)
	}
	return fmt.Sprintf("%s, and the others have %d: load or build it again", found, length)
}
