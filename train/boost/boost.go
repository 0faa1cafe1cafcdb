// Package boost trains ensembles of decision trees by gradient boosting, on histograms of binned features.
//
// A histogram sums gradients as integers, so a model does not depend on the order of the sums, or on the number of cores.
package boost

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/train/model"
)

// Page is the items of one request, which are ranked against each other. Each item is an example.
type Page struct {
	// Values has each item's features in turn. A missing value is NaN, and a category is its position in the feature's Categories.
	Values []float32
	// Labels has each item's grade, which is 0 if the user did nothing with it.
	Labels []uint8
	// Positions has where each item was shown, from 0. It is nil if the items were not shown.
	Positions []int32
}

// Settings say how to train.
type Settings struct {
	Objective Objective
	// Trees is the most trees to train.
	Trees  int
	Leaves int
	// LearningRate is the share of each tree's best correction that is applied.
	LearningRate float64
	// MinLeaf is the fewest examples in a leaf. It is estimated from the leaf's share of the second derivatives.
	MinLeaf int
	// Lambda is the L2 regularisation of the leaves' values.
	Lambda float64
	// FeatureShare is the share of the features that each tree may use.
	FeatureShare float64
	// Propensities, unless it is nil, corrects the labels of pages that were shown for their items' positions.
	Propensities *Propensities
}

// Train fits an ensemble to some pages. Unless heldOut is empty, those pages decide how many trees it keeps.
func Train(ctx context.Context, features []trees.Feature, pages, heldOut []Page, s Settings, progress model.Progress) (*trees.Ensemble, error) {
	return newTrainer(features, pages, heldOut, s).run(ctx, "training", progress)
}

type trainer struct {
	Settings
	features          []trees.Feature
	bins              []binning
	training, judging *dataset
	beforeTree        func()
}

func newTrainer(features []trees.Feature, pages, heldOut []Page, s Settings) *trainer {
	t := &trainer{Settings: s, features: features, bins: newBinnings(features, pages), beforeTree: func() {}}
	t.training = newDataset(t.bins, pages, s.Propensities)
	t.judging = newDataset(t.bins, heldOut, s.Propensities)
	return t
}

func (t *trainer) run(ctx context.Context, task string, progress model.Progress) (*trees.Ensemble, error) {
	e := &trees.Ensemble{Features: slices.Clone(t.features), Link: t.Objective.link(), Base: t.Objective.base(t.training)}
	t.training.add(t.training.allRows(), e.Base)
	t.judging.add(t.judging.allRows(), e.Base)
	g := newGrower(t.training, t.bins, t.Settings)
	rng := rand.New(rand.NewPCG(1, 1))
	var stop stopper
	for count := 1; count <= t.Trees && count <= stop.best+patience; count++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		progress(task, count-1, t.Trees)
		t.beforeTree()
		t.training.eachPage(func(_ int, p scoredPage) { t.Objective.gradients(p) })
		tree, splits := g.grow(sampleFeatures(rng, len(t.features), t.FeatureShare))
		e.Trees = append(e.Trees, tree)
		t.judging.addTree(tree, splits)
		stop.judge(count, t.judging.qualities(t.Objective))
	}
	e.Trees = e.Trees[:stop.kept]
	keepUsedCategories(e)
	return e, nil
}

// fewestSampled is how many features a tree may use, whatever their share. A tree that has only one or two cannot learn
// how features work together, as when one decides whether another is good or bad.
const fewestSampled = 8

// sampleFeatures returns the indexes of a random share of n features.
func sampleFeatures(rng *rand.Rand, n int, share float64) []int {
	count := max(fewestSampled, int(math.Round(share*float64(n))))
	chosen := rng.Perm(n)[:min(n, count)]
	slices.Sort(chosen)
	return chosen
}

// keepUsedCategories drops the names of the categories that no split lists, and renumbers the others.
func keepUsedCategories(e *trees.Ensemble) {
	used := make([][]int32, len(e.Features))
	for _, t := range e.Trees {
		for _, s := range t.Splits {
			used[s.Feature] = append(used[s.Feature], s.Categories...)
		}
	}
	for i, f := range e.Features {
		if !f.Categorical {
			continue
		}
		used[i] = slices.Compact(slices.Sorted(slices.Values(used[i])))
		e.Features[i].Categories = make([]string, len(used[i]))
		for code, category := range used[i] {
			e.Features[i].Categories[code] = f.Categories[category]
		}
	}
	for _, t := range e.Trees {
		for _, s := range t.Splits {
			for i, category := range s.Categories {
				code, _ := slices.BinarySearch(used[s.Feature], category)
				s.Categories[i] = int32(code)
			}
		}
	}
}

// quietly runs parallel work that is too brief to report.
var quietly model.Progress = func(string, int, int) {}

// inParallel calls do for each number below n, on all cores.
func inParallel(n int, do func(int)) { quietly.InParallel("", n, func() func(int) { return do }) }
