package value

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

// randomList returns distinct ids, short and long, with scores that often tie.
func randomList(rng *rand.Rand, catalogue int) *List {
	var entries []Entry
	for _, n := range rng.Perm(catalogue)[:rng.IntN(catalogue)] {
		entries = append(entries, NewEntry(fmt.Sprint(strings.Repeat("v", n%30), n), float64(rng.IntN(7)-2)))
	}
	return Heap.ListOf(entries)
}

// inAnyForm returns the list as it is, with the numbers of one of the numberings, or with nothing but those numbers.
func inAnyForm(rng *rand.Rand, a *Arena, l *List, numberings []*Numbering) *List {
	n := numberings[rng.IntN(len(numberings))]
	numbered := n.Number(l)
	switch form := rng.IntN(4); {
	case numbered == nil || form == 0:
		return a.ListOf(l.Entries())
	case form == 1:
		return numbered
	}
	return a.NumberedList(n, numbered.Numbers(), a.ScoresOf(l))
}

var manyIDs = randomList(rand.New(rand.NewPCG(1, 1)), 3000)

// randomLists returns some lists, and the same lists in any form. Some of their numberings are full, and some released.
func randomLists(rng *rand.Rand, a *Arena) (plain, lists []*List) {
	numberings := []*Numbering{NewNumbering(rng.IntN(8000)), NewNumbering(1 << 20)}[rng.IntN(2):]
	if rng.IntN(2) == 0 { // With many numbers, a Union hashes them.
		numberings[len(numberings)-1].Number(manyIDs)
	}
	for range 1 + rng.IntN(6) {
		plain = append(plain, randomList(rng, 60))
		lists = append(lists, inAnyForm(rng, a, plain[len(plain)-1], numberings))
	}
	if rng.IntN(5) == 0 {
		numberings[0].Release()
	}
	return plain, lists
}

func TestAUnionHasEachIDOnceWhateverTheFormOfItsLists(t *testing.T) {
	rng, a := rand.New(rand.NewPCG(1, 2)), new(Arena)
	for range 750 {
		a.Reset()
		plain, lists := randomLists(rng, a)
		last, limit := len(lists)-1, rng.IntN(80)
		var u Union
		u.Start(a, lists[:last], limit)
		var want []string
		overflowed := false
		for i, l := range lists[:last] {
			for rank, position := range u.Include(l) {
				id := plain[i].Entries()[rank].ID
				if !slices.Contains(want, id) && len(want) < limit {
					want = append(want, id)
				}
				overflowed = overflowed || !slices.Contains(want, id)
				if int(position) != slices.Index(want, id) {
					t.Fatalf("%s is at %d in %v", id, position, want)
				}
			}
		}
		marked := a.Flags(u.Len())
		u.Mark(marked, lists[last])
		keys := u.Keys()
		if !slices.Equal(keys.Texts(), want) || u.HasOverflowed() != overflowed {
			t.Fatalf("it has %v, overflowed %v; want %v, %v", keys.Texts(), u.HasOverflowed(), want, overflowed)
		}
		for i, id := range want {
			number := int32(NoNumber)
			if keys.Numbering != nil {
				number = keys.Numbering.table.Load().find(id, Hash(id))
			}
			if marked[i] != slices.Contains(plain[last].IDs(), id) || keys.Hash(int32(i)) != Hash(id) || keys.Numbers[i] != number {
				t.Fatalf("%s is marked %v by %v, and has the number %d for %d", id, marked[i], plain[last].IDs(), keys.Numbers[i], number)
			}
		}
	}
}

func TestASumIsThatOfAMap(t *testing.T) {
	rng, a := rand.New(rand.NewPCG(3, 4)), new(Arena)
	for range 1000 {
		a.Reset()
		plain, lists := randomLists(rng, a)
		var s Sum
		s.Start(a, lists, 1000)
		var ids, names []string
		sums, most, because := map[string]float64{}, map[string]float64{}, map[string]string{}
		for i, l := range lists {
			weight := float64(rng.IntN(4) - 1)
			names = append(names, fmt.Sprint("list", i))
			s.Add(i, l, weight)
			for _, e := range plain[i].Entries() {
				isNew := !slices.Contains(ids, e.ID)
				if isNew {
					ids = append(ids, e.ID)
				}
				if isNew || e.Score*weight > most[e.ID] {
					most[e.ID], because[e.ID] = e.Score*weight, names[i]
				}
				sums[e.ID] += e.Score * weight
			}
		}
		slices.SortStableFunc(ids, func(x, y string) int { return int(sums[y] - sums[x]) })
		ids = ids[:rng.IntN(len(ids)+1)]
		got := a.Take(s.BestFirst(names), len(ids))
		for i, id := range ids {
			if got.Find(id, Hash(id)) != i || got.Entries()[i] != NewEntry(id, sums[id]) || got.Because(i) != because[id] {
				t.Fatalf("entry %d is %v because of %s; want %s, %v, %s", i, got.Entries()[i], got.Because(i), id, sums[id], because[id])
			}
		}
	}
}

func TestWritersAgreeOnEachNumber(t *testing.T) {
	n := NewNumbering(1 << 20)
	var all sync.WaitGroup
	for seed := range uint64(4) {
		all.Go(func() {
			rng, a := rand.New(rand.NewPCG(seed, 0)), new(Arena)
			for catalogue := 1; catalogue < 1500; catalogue += 10 {
				a.Reset()
				l := randomList(rng, catalogue)
				if got := a.NumberedList(n, n.Number(l).Numbers(), a.ScoresOf(l)); !slices.Equal(got.Entries(), l.Entries()) {
					t.Errorf("%v comes back as %v", l.IDs(), got.IDs())
					return
				}
			}
		})
	}
	all.Wait()
	table := n.table.Load()
	for number, known := range table.ids {
		if found := table.find(known.id, known.hash); int(found) != number {
			t.Fatalf("%s has the numbers %d and %d", known.id, found, number)
		}
	}
}
