package boost

import (
	"context"
	"math"
	"slices"

	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/train/model"
)

// Users choose an item more often for being high on the page. The correction assumes that an item's chance of a label is the
// chance that its position is looked at, times the chance that the item is relevant.

const (
	// exactPositions is how many positions have a propensity each. Later positions share theirs, since they have fewer labels.
	exactPositions    = 10
	placesPerDoubling = 3
	places            = 32
	// leastPropensity bounds the weight that one label at a rarely seen position can get.
	leastPropensity = 0.02
)

// Propensities has the chance that users look at each place on the page, relative to the place that they look at most.
// A place is one position, or a few that are next to each other.
type Propensities [places]float64

func placeOf(position int32) int {
	if position < exactPositions {
		return int(position)
	}
	return int(min(exactPositions+placesPerDoubling*math.Log2(float64(position)/exactPositions), places-1))
}

// At returns the propensity of a position, which counts from 0. With nil Propensities, every position has 1.
func (p *Propensities) At(position int32) float64 {
	if p == nil {
		return 1
	}
	return p[placeOf(position)]
}

// EstimatePropensities fits propensities to pages that were shown. It fits trees along with them, so that a position is not
// credited with the quality of the items that are usually put there.
func EstimatePropensities(ctx context.Context, features []trees.Feature, pages, heldOut []Page, progress model.Progress) (*Propensities, error) {
	s := Settings{Objective: poisson{}, Trees: 200, Leaves: 15, LearningRate: 0.2, MinLeaf: 100, Lambda: 10, FeatureShare: 1}
	t := newTrainer(features, pages, heldOut, s)
	p := &Propensities{}
	t.beforeTree = func() {
		p.fit(t.training)
		t.training.setPropensities(p)
		t.judging.setPropensities(p)
	}
	if _, err := t.run(ctx, "weighing positions", progress); err != nil {
		return nil, err
	}
	highest := slices.Max(p[:])
	for place := range p {
		p[place] = max(p[place]/highest, leastPropensity)
	}
	return p, nil
}

// fit sets each propensity to the number of labels at its place, over the number that the scores expect there.
func (p *Propensities) fit(d *dataset) {
	const priorLabels = 10 // draws a place with few labels towards the place before it
	var labels, expected Propensities
	for row, position := range d.positions {
		labels[placeOf(position)] += float64(min(d.labels[row], 1))
		expected[placeOf(position)] += math.Exp(d.scores[row])
	}
	before := 1.0
	for place := range p {
		p[place] = (labels[place] + priorLabels) / (expected[place] + priorLabels/before)
		before = p[place]
	}
}

// poisson predicts the logarithm of an item's rate of labels. Unlike odds, a rate is simply multiplied by a propensity.
type poisson struct{}

func (poisson) LearnsFrom([]uint8) bool { return true }

func (poisson) link() trees.Link { return trees.Exp }

func (poisson) base(d *dataset) float64 { return math.Log(d.labelRate()) }

func (poisson) gradients(p scoredPage) {
	for item, score := range p.scores {
		rate := p.propensities[item] * math.Exp(score)
		p.gradients[item] = rate - float64(min(p.labels[item], 1))
		p.hessians[item] = rate
	}
}

// quality is the log likelihood.
func (poisson) quality(p scoredPage) (sum float64) {
	for item, score := range p.scores {
		rate := p.propensities[item] * math.Exp(score)
		sum += float64(min(p.labels[item], 1))*math.Log(rate) - rate
	}
	return sum
}
