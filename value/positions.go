package value

import "math/bits"

// positionTable gives positions to item numbers, in order of first sight.
//
// If there are not many numbers, each has a slot of its own. Otherwise they share a small hash table, because a large array would
// not stay in the processor's cache.
type positionTable struct {
	marks  []int32 // by slot: the position + 1, or 0
	owners []int32 // by slot: the number + 1, or 0; nil if each number is its own slot
	count  int
}

// newPositionTable returns a table with room for capacity of the numbers below end.
func (a *Arena) newPositionTable(end, capacity int) positionTable {
	slots := hashedSlots(capacity)
	if end <= 2*slots {
		return positionTable{marks: a.zeroInts(end)}
	}
	return positionTable{marks: a.zeroInts(slots), owners: a.zeroInts(slots)}
}

// hashedSlots leaves most slots free, because each collision is a mispredicted branch.
func hashedSlots(capacity int) int { return 4 << bits.Len(uint(capacity)) }

// isSmallFor reports whether a larger table would pay for itself in so many look-ups.
func (t *positionTable) isSmallFor(lookUps int) bool {
	return t.owners != nil && len(t.owners) < hashedSlots(lookUps)
}

// add gives the next positions to the numbers that are new, and sets the position of every number. There must be room for them all.
func (t *positionTable) add(numbers, positions []int32) {
	slots := numbers
	if t.owners != nil {
		slots = positions[:len(numbers)]
		for i, number := range numbers {
			slots[i] = probe(t.owners, number)
			t.owners[slots[i]] = number + 1
		}
	}
	t.count = markSlots(t.marks, slots, positions, t.count)
}

// markSlots marks the slots that are new, sets the position of every slot, and returns the new count of marks.
//
// This loop takes most of the time of a merge. Whether a slot is new cannot be predicted, so it has no branch for that. It would
// run out of registers if it were inlined.
//
//go:noinline
func markSlots(marks, slots, positions []int32, count int) int {
	next := int32(count) + 1
	positions = positions[:len(slots)]
	for i, slot := range slots {
		mark := marks[slot]
		isNew := (mark - 1) >> 31 // -1 or 0
		mark |= next & isNew
		next -= isNew
		marks[slot] = mark
		positions[i] = mark - 1
	}
	return int(next - 1)
}

// find sets the position of each number, or -1 if it has none. The two slices may be the same.
func (t *positionTable) find(numbers, positions []int32) {
	positions = positions[:len(numbers)]
	marks, owners := t.marks, t.owners
	for i, slot := range numbers {
		if owners != nil {
			slot = probe(owners, slot)
		}
		positions[i] = marks[slot] - 1
	}
}

// probe returns the slot that a number owns, or else the free slot where it belongs.
func probe(owners []int32, number int32) int32 {
	const goldenRatio = 0x9e3779b1 // as a fraction of 2³². It spreads a run of numbers evenly.
	slot, _ := bits.Mul32(uint32(number)*goldenRatio, uint32(len(owners)))
	for ; ; slot++ {
		slot &= uint32(len(owners) - 1)
		if owner := owners[slot]; min(owner, owner^(number+1)) == 0 {
			return int32(slot)
		}
	}
}
