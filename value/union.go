package value

import (
	"math"
	"sync"
)

// Union collects the distinct ids of some lists, and gives each a position, in order of first sight.
//
// It finds an id's position in an array that is indexed by the id's number. An id that has no number is a stranger. It gets
// a number that only this Union knows, above those of the Numbering.
type Union struct {
	arena      *Arena
	numbering  *Numbering // nil if every id is a stranger
	table      *idTable
	strangers  *List // nil until there is one
	capacity   int
	overflowed bool

	numbers []int32 // by position
	marks   *marks
}

// marks has, by number, the position of each id in a Union, plus first. Any other id has a smaller mark. So a Union can
// take over the marks of an earlier Union by raising first, and need not clear them.
type marks struct {
	byNumber []int32
	first    int32
	next     int32 // the first of the next Union
}

// spareMarks holds the marks that are not in use. They are as long as the catalogue, so a request must not keep its own.
var spareMarks = sync.Pool{New: func() any { return &marks{next: 1} }}

var noIDs = &idTable{}

// Start begins a Union of at most limit ids, from the given lists. The caller must call End, and must not wait before then.
func (u *Union) Start(a *Arena, lists []*List, limit int) {
	total := 0
	for _, l := range lists {
		total += l.Len()
	}
	*u = Union{arena: a, table: noIDs, capacity: min(total, limit)}
	u.chooseNumbering(lists)
	u.numbers = a.Ints(u.capacity)[:0]
	u.marks = spareMarks.Get().(*marks)
	u.marks.reset(int(u.excluded())+1, u.capacity)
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

// reset makes room for the given count of numbers, and unmarks them all.
func (m *marks) reset(numbers, positions int) {
	if numbers > len(m.byNumber) || int(m.next)+positions > math.MaxInt32 {
		m.byNumber = make([]int32, max(numbers+numbers/4, len(m.byNumber)))
		m.next = 1
	}
	m.first = m.next
	m.next += int32(positions)
}

// End gives back the memory that the Union has borrowed. Include and Mark may not be called after it.
func (u *Union) End() {
	spareMarks.Put(u.marks)
	u.marks = nil
}

// Len returns how many ids the Union has.
func (u *Union) Len() int { return len(u.numbers) }

// Capacity returns the most ids that the Union can come to have.
func (u *Union) Capacity() int { return u.capacity }

// HasOverflowed reports whether an id has been left out because of the limit.
func (u *Union) HasOverflowed() bool { return u.overflowed }

// excluded returns a number that stands for any stranger that is not in the Union.
func (u *Union) excluded() int32 { return int32(len(u.table.ids) + u.capacity) }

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
	for i := done; i < len(numbers); i++ {
		positions[i] = max(u.marks.position(numbers[i]), -1)
		u.overflowed = u.overflowed || positions[i] < 0
	}
	return positions
}

// add includes some numbers, for which there must be room, and sets their positions.
func (u *Union) add(numbers, positions []int32) {
	included := u.numbers[:u.marks.add(numbers, positions, u.Len())]
	for i, position := range positions[:len(numbers)] {
		included[position] = numbers[i]
	}
	u.numbers = included
}

// add marks the numbers that are new, sets the position of every number, and returns the new count of marked numbers.
//
// This loop takes most of the time of a merge. Whether an id is new cannot be predicted, so it has no branch for that. It would
// run out of registers if it were inlined.
//
//go:noinline
func (m *marks) add(numbers, positions []int32, count int) int {
	byNumber := m.byNumber
	first := m.first
	next := first + int32(count)
	positions = positions[:len(numbers)]
	for i, number := range numbers {
		mark := byNumber[number]
		isNew := (mark - first) >> 31 // -1 or 0
		mark = max(mark, next&isNew)
		next -= isNew
		byNumber[number] = mark
		positions[i] = mark - first
	}
	return int(next - first)
}

// position returns the position of a number's id, or a negative number if the id is not in the Union.
func (m *marks) position(number int32) int32 { return m.byNumber[number] - m.first }

// Mark sets marked[position] for each id of the Union that a list has. The list must have been read before Start.
func (u *Union) Mark(marked []bool, l *List) {
	for _, number := range u.numbersOf(l, u.findStranger) {
		if position := u.marks.position(number); position >= 0 {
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
				number = int32(len(u.table.ids) + at)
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
	k := a.newKeys(Keys{Numbering: u.numbering, Numbers: u.numbers, texts: a.Texts(u.Len()), hashes: a.Words(u.Len()), table: u.table})
	if u.strangers == nil {
		return k
	}
	k.Numbers = a.CopyOf(u.numbers)
	for row, number := range u.numbers {
		if at := int(number) - len(u.table.ids); at >= 0 {
			k.Numbers[row] = NoNumber
			k.texts[row] = u.strangers.entries[at].ID
			k.hashes[row] = u.strangers.entries[at].Hash
		}
	}
	k.fill()
	return k
}

// list returns the ids with the given scores, which are by position.
func (u *Union) list(scores []float64) *List {
	if u.Len() > 0 && u.strangers == nil {
		return u.arena.unfilledList(numberedIDs{u.numbering, u.numbers, scores, u.table})
	}
	keys := u.Keys()
	entries := u.arena.Entries(u.Len())
	for i := range entries {
		entries[i] = Entry{keys.texts[i], keys.hashes[i], scores[i]}
	}
	return u.arena.ListOf(entries)
}
