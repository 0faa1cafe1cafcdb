package vectors

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/value"
)

var later = time.Now().Add(24 * time.Hour)

// around returns a centre plus noise.
func around(random *rand.Rand, centre []float64, noise float64) []float64 {
	vector := slices.Clone(centre)
	for i := range vector {
		vector[i] += noise * random.NormFloat64()
	}
	return vector
}

// labelOf is the label that the tests give to an id.
func labelOf(id string) uint32 {
	n, _ := strconv.Atoi(id)
	return uint32(n % 100)
}

func builderOf(metric Metric, length int, all map[string][]float64) *Builder {
	b := NewBuilder(metric, length, 0)
	for _, id := range slices.Sorted(maps.Keys(all)) {
		b.Add(id, all[id], labelOf(id))
	}
	return b
}

func indexOf(t testing.TB, metric Metric, length int, all map[string][]float64) *Index {
	x, err := builderOf(metric, length, all).Index(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func labelsBelow(bound uint32) Filter {
	return func(items []Item, allowed []bool) error {
		for i, item := range items {
			allowed[i] = item.Label < bound
		}
		return nil
	}
}

// trueBest scores every vector whose label is below a bound, in float64.
func trueBest(metric Metric, all map[string][]float64, query []float64, bound uint32, take int) (best []value.Entry) {
	for id, vector := range all {
		if labelOf(id) >= bound {
			continue
		}
		score := 0.0
		for i := range vector {
			score += vector[i] * query[i]
		}
		if metric == Cosine {
			score /= math.Sqrt(squaredNorm(vector) * squaredNorm(query))
		}
		best = append(best, value.Entry{ID: id, Score: score})
	}
	slices.SortFunc(best, func(a, b value.Entry) int { return cmp.Or(cmp.Compare(b.Score, a.Score), strings.Compare(a.ID, b.ID)) })
	return best[:min(take, len(best))]
}

func mustSearch(t testing.TB, x *Index, q Query) []value.Entry {
	q.Deadline = later
	found, err := x.Search(value.Heap, q)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// checkExact compares scores and not ids, since vectors whose scores differ by less than a float32 can show may swap.
func checkExact(t *testing.T, got, want []value.Entry, size float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d results, want %d", len(got), len(want))
	}
	for i := range want {
		if math.Abs(got[i].Score-want[i].Score) > 1e-6*size {
			t.Fatalf("result %d is %v, want %v", i, got[i], want[i])
		}
	}
}

func TestAScanMissesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, length := range []int{1, 3, 16, 24, 64, 385} {
		// With little noise, the vectors differ by less than a code can show.
		for _, noise := range []float64{1, 0.01} {
			for _, metric := range []Metric{Cosine, Dot} {
				centre := around(random, make([]float64, length), 1)
				all := map[string][]float64{}
				for n := range 500 + random.IntN(1500) {
					all[strconv.Itoa(n)] = around(random, centre, noise)
				}
				x := indexOf(t, metric, length, all)
				for _, bound := range []uint32{100, 30, 1, 0} {
					query := around(random, centre, 1)
					take := 1 + random.IntN(200)
					got := mustSearch(t, x, Query{Vector: query, Take: take, Filter: labelsBelow(bound)})
					checkExact(t, got, trueBest(metric, all, query, bound, take), map[Metric]float64{Cosine: 1, Dot: 10 * float64(length)}[metric])
				}
			}
		}
	}
}

func TestTheKernelsAgreeAndBoundEveryScore(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, length := range []int{1, 17, 64, 4096} {
		for _, noise := range []float64{1, 0} { // With no noise, every code is as large as it can be.
			m := newMatrix(length, 0)
			ones := slices.Repeat([]float64{-1}, length)
			for range rowsPerBlock {
				m.add(around(random, ones, noise), math.Exp(5*random.NormFloat64()))
			}
			m.pad()
			query := around(random, ones, noise)
			var p probe
			p.quantise(query, m.stride)
			var fast, portable [rowsPerBlock]float32
			scanPortably(&portable, m.codes, m.scales[:rowsPerBlock], p.codes, p.slack, 0)
			floor := portable[7]
			want := scanPortably(&portable, m.codes, m.scales[:rowsPerBlock], p.codes, p.slack, floor)
			if got := m.scan(&p, 0, rowsPerBlock, floor, &fast); got != want || fast != portable {
				t.Fatalf("length %d: the kernels give %x and %x, with the bounds\n%v\n%v", length, got, want, fast, portable)
			}
			for row, upper := range fast {
				lower := upper - 2*p.slack*m.scales[row]
				if exact := m.dot(row, query) / p.unit; exact > float64(upper) || exact < float64(lower) {
					t.Fatalf("length %d: the score %v is not from %v to %v", length, exact, lower, upper)
				}
			}
		}
	}
}

func TestChangesGiveWhatARebuildWouldAndLeaveEarlierIndexesAlone(t *testing.T) {
	const length = 8
	random := rand.New(rand.NewPCG(5, 6))
	origin := make([]float64, length)
	all := map[string][]float64{}
	for n := range 300 {
		all[strconv.Itoa(n)] = around(random, origin, 1)
	}
	x := indexOf(t, Cosine, length, all)
	for range 200 {
		query := Query{Vector: around(random, origin, 1), Take: 50}
		earlier, before := x, mustSearch(t, x, query)
		var changed []string
		added := map[string][]float64{}
		for range 1 + random.IntN(20) {
			id := strconv.Itoa(random.IntN(400))
			changed = append(changed, id)
			delete(all, id)
			if random.IntN(3) > 0 {
				added[id] = around(random, origin, 1)
			}
		}
		maps.Copy(all, added)
		x = x.Without(changed).With(builderOf(Cosine, length, added))

		if got, want := mustSearch(t, x, query), mustSearch(t, indexOf(t, Cosine, length, all), query); !slices.Equal(got, want) || x.Len() != len(all) {
			t.Fatalf("the changed index has %d of %d vectors, and gives\n%v, want\n%v", x.Len(), len(all), got, want)
		}
		if !slices.Equal(before, mustSearch(t, earlier, query)) {
			t.Fatal("a change altered the earlier index")
		}
		if len(x.parts) > 10 {
			t.Fatalf("the index has %d parts", len(x.parts))
		}
	}
}

func TestMeanAveragesTheVectorsAsTheyWereGiven(t *testing.T) {
	x := indexOf(t, Cosine, 2, map[string][]float64{"1": {10, 0}, "2": {0, 2}, "3": {0, 0}})
	mean := x.Mean(value.Heap, value.Heap.Unscored([]string{"1", "2", "3", "4"}).Entries())
	if math.Abs(mean[0]-5) > 1e-6 || math.Abs(mean[1]-1) > 1e-6 {
		t.Errorf("the mean is %v", mean)
	}
	if mean := x.Mean(value.Heap, value.Heap.Unscored([]string{"4"}).Entries()); mean != nil {
		t.Errorf("an id with no vector gives %v", mean)
	}
}

func TestTiesAreInTheOrderOfTheirIDs(t *testing.T) {
	all := map[string][]float64{}
	for n := range 3 * mostUnsettled {
		all[strconv.Itoa(n)] = []float64{1, 2}
	}
	got := mustSearch(t, indexOf(t, Dot, 2, all), Query{Vector: []float64{1, 1}, Take: 3})
	if ids := value.Heap.ListOf(got).IDs(); !slices.Equal(ids, []string{"0", "1", "10"}) {
		t.Errorf("got %v", ids)
	}
}

func TestASearchSaysWhyItFails(t *testing.T) {
	x := indexOf(t, Dot, 2, map[string][]float64{"1": {1, 2}})
	failing := func([]Item, []bool) error { return errors.New("the filter failed") }
	for want, q := range map[string]Query{
		"has 3 numbers, and the stored vectors have 2": {Vector: []float64{1, 2, 3}, Take: 1, Deadline: later},
		"the number NaN":    {Vector: []float64{1, math.NaN()}, Take: 1, Deadline: later},
		"out of time":       {Vector: []float64{1, 2}, Take: 1, Deadline: time.Now()},
		"the filter failed": {Vector: []float64{1, 2}, Take: 1, Deadline: later, Filter: failing},
	} {
		if _, err := x.Search(value.Heap, q); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPartitionsFindNearlyAllAndAllThatANarrowFilterAllows(t *testing.T) {
	const length, take = 16, 50
	random := rand.New(rand.NewPCG(7, 8))
	var centres [][]float64
	for range 50 {
		centres = append(centres, around(random, make([]float64, length), 1))
	}
	all := map[string][]float64{}
	for n := range 20_000 {
		all[strconv.Itoa(n)] = around(random, centres[n%47], 1)
	}
	for _, metric := range []Metric{Cosine, Dot} {
		b := builderOf(metric, length, all)
		if err := b.partition(t.Context()); err != nil {
			t.Fatal(err)
		}
		x := new(Index).With(b)
		hits := 0
		for _, centre := range centres {
			query := around(random, centre, 1)
			found := value.Heap.ListOf(mustSearch(t, x, Query{Vector: query, Take: take})).IDs()
			for _, want := range trueBest(metric, all, query, 100, take) {
				hits += int(value.Bit(slices.Contains(found, want.ID)))
			}
			checkExact(t, mustSearch(t, x, Query{Vector: query, Take: take, Filter: labelsBelow(1)}), trueBest(metric, all, query, 1, take), 100)
		}
		if recall := float64(hits) / float64(take*len(centres)); recall < 0.95 {
			t.Errorf("%v: the recall is %v", metric, recall)
		}
	}
}

func TestPartitioningStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := builderOf(Dot, 1, map[string][]float64{"1": {1}}).partition(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
