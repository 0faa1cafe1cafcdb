package value

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestScoresAreTheSameWhateverTheFormOfAList(t *testing.T) {
	rng, a := rand.New(rand.NewPCG(5, 6)), new(Arena)
	for range 750 {
		a.Reset()
		numberings := []*Numbering{NewNumbering(rng.IntN(8000)), NewNumbering(1 << 20)}[rng.IntN(2):]
		if rng.IntN(2) == 0 {
			numberings[len(numberings)-1].Number(manyIDs)
		}
		recalled := []*List{inAnyForm(rng, a, randomList(rng, 60), numberings), inAnyForm(rng, a, randomList(rng, 60), numberings)}
		var u Union
		u.Start(a, recalled, 100)
		u.Include(recalled[0])
		u.Include(recalled[1])
		keys := u.Keys()

		plain := randomList(rng, 300) // It is numbered after the keys, so it may have numbers that they lack.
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
