package trees

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// awkward has the numbers at which a comparison is most easily wrong.
var awkward = []float64{
	0, math.Copysign(0, -1), Tiny, -Tiny, math.Nextafter(Tiny, 1), math.Nextafter(-Tiny, -1), -0.5, -1, 2.9999999999, 1e30,
	math.MaxFloat64, -math.MaxFloat64, math.Inf(1), math.Inf(-1),
}

func randomNumber(rng *rand.Rand) float64 {
	if rng.IntN(8) == 0 {
		return awkward[rng.IntN(len(awkward))]
	}
	return float64(rng.IntN(1200)-100) / 20
}

// randomEnsemble grows trees by splitting random leaves. Every third feature is categorical.
func randomEnsemble(rng *rand.Rand, features, trees, leaves int) *Ensemble {
	e := &Ensemble{Features: make([]Feature, features), Base: rng.NormFloat64(), Float32: rng.IntN(2) == 0}
	for i := range e.Features {
		e.Features[i].Categorical = i%3 == 2
	}
	for range trees {
		t := Tree{Splits: make([]Split, 0, leaves), Leaves: []Leaf{{rng.NormFloat64(), 1}}}
		parents := []*Node{new(Node)}
		for range rng.IntN(2) * (leaves - 1) {
			leaf := rng.IntN(len(t.Leaves))
			s := Split{Feature: rng.IntN(features), MissingLeft: rng.IntN(2) == 0, Left: ^Node(leaf), Right: ^Node(len(t.Leaves))}
			if e.Features[s.Feature].Categorical {
				for _, category := range rng.Perm(50)[:rng.IntN(30)] {
					s.Categories = append(s.Categories, int32(category))
				}
				slices.Sort(s.Categories)
			} else {
				s.Threshold = randomNumber(rng)
				s.ZeroIsMissing = rng.IntN(8) == 0
			}
			*parents[leaf] = Node(len(t.Splits))
			t.Splits = append(t.Splits, s)
			t.Leaves = append(t.Leaves, Leaf{rng.NormFloat64(), float64(rng.IntN(9))})
			parents[leaf] = &t.Splits[len(t.Splits)-1].Left
			parents = append(parents, &t.Splits[len(t.Splits)-1].Right)
		}
		for i := len(t.Splits) - 1; i >= 0; i-- {
			t.Splits[i].Cover = t.cover(t.Splits[i].Left) + t.cover(t.Splits[i].Right)
		}
		e.Trees = append(e.Trees, t)
	}
	return e
}

func randomRow(rng *rand.Rand, features int) []float64 {
	row := make([]float64, features)
	for i := range row {
		x := randomNumber(rng)
		row[i] = []float64{x, x, math.Nextafter(x, math.Inf(1)), math.Nextafter(x, math.Inf(-1)), math.NaN()}[rng.IntN(5)]
	}
	return row
}

func TestEveryKernelGivesTheScoresOfAWalk(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, leaves := range []int{1, 2, 15, 63, 200, mostLeaves, mostLeaves + 1} {
		for _, size := range []int{1, 7, 32, 33, 128, 129, 400} {
			e := randomEnsemble(rng, 1+rng.IntN(6), 9+rng.IntN(12), leaves)
			if err := e.Check(); err != nil {
				t.Fatal(err)
			}
			features := make([]Column, len(e.Features))
			var want []float64
			var rows []int32
			for _, row := range rng.Perm(size + 3)[:size] {
				rows = append(rows, int32(row))
			}
			for range size + 3 {
				row := randomRow(rng, len(features))
				want = append(want, e.Raw(row))
				for i, x := range row {
					features[i] = append(features[i], x)
				}
			}
			s := NewScorer(e)
			if (s.program == nil) != (leaves > mostLeaves) {
				t.Fatalf("trees of %d leaves take the wrong path", leaves)
			}
			for name, kernel := range map[string]kernel{"fastest": s.kernel, "portable": portable{}} {
				s.kernel = kernel
				got := make([]float64, size+3)
				s.Score(got, features, rows)
				for _, row := range rows {
					if got[row] != want[row] {
						t.Fatalf("%s kernel, %d leaves, %d rows: row %d scores %v, want %v", name, leaves, size, row, got[row], want[row])
					}
				}
			}
		}
	}
}

// knowing returns the mean value below a node if only the features in a set are known.
func knowing(e *Ensemble, t *Tree, n Node, row []float64, known int) float64 {
	if n.isLeaf() {
		return t.Leaves[^n].Value
	}
	s := &t.Splits[n]
	left, right := t.shares(s)
	if known&(1<<s.Feature) != 0 {
		left, right = 0, 1
		if e.goesLeft(s, row[s.Feature]) {
			left, right = 1, 0
		}
	}
	return left*knowing(e, t, s.Left, row, known) + right*knowing(e, t, s.Right, row, known)
}

func TestContributionsAreShapleyValues(t *testing.T) {
	const features = 4
	rng := rand.New(rand.NewPCG(2, 2))
	for range 50 {
		e := randomEnsemble(rng, features, 4, 20)
		row := randomRow(rng, features)
		worth := make([]float64, 1<<features)
		for known := range worth {
			for i := range e.Trees {
				worth[known] += knowing(e, &e.Trees[i], e.Trees[i].root(), row, known)
			}
		}
		got, expected := e.Contributions(row)
		for feature := range features {
			want := 0.0
			for known := range worth {
				size := float64(known&1 + known>>1&1 + known>>2&1 + known>>3)
				if known&(1<<feature) == 0 {
					want += (worth[known|1<<feature] - worth[known]) * math.Gamma(size+1) * math.Gamma(features-size) / math.Gamma(features+1)
				}
			}
			if math.Abs(got[feature]-want) > 1e-9 {
				t.Fatalf("feature %d contributes %v, want %v", feature, got[feature], want)
			}
			expected += want
		}
		if math.Abs(expected-e.Raw(row)) > 1e-9 {
			t.Fatalf("the contributions add up to %v, want %v", expected, e.Raw(row))
		}
	}
}
