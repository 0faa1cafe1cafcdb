package value

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestScoresAreTheSameWhateverTheFormOfAList(t *testing.T) {
	rng, a := rand.New(rand.NewPCG(5, 6)), new(Arena)
	for range 3000 {
		a.Reset()
		numberings := []*Numbering{NewNumbering(rng.IntN(8000)), NewNumbering(1 << 20)}[rng.IntN(2):]
		recalled := []*List{inAnyForm(rng, a, randomList(rng, 60), numberings), inAnyForm(rng, a, randomList(rng, 60), numberings)}
		var u Union
		u.Start(a, recalled, 100)
		u.Include(recalled[0])
		u.Include(recalled[1])
		keys := u.Keys()
		u.End()

		plain := randomList(rng, 90) // It is numbered after the keys, so it may have numbers that they lack.
		list := inAnyForm(rng, a, plain, numberings)
		if rng.IntN(2) == 0 {
			a.Index(list)
		}
		factor := 1.0
		if rng.IntN(2) == 0 {
			factor = 0.3
			list = a.Scaled(list, factor)
		}
		if rng.IntN(5) == 0 {
			numberings[0].Release()
		}
		want := map[string]float64{}
		for _, e := range plain.Entries() {
			want[e.ID] = e.Score * factor
		}
		rows := slices.DeleteFunc(a.Sequence(keys.Len()), func(int32) bool { return rng.IntN(3) == 0 })
		scores := list.Scores(a, keys, rows)
		for _, row := range rows {
			if id := keys.Text(row); scores[row] != want[id] || list.Score(a, id) != want[id] {
				t.Fatalf("%s has the scores %v and %v, want %v", id, scores[row], list.Score(a, id), want[id])
			}
		}
	}
}

func TestAScaledListReadsAsACopy(t *testing.T) {
	rng, a := rand.New(rand.NewPCG(7, 8)), new(Arena)
	for range 500 {
		a.Reset()
		plain := randomList(rng, 60)
		stored := inAnyForm(rng, a, plain, []*Numbering{NewNumbering(1 << 20)})
		a.Index(stored)
		copied := a.ListOf(slices.Clone(plain.Entries()))
		for i := range copied.Entries() {
			copied.Entries()[i].Score *= 0.3
		}
		n := rng.IntN(60)
		for name, read := range map[string]func(*List) []Entry{
			"Entries":   (*List).Entries,
			"Take":      func(l *List) []Entry { return a.Take(l, n).Entries() },
			"BestFirst": func(l *List) []Entry { return a.BestFirst(l).Entries() },
			"Pick":      func(l *List) []Entry { return a.Pick(l, a.Sequence(min(n, l.Len()))).Entries() },
			"Find and At": func(l *List) (found []Entry) {
				for _, e := range plain.Entries() {
					found = append(found, l.At(l.Find(e.ID, e.Hash)))
				}
				return found
			},
		} {
			if got, want := read(a.Scaled(stored, 0.3)), read(copied); !slices.Equal(got, want) {
				t.Fatalf("%s gives %v, want %v", name, got, want)
			}
		}
		if !slices.Equal(stored.Entries(), plain.Entries()) {
			t.Fatal("the stored list has changed")
		}
	}
}
