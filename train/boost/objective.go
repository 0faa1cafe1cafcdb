package boost

import (
	"math"

	"github.com/recod/recod/models/trees"
)

// Objective is the loss that training lowers.
type Objective interface {
	// LearnsFrom reports whether a page with these labels can change the loss.
	LearnsFrom(labels []uint8) bool

	link() trees.Link
	// base returns the best raw score for a model that has no trees.
	base(d *dataset) float64
	// gradients sets a page's gradients and hessians.
	gradients(p scoredPage)
	// quality scores a held-out page. Higher is better.
	quality(p scoredPage) float64
}

// Logistic predicts the chance that an item has a label above 0, if its position is looked at.
type Logistic struct{}

// LearnsFrom implements [Objective].
func (Logistic) LearnsFrom(labels []uint8) bool { return len(labels) > 0 }

func (Logistic) link() trees.Link { return trees.Sigmoid }

func (Logistic) base(d *dataset) float64 {
	rate := d.labelRate()
	return math.Log(rate / (1 - rate))
}

// surest keeps a chance from being 0 or 1, at which the loss is infinite.
const surest = 1 - 1e-9

func chanceOf(score float64) float64 { return min(max(trees.Sigmoid.Apply(score), 1-surest), surest) }

func (Logistic) gradients(p scoredPage) {
	for item, score := range p.scores {
		chance := chanceOf(score)
		observed := p.propensities[item] * chance
		slope := (1 - chance) / (1 - observed) // 1, unless the position may go unseen
		p.gradients[item] = slope * (observed - float64(min(p.labels[item], 1)))
		p.hessians[item] = slope * observed * (1 - chance)
	}
}

// quality is the log likelihood.
func (Logistic) quality(p scoredPage) (sum float64) {
	for item, score := range p.scores {
		likelihood := p.propensities[item] * chanceOf(score)
		if p.labels[item] == 0 {
			likelihood = 1 - likelihood
		}
		sum += math.Log(likelihood)
	}
	return sum
}
