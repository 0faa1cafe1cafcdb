package steps

import (
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var (
	byOption  = spec.Option{Name: "by", Is: spec.Expression, Doc: "the value to count items by, such as video.genre", Required: true}
	maxOption = spec.Option{Name: "max", Is: spec.Whole, Doc: "how many items may share a value", Default: "1"}

	labelTypes = []value.Type{value.ListType, value.TextType, value.NumberType, value.FlagType, value.TimeType}
)

// tally counts items by label, for cap and spread. A label is a value of the step's `by` expression. Nil and empty text
// are not labels, and a list gives one label for each of its ids. Labels are numbered in order of first sight.
type tally struct {
	arena       *value.Arena
	maxPerLabel float64     // how many items may share a label
	counts      *value.List // an entry for each label, whose Score is the count
	digested    bool        // labels are compared by digest, because the notes of earlier pages hold only digests
	deadline    time.Time
	work        int // how many labels have been looked at since the deadline was last checked
}

func newTally(c *frame.Call, maxPerLabel int) tally {
	const usualLabels = 32
	return tally{
		arena:       c.Arena,
		maxPerLabel: float64(maxPerLabel),
		counts:      c.Arena.NewList(usualLabels),
		digested:    len(c.Earlier) > 0,
		deadline:    c.Deadline,
	}
}

// digestBytes is the size of a label's digest in a cursor.
const digestBytes = 4

// digest returns the short hash that stands for a label in a cursor. It is the same in every process.
func digest(label string) uint32 { return uint32(xxhash.Sum64String(label)) }

// appendLabelNote appends a note with the digests of an item's labels, and returns the last keep notes.
func appendLabelNote(notes []string, keep int, a *value.Arena, by *value.Column, row int32) []string {
	note := make([]byte, 0, 8*digestBytes) // a few fit on the stack
	if by.Type == value.ListType {
		for _, e := range by.Refs[row].(*value.List).Entries() {
			note = binary.LittleEndian.AppendUint32(note, digest(e.ID))
		}
	} else if label := onlyLabel(a, by, row); label != "" {
		note = binary.LittleEndian.AppendUint32(note, digest(label))
	}
	return last(append(notes, a.Text(note)), keep)
}

// labelsInNote returns the numbers of the labels in a note that appendLabelNote made.
func (t *tally) labelsInNote(note string) []int32 {
	labels := t.arena.Ints(len(note) / digestBytes)
	for i := range labels {
		labels[i] = t.numberOfKey(note[i*digestBytes:][:digestBytes])
	}
	return labels
}

// checkDeadline returns an error if the deadline has passed. To stay cheap, it reads the clock only after much work.
func (t *tally) checkDeadline() error {
	const workPerClockRead = 10_000
	if t.work < workPerClockRead {
		return nil
	}
	t.work = 0
	if time.Until(t.deadline) <= 0 {
		return expression.ErrOutOfTime
	}
	return nil
}

// labels returns the numbers of a row's labels.
func (t *tally) labels(by *value.Column, row int32) []int32 {
	if by.Type == value.ListType {
		entries := by.Refs[row].(*value.List).Entries()
		labels := t.arena.Ints(len(entries))
		for i, e := range entries {
			labels[i] = t.number(e.ID)
		}
		return labels
	}
	label := onlyLabel(t.arena, by, row)
	if label == "" {
		return nil
	}
	return append(t.arena.Ints(1)[:0], t.number(label))
}

// onlyLabel returns a row's label in a column that does not hold lists, or "" if the row has none.
func onlyLabel(a *value.Arena, by *value.Column, row int32) string {
	if by.IsNil(row) {
		return ""
	}
	if by.Type == value.TextType {
		return by.Texts[row]
	}
	formatted, _ := expression.AppendLabel(make([]byte, 0, 32), by.At(row), by.Type)
	return a.Text(formatted)
}

// number returns the number of a label.
func (t *tally) number(label string) int32 {
	if t.digested {
		label = t.arena.Text(binary.LittleEndian.AppendUint32(make([]byte, 0, digestBytes), digest(label)))
	}
	return t.numberOfKey(label)
}

// numberOfKey returns the number for a key of t.counts, which is a label or its digest. It adds a key that is new.
func (t *tally) numberOfKey(key string) int32 {
	if full := t.counts.Entries(); len(full) == cap(full) {
		t.counts = t.arena.NewList(4 * len(full))
		for _, e := range full {
			t.counts.Add(e)
		}
	}
	t.work++
	position, _ := t.counts.Add(value.NewEntry(key, 0))
	return int32(position)
}

// fits reports whether one more item with these labels would keep every count within maxPerLabel.
func (t *tally) fits(labels []int32) bool {
	t.work += len(labels)
	for _, label := range labels {
		if t.counts.Entries()[label].Score >= t.maxPerLabel {
			return false
		}
	}
	return true
}

// add adds items, which may be negative, to the count of each label.
func (t *tally) add(labels []int32, items float64) {
	for _, label := range labels {
		t.counts.Entries()[label].Score += items
	}
}
