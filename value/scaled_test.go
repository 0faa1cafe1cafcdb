package value

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

// checkReadsAs reads a fresh list from newList in every way, and compares each with a plain list of the wanted entries.
func checkReadsAs(t *testing.T, rng *rand.Rand, a *Arena, newList func() *List, want []Entry) {
	t.Helper()
	n := rng.IntN(60)
	probes := randomList(rng, 60)
	each := func(read func(l *List, e Entry) Entry) func(*List) []Entry {
		return func(l *List) (all []Entry) {
			for _, e := range probes.Entries() {
				all = append(all, read(l, e))
			}
			return all
		}
	}
	for name, read := range map[string]func(*List) []Entry{
		"Entries":   (*List).Entries,
		"Take":      func(l *List) []Entry { return a.Take(l, n).Entries() },
		"BestFirst": func(l *List) []Entry { return a.BestFirst(l).Entries() },
		"Pick":      func(l *List) []Entry { return a.Pick(l, a.Sequence(min(n, l.Len()))).Entries() },
		"Score":     each(func(l *List, e Entry) Entry { return Entry{Score: l.Score(a, e.ID)} }),
		"Scores": each(func(l *List, e Entry) Entry {
			return Entry{Score: l.Scores(a, a.KeysOf([]string{e.ID}, []int32{0}), []int32{0})[0]}
		}),
		"Find": each(func(l *List, e Entry) Entry {
			a.Index(l)
			return Entry{Score: float64(l.Find(e.ID, e.Hash))}
		}),
		"At": func(l *List) (all []Entry) {
			for i := range l.Len() {
				all = append(all, l.At(i))
			}
			return all
		},
		"a Union of the head": func(l *List) []Entry {
			head := a.Take(l, n)
			var u Union
			u.Start(a, []*List{head}, 100)
			u.Include(head)
			return u.list(a.ScoresOf(head)).Entries()
		},
	} {
		if got, want := read(newList()), read(a.ListOf(want)); !slices.Equal(got, want) {
			t.Fatalf("%s gives %v, want %v", name, got, want)
		}
	}
}

func TestScaledAndEditedListsReadAsCopies(t *testing.T) {
	const factor = 0.5
	rng, a := rand.New(rand.NewPCG(7, 8)), new(Arena)
	for range 400 {
		a.Reset()
		plain := a.BestFirst(randomList(rng, 60))
		stored := inAnyForm(rng, a, plain, []*Numbering{NewNumbering(1 << 20)})
		a.Index(stored)
		from := []*Arena{a, a, Heap}[rng.IntN(3)]
		inserted := a.BestFirst(randomList(rng, 1+rng.IntN(60)))
		var scaled []Entry
		var removed []int32
		merged := slices.Clone(inserted.Entries())
		for i, e := range plain.Entries() {
			e.Score *= factor
			scaled = append(scaled, e)
			if inserted.Find(e.ID, e.Hash) >= 0 || rng.IntN(10) == 0 {
				removed = append(removed, int32(i))
			} else {
				merged = append(merged, e)
			}
		}
		slices.SortStableFunc(merged, func(x, y Entry) int { return cmp.Compare(y.Score, x.Score) })
		keep := 1 + rng.IntN(60)

		checkReadsAs(t, rng, a, func() *List { return from.Scaled(stored, factor) }, scaled)
		checkReadsAs(t, rng, a, func() *List { return from.Edited(stored, factor, removed, inserted.Entries(), keep) }, merged[:min(keep, len(merged))])
		if !slices.Equal(stored.Entries(), plain.Entries()) {
			t.Fatal("the stored list has changed")
		}
	}
}
