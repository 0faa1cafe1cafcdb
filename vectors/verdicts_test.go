package vectors

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
)

func randomVectors(random *rand.Rand, count int) map[string][]float64 {
	all := map[string][]float64{}
	for n := range count {
		all[strconv.Itoa(n)] = around(random, make([]float64, 8), 1)
	}
	return all
}

// prefiltered returns a query for the labels below a bound, with a Prefilter that allows a few more.
func prefiltered(vector []float64, bound uint32) Query {
	return Query{
		Vector: vector, Take: 20, Filter: labelsBelow(bound), Deadline: later,
		Prefilter: Prefilter{Filter: labelsBelow(bound + 1), Condition: "below", Inputs: []byte{byte(bound)}},
	}
}

func TestAPrefilterChangesNoResult(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, isPartitioned := range []bool{false, true} {
		b := builderOf(Cosine, 8, randomVectors(random, 6000))
		if isPartitioned {
			if err := b.partition(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		x := new(Index).With(b)
		for range 10 {
			var searches sync.WaitGroup
			for range 20 {
				q := prefiltered(around(random, make([]float64, 8), 1), []uint32{0, 1, 5, 70}[random.IntN(4)])
				want := mustSearch(t, x, Query{Vector: q.Vector, Take: q.Take, Filter: q.Filter})
				searches.Go(func() {
					if got := mustSearch(t, x, q); !slices.Equal(got, want) {
						t.Errorf("got %v, want %v", got, want)
					}
				})
			}
			searches.Wait()
			// A write gives some ids other labels, and so other verdicts.
			changed := NewBuilder(Cosine, 8, 0)
			for _, n := range random.Perm(6000)[:100] {
				changed.Add(strconv.Itoa(n), around(random, make([]float64, 8), 1), random.Uint32N(10))
			}
			x = x.Without(changed.names).With(changed)
		}
	}
}

func TestARefusedRowIsNotAskedAboutAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	x := indexOf(t, Cosine, 8, randomVectors(random, 1000))
	askedWith := func(bound uint32) (asked int) {
		q := prefiltered(around(random, make([]float64, 8), 1), bound)
		for _, filter := range []*Filter{&q.Filter, &q.Prefilter.Filter} {
			uncounted := *filter
			*filter = func(items []Item, allowed []bool) error {
				asked += len(items)
				return uncounted(items, allowed)
			}
		}
		mustSearch(t, x, q)
		return asked
	}
	// The first search has only its Filter, and the second learns that the Prefilter allows ten rows.
	if got := []int{askedWith(0), askedWith(0), askedWith(0)}; !slices.Equal(got, []int{1000, 1010, 10}) {
		t.Errorf("the searches asked about %v rows", got)
	}
	x = x.Without([]string{"0"})
	if asked := askedWith(0); asked != 9 {
		t.Errorf("after a write, a search asked about %d rows", asked)
	}
	for bound := range uint32(rememberedPrefilters) {
		askedWith(bound + 1)
	}
	if asked, kept := askedWith(0), len(x.parts[0].prefilters.latest); asked != 999 || kept != rememberedPrefilters {
		t.Errorf("after many other prefilters, a search asked about %d rows, and %d are remembered", asked, kept)
	}
}

func TestAPrefilterThatFailsLeavesNoVerdict(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	x := indexOf(t, Cosine, 8, randomVectors(random, 1000))
	q := prefiltered(around(random, make([]float64, 8), 1), 50)
	want := mustSearch(t, x, q)
	failing := q
	failing.Prefilter.Filter = func([]Item, []bool) error { return ErrOutOfTime }
	if _, err := x.Search(nil, failing); !errors.Is(err, ErrOutOfTime) {
		t.Errorf("got the error %v", err)
	}
	if got := mustSearch(t, x, q); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestConditionsWithTheSameInputsHaveTheirOwnVerdicts(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	x := indexOf(t, Cosine, 8, randomVectors(random, 1000))
	vector := around(random, make([]float64, 8), 1)
	narrow, wide := prefiltered(vector, 1), prefiltered(vector, 50)
	wide.Prefilter.Condition = "another"
	wide.Prefilter.Inputs = narrow.Prefilter.Inputs
	want := mustSearch(t, x, Query{Vector: vector, Take: wide.Take, Filter: wide.Filter})
	mustSearch(t, x, narrow)
	mustSearch(t, x, narrow) // Verdicts are kept from the second search.
	if got := mustSearch(t, x, wide); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
