package value

import "slices"

// Union collects the distinct ids of some lists, and gives each a position, in order of first sight.
//
// It works on the ids' numbers. An id that has no number is a stranger. It gets a number that only this Union knows, above
// those of the Numbering.
type Union struct {
	arena      *Arena
	numbering  *Numbering // nil if every id is a stranger
	table      *idTable
	strangers  *List // nil until there is one
	capacity   int
	overflowed bool

	numbers   []int32 // by position
	positions positionTable
}

var noIDs = &idTable{}

// Start begins a Union of at most limit ids, from the given lists.
func (u *Union) Start(a *Arena, lists []*List, limit int) {
	total := 0
	for _, l := range lists {
		total += l.Len()
	}
	*u = Union{arena: a, table: noIDs, capacity: min(total, limit)}
	u.chooseNumbering(lists)
	u.numbers = a.Ints(u.capacity)[:0]
	u.positions = a.newPositionTable(u.end(), u.capacity)
}

// chooseNumbering takes the Numbering that most of the lists' entries have. It takes none if most have none, because to look
// their ids up would cost more than the numbers save.
func (u *Union) chooseNumbering(lists []*List) {
	var leader *Numbering // by a majority vote
	lead := 0
	for _, l := range lists {
		switch {
		case l.numbering() == leader:
			lead += l.Len()
		case l.Len() > lead:
			leader = l.numbering()
			lead = l.Len() - lead
		default:
			lead -= l.Len()
		}
	}
	if leader == nil {
		return
	}
	if table := leader.table.Load(); table != nil {
		u.numbering = leader
		u.table = table
	}
}

// Len returns how many ids the Union has.
func (u *Union) Len() int { return len(u.numbers) }

// Capacity returns the most ids that the Union can come to have.
func (u *Union) Capacity() int { return u.capacity }

// HasOverflowed reports whether an id has been left out because of the limit.
func (u *Union) HasOverflowed() bool { return u.overflowed }

// excluded returns a number that stands for any id that has no number, and is not in the Union.
func (u *Union) excluded() int32 { return int32(len(u.table.ids)) }

func (u *Union) firstStranger() int32 { return u.excluded() + 1 }

// end returns a number above all those that the Union can have.
func (u *Union) end() int { return int(u.firstStranger()) + u.capacity }

// Include adds the ids of one of the Union's lists. It returns the position of each, or -1 for an id that is past the limit.
func (u *Union) Include(l *List) (positions []int32) {
	numbers := u.numbersOf(l, u.addStranger)
	positions = u.arena.Ints(len(numbers))
	done := 0
	for done < len(numbers) && u.Len() < u.capacity {
		end := min(len(numbers), done+u.capacity-u.Len()) // These fit even if they are all new.
		u.add(numbers[done:end], positions[done:end])
		done = end
	}
	u.positions.find(numbers[done:], positions[done:])
	u.overflowed = u.overflowed || slices.Contains(positions[done:], -1)
	return positions
}

// add includes some numbers, for which there must be room, and sets their positions.
func (u *Union) add(numbers, positions []int32) {
	u.positions.add(numbers, positions)
	included := u.numbers[:u.positions.count]
	for i, position := range positions[:len(numbers)] {
		included[position] = numbers[i]
	}
	u.numbers = included
}

// Mark sets marked[position] for each id of the Union that a list has. The list must have been read before Start.
func (u *Union) Mark(marked []bool, l *List) {
	positions := u.arena.Ints(l.Len())
	u.positions.find(u.numbersOf(l, u.findStranger), positions)
	for _, position := range positions {
		if position >= 0 {
			marked[position] = true
		}
	}
}

// numbersOf returns the number of each of a list's ids. stranger gives an id's position among the strangers, or -1.
func (u *Union) numbersOf(l *List, stranger func(*Entry) int) []int32 {
	if u.numbering != nil && l.numbering() == u.numbering {
		return l.numbered.numbers
	}
	entries := l.Entries()
	numbers := u.arena.Ints(len(entries))
	for i := range entries {
		e := &entries[i]
		number := int32(NoNumber)
		if u.numbering != nil {
			number = u.table.find(e.ID, e.Hash)
		}
		if number == NoNumber {
			number = u.excluded()
			if at := stranger(e); at >= 0 {
				number = u.firstStranger() + int32(at)
			}
		}
		numbers[i] = number
	}
	return numbers
}

// addStranger returns an id's position among the strangers. It adds the id if that is new, unless the strangers alone fill the Union.
func (u *Union) addStranger(e *Entry) int {
	if u.strangers == nil {
		u.strangers = u.arena.NewList(u.capacity)
	}
	if u.strangers.Len() == u.capacity {
		return u.findStranger(e)
	}
	at, _ := u.strangers.Add(*e)
	return at
}

func (u *Union) findStranger(e *Entry) int {
	if u.strangers == nil {
		return -1
	}
	return u.strangers.Find(e.ID, e.Hash)
}

// Keys returns the ids, by position.
func (u *Union) Keys() *Keys {
	a := u.arena
	k := a.newKeys(Keys{Numbering: u.numbering, Numbers: u.numbers, texts: a.Texts(u.Len()), hashes: a.Words(u.Len()), table: u.table, union: *u})
	if u.strangers == nil {
		return k
	}
	k.Numbers = a.CopyOf(u.numbers)
	for row, number := range u.numbers {
		if at := number - u.firstStranger(); at >= 0 {
			k.Numbers[row] = NoNumber
			k.texts[row] = u.strangers.entries[at].ID
			k.hashes[row] = u.strangers.entries[at].Hash
		}
	}
	k.fill()
	return k
}

// positionsIn returns, by position in the Union, the position of the same id in a list, or -1. It returns nil if it cannot tell by
// their numbers.
func (u *Union) positionsIn(a *Arena, l *List) []int32 {
	if u.numbering == nil || l.numbering() != u.numbering {
		return nil
	}
	if u.strangers != nil && u.numbering.table.Load() != u.table { // A stranger may have a number by now.
		return nil
	}
	if u.positions.isSmallFor(l.Len()) {
		u.positions = a.newPositionTable(u.end(), l.Len())
		u.positions.add(u.numbers, a.Ints(u.Len()))
	}
	found := a.Ints(l.Len())
	excluded := u.excluded()
	for at, number := range l.numbered.numbers {
		found[at] = min(number, excluded) // The list may have numbers that are newer than the Union.
	}
	u.positions.find(found, found)
	positions := a.Ints(u.Len() + 1) // The first stands for any id that the Union lacks, so that the last loop has no branch.
	for i := range positions {
		positions[i] = -1
	}
	for at, own := range found {
		positions[own+1] = int32(at)
	}
	return positions[1:]
}

// list returns the ids with the given scores, which are by position.
func (u *Union) list(scores []float64) *List {
	if u.Len() > 0 && u.strangers == nil {
		return u.arena.numbersOnlyList(numberedIDs{u.numbering, u.numbers, scores, u.table})
	}
	keys := u.Keys()
	entries := u.arena.Entries(u.Len())
	for i := range entries {
		entries[i] = Entry{keys.texts[i], keys.hashes[i], scores[i]}
	}
	return u.arena.ListOf(entries)
}
