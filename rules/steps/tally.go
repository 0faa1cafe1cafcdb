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

// tally counts items by label, for cap and spread. Nil and empty text are no label, and a list is
// one label for each of its ids. Labels are numbered as they are first seen.
type tally struct {
	arena    *value.Arena
	most     float64
	counts   *value.List // a label's Score is its count
	digested bool        // labels go by their digests, as those of earlier pages do
	deadline time.Time
	work     int // labels looked at since the clock was
}

func newTally(c *frame.Call, most int) tally {
	const usualLabels = 32
	return tally{arena: c.Arena, most: float64(most), counts: c.Arena.NewList(usualLabels), digested: len(c.Earlier) > 0, deadline: c.Deadline}
}

// A label takes this many bytes in a cursor.
const digestBytes = 4

func digest(label string) uint32 { return uint32(xxhash.Sum64String(label)) }

// withLabels adds the digests of an item's labels to the notes of the latest few.
func withLabels(notes []string, most int, a *value.Arena, by *value.Column, row int32) []string {
	t := tally{arena: a, counts: a.NewList(1), digested: true}
	t.labels(by, row)
	note := a.Bytes(digestBytes * len(t.counts.Entries))[:0]
	for _, label := range t.counts.Entries {
		note = append(note, label.ID...)
	}
	return last(append(notes, a.Text(note)), most)
}

// noted returns the numbers of the labels in a note.
func (t *tally) noted(note string) []int32 {
	labels := t.arena.Ints(len(note) / digestBytes)
	for i := range labels {
		labels[i] = t.numberOf(note[i*digestBytes:][:digestBytes])
	}
	return labels
}

// check returns an error once the deadline has passed. It reads the clock only after much work.
func (t *tally) check() error {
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
		entries := by.Refs[row].(*value.List).Entries
		labels := t.arena.Ints(len(entries))
		for i, e := range entries {
			labels[i] = t.number(e.ID)
		}
		return labels
	}
	v := by.At(row)
	if by.Type != value.TextType {
		spelt, _ := expression.AppendLabel(make([]byte, 0, 32), v, by.Type)
		v.Text = t.arena.Text(spelt)
	}
	if v.Nil || v.Text == "" {
		return nil
	}
	return append(t.arena.Ints(1)[:0], t.number(v.Text))
}

func (t *tally) number(label string) int32 {
	if t.digested {
		label = t.arena.Text(binary.LittleEndian.AppendUint32(make([]byte, 0, digestBytes), digest(label)))
	}
	return t.numberOf(label)
}

func (t *tally) numberOf(label string) int32 {
	if full := t.counts.Entries; len(full) == cap(full) {
		t.counts = t.arena.NewList(4 * len(full))
		for _, e := range full {
			t.counts.Add(e)
		}
	}
	t.work++
	position, _ := t.counts.Add(value.NewEntry(label, 0))
	return int32(position)
}

// fits reports whether one more item with these labels stays within the most allowed.
func (t *tally) fits(labels []int32) bool {
	t.work += len(labels)
	for _, label := range labels {
		if t.counts.Entries[label].Score >= t.most {
			return false
		}
	}
	return true
}

func (t *tally) add(labels []int32, items float64) {
	for _, label := range labels {
		t.counts.Entries[label].Score += items
	}
}
