package recod

import "time"

// Rescore returns the items' new scores, for the plugin to change in place. They start as the old scores.
// The items are ordered by the new scores, unless [Batch.Keep] gives an order.
func (b *Batch) Rescore() []float64 {
	if !b.rescored {
		b.newScores = append(b.newScores[:0], b.Scores()...)
		b.rescored = true
	}
	return b.newScores
}

// Keep sets the items to keep, by their positions in the batch, in their new order.
// If the description says per_item, the order is ignored.
func (b *Batch) Keep(rows []int) {
	start := b.beginChunk(rowsRole, 0, "", len(rows))
	for _, row := range rows {
		b.reply = le.AppendUint32(b.reply, uint32(row))
	}
	b.endChunk(start)
}

// SetNumbers sets the named number output. It takes a value for every item, kept or not, in the batch's order.
func (b *Batch) SetNumbers(name string, numbers []float64) {
	b.addNumbers(outputRole, numberType, name, numbers)
}

// SetTimes sets the named time output. It takes a value for every item, kept or not, in the batch's order.
func (b *Batch) SetTimes(name string, times []time.Time) {
	milliseconds := make([]float64, len(times))
	for i, t := range times {
		milliseconds[i] = float64(t.UnixMilli())
	}
	b.addNumbers(outputRole, timeType, name, milliseconds)
}

// SetFlags sets the named flag output. It takes a value for every item, kept or not, in the batch's order.
func (b *Batch) SetFlags(name string, flags []bool) {
	start := b.beginChunk(outputRole, flagType, name, len(flags))
	for _, flag := range flags {
		var bit byte
		if flag {
			bit = 1
		}
		b.reply = append(b.reply, bit)
	}
	b.endChunk(start)
}

// SetTexts sets the named text output. It takes a value for every item, kept or not, in the batch's order.
func (b *Batch) SetTexts(name string, texts []string) {
	start := b.beginChunk(outputRole, textType, name, len(texts))
	b.addTexts(texts)
	b.endChunk(start)
}

// SetVectors sets the named vector output. It takes a value for every item, kept or not, in the batch's order.
func (b *Batch) SetVectors(name string, vectors [][]float64) {
	start := b.beginChunk(outputRole, vectorType, name, len(vectors))
	b.addVectors(vectors)
	b.endChunk(start)
}

// SetLists sets the named list output. It takes a value for every item, kept or not, in the batch's order.
// Each list must have a score for each of its ids.
func (b *Batch) SetLists(name string, lists []List) {
	var ids []string
	var scores [][]float64
	for _, list := range lists {
		if len(list.IDs) != len(list.Scores) {
			panic("a list must have a score for each of its ids")
		}
		ids = append(ids, list.IDs...)
		scores = append(scores, list.Scores)
	}
	start := b.beginChunk(outputRole, listType, name, len(lists))
	b.addVectors(scores)
	b.addTexts(ids)
	b.endChunk(start)
}

func (b *Batch) addNumbers(role, typ uint16, name string, numbers []float64) {
	start := b.beginChunk(role, typ, name, len(numbers))
	b.reply = append(b.reply, bytesOf(numbers)...)
	b.endChunk(start)
}

func (b *Batch) addTexts(texts []string) {
	b.addOffsets(len(texts), func(i int) int { return len(texts[i]) })
	for _, text := range texts {
		b.reply = append(b.reply, text...)
	}
}

func (b *Batch) addVectors(vectors [][]float64) {
	b.addOffsets(len(vectors), func(i int) int { return len(vectors[i]) })
	b.pad()
	for _, vector := range vectors {
		b.reply = append(b.reply, bytesOf(vector)...)
	}
}

func (b *Batch) addOffsets(count int, length func(i int) int) {
	b.reply = le.AppendUint32(b.reply, 0)
	end := 0
	for i := range count {
		end += length(i)
		b.reply = le.AppendUint32(b.reply, uint32(end))
	}
}

func (b *Batch) beginChunk(role, typ uint16, name string, count int) (start int) {
	start = len(b.reply)
	b.reply = le.AppendUint32(le.AppendUint32(b.reply, 0), uint32(count))
	b.reply = le.AppendUint16(le.AppendUint16(b.reply, role), typ)
	b.reply = append(le.AppendUint32(b.reply, uint32(len(name))), name...)
	b.pad()
	return start
}

func (b *Batch) endChunk(start int) {
	b.pad()
	le.PutUint32(b.reply[start:], uint32(len(b.reply)-start))
}

func (b *Batch) pad() {
	b.reply = append(b.reply, make([]byte, aligned(len(b.reply))-len(b.reply))...)
}
