package recod

import (
	"context"
	"fmt"
	"math"
	"time"
)

// Batch holds the items that a step sends to the plugin, and collects the plugin's reply. A column has one value
// for each item. The column of an option, or of an input marked once, has a single value.
//
// Asking for a name or type that the description does not have panics. Slices of numbers are valid
// only until the plugin's function returns.
type Batch struct {
	ctx   context.Context
	bytes []byte

	reply     []byte
	newScores []float64
	rescored  bool
}

// List is a list of ids, each with a score.
type List struct {
	IDs    []string
	Scores []float64
}

func (b *Batch) begin(ctx context.Context, batch []byte) {
	b.ctx = ctx
	b.bytes = batch[:le.Uint32(batch)]
	b.rescored = false
	b.reply = append(b.reply[:0], make([]byte, replyHeader)...)
}

// Context returns the call's context. In a process plugin it ends when recod stops waiting for the reply.
func (b *Batch) Context() context.Context { return b.ctx }

// Now returns the time of the request.
func (b *Batch) Now() time.Time { return timeOf(math.Float64frombits(le.Uint64(b.bytes[8:]))) }

// Seed returns the seed of the request. Derive all randomness from the seed, so that a page can be repeated.
func (b *Batch) Seed() uint64 { return le.Uint64(b.bytes[16:]) }

// Len returns the number of items, which is at least 1.
func (b *Batch) Len() int {
	_, count := b.find(scoresRole, numberType, "")
	return count
}

// IDs returns the ids of the items.
func (b *Batch) IDs() []string { return texts(b.find(idsRole, textType, "")) }

// Scores returns the scores that the items came with.
func (b *Batch) Scores() []float64 { return view[float64](b.find(scoresRole, numberType, "")) }

// Numbers returns the column of the named input or option of type number.
func (b *Batch) Numbers(name string) []float64 {
	return view[float64](b.find(valueRole, numberType, name))
}

// Texts returns the column of the named input or option of type text.
func (b *Batch) Texts(name string) []string { return texts(b.find(valueRole, textType, name)) }

// Flags returns the column of the named input or option of type flag.
func (b *Batch) Flags(name string) []bool { return view[bool](b.find(valueRole, flagType, name)) }

// Times returns the column of the named input or option of type time.
func (b *Batch) Times(name string) []time.Time {
	payload, count := b.find(valueRole, timeType, name)
	times := make([]time.Time, count)
	for i, milliseconds := range view[float64](payload, count) {
		times[i] = timeOf(milliseconds)
	}
	return times
}

// Vectors returns the column of the named input or option of type vector.
func (b *Batch) Vectors(name string) [][]float64 {
	offsets, numbers, _ := nested(b.find(valueRole, vectorType, name))
	vectors := make([][]float64, len(offsets)-1)
	for i := range vectors {
		vectors[i] = part(numbers, offsets, i)
	}
	return vectors
}

// Lists returns the column of the named input or option of type list.
func (b *Batch) Lists(name string) []List {
	offsets, scores, rest := nested(b.find(valueRole, listType, name))
	ids := texts(rest, len(scores))
	lists := make([]List, len(offsets)-1)
	for i := range lists {
		lists[i] = List{part(ids, offsets, i), part(scores, offsets, i)}
	}
	return lists
}

// Number returns the single value of a number option, or of a number input marked once.
func (b *Batch) Number(name string) float64 { return b.Numbers(name)[0] }

// Text returns the single value of a text option, or of a text input marked once.
func (b *Batch) Text(name string) string { return b.Texts(name)[0] }

// Flag returns the single value of a flag option, or of a flag input marked once.
func (b *Batch) Flag(name string) bool { return b.Flags(name)[0] }

func (b *Batch) find(role, typ uint16, name string) (payload []byte, count int) {
	for rest := b.bytes[batchHeader:]; len(rest) > 0; {
		c := &view[chunk](rest, 1)[0]
		if c.role == role && c.typ == typ && string(rest[chunkHeader:][:c.nameLength]) == name {
			return rest[chunkHeader+aligned(len(name)) : c.size], int(c.count)
		}
		rest = rest[c.size:]
	}
	panic(fmt.Sprintf("the description has no input or option %q of type %s", name, typeNames[typ]))
}

func timeOf(milliseconds float64) time.Time { return time.UnixMilli(int64(milliseconds)).UTC() }

func texts(payload []byte, count int) []string {
	offsets := view[uint32](payload, count+1)
	all := string(payload[4*len(offsets):][:offsets[count]]) // a copy, so that the plugin can keep the texts
	texts := make([]string, count)
	for i := range texts {
		texts[i] = all[offsets[i]:offsets[i+1]]
	}
	return texts
}

// nested splits a column of vectors or lists into its offsets, its numbers and the bytes that follow.
func nested(payload []byte, count int) (offsets []uint32, numbers []float64, rest []byte) {
	offsets = view[uint32](payload, count+1)
	rest = payload[aligned(4*(count+1)):]
	numbers = view[float64](rest, int(offsets[count]))
	return offsets, numbers, rest[8*len(numbers):]
}

func part[T any](all []T, offsets []uint32, i int) []T {
	return all[offsets[i]:offsets[i+1]:offsets[i+1]]
}
