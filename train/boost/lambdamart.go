package boost

import (
	"cmp"
	"math"
	"slices"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/models/trees"
)

// LambdaMART orders each page's items by their labels. It weighs each pair of items by how much swapping them would change the
// page's NDCG: Burges, "From RankNet to LambdaRank to LambdaMART" (2010). A label's gain is divided by its position's propensity.
type LambdaMART struct{}

// topRanks is how high one item of a pair must be for the pair to count.
const topRanks = 30

// Gain returns what an item with a label adds to a page's DCG, before the discount.
func Gain(label uint8) float64 { return float64(int(1)<<label - 1) }

// Discount returns the worth of a rank, which counts from 0.
func Discount(rank int) float64 {
	if rank < len(discounts) {
		return discounts[rank]
	}
	return 1 / math.Log2(float64(rank+2))
}

var discounts = func() (all [1024]float64) {
	for rank := range all {
		all[rank] = 1 / math.Log2(float64(rank+2))
	}
	return all
}()

// IdealDCG returns the DCG of the first ranks of a page that is in the order of its labels.
func IdealDCG(labels []uint8, ranks int) (dcg float64) {
	var counts [limit.LabelGrade + 1]int
	for _, label := range labels {
		counts[label]++
	}
	rank := 0
	for label := uint8(limit.LabelGrade); label > 0; label-- {
		for end := min(rank+counts[label], ranks); rank < end; rank++ {
			dcg += Gain(label) * Discount(rank)
		}
	}
	return dcg
}

// LearnsFrom implements [Objective].
func (LambdaMART) LearnsFrom(labels []uint8) bool {
	return slices.ContainsFunc(labels, func(label uint8) bool { return label != labels[0] })
}

func (LambdaMART) link() trees.Link { return trees.Identity }

func (LambdaMART) base(*dataset) float64 { return 0 }

func (LambdaMART) gradients(p scoredPage) {
	clear(p.gradients)
	clear(p.hessians)
	p.rank()
	highest := p.scores[p.ranked[0]]
	isFlat := highest == p.scores[p.ranked[len(p.ranked)-1]]
	// One exponential for each item serves all its pairs.
	const lowestExponent = -700
	odds, gains := p.scratch[:len(p.scores)], p.scratch[len(p.scores):]
	for item, score := range p.scores {
		gains[item] = p.gain(int32(item))
		odds[item] = math.Exp(max(score-highest, lowestExponent))
	}
	total := 0.0
	for betterRank, better := range p.ranked {
		if p.labels[better] == 0 {
			continue
		}
		others := p.ranked
		if betterRank >= topRanks {
			others = others[:topRanks]
		}
		for worseRank, worse := range others {
			if gains[worse] >= gains[better] {
				continue
			}
			weight := (gains[better] - gains[worse]) * math.Abs(Discount(betterRank)-Discount(worseRank))
			if !isFlat { // Pairs that are close are the ones that a small step can put right.
				weight /= 0.01 + math.Abs(p.scores[better]-p.scores[worse])
			}
			wrong := odds[worse] / (odds[worse] + odds[better]) // the chance that the pair is in the wrong order
			pull := weight * wrong
			p.gradients[better] -= pull
			p.gradients[worse] += pull
			p.hessians[better] += pull * (1 - wrong)
			p.hessians[worse] += pull * (1 - wrong)
			total += 2 * pull * p.propensities[better] // so that the scaling below does not undo the correction
		}
	}
	if total == 0 {
		return
	}
	// The logarithm keeps a page with many pairs from outweighing the others.
	factor := math.Log2(1+total/IdealDCG(p.labels, topRanks)) / total
	for item := range p.gradients {
		p.gradients[item] *= factor
		p.hessians[item] *= factor
	}
}

// quality is the NDCG of the whole page, which is steadier from tree to tree than that of its first few ranks.
func (LambdaMART) quality(p scoredPage) (dcg float64) {
	p.rank()
	for rank, item := range p.ranked {
		dcg += p.gain(item) * Discount(rank)
	}
	if dcg == 0 {
		return 0
	}
	return dcg / IdealDCG(p.labels, len(p.labels))
}

func (p *scoredPage) gain(item int32) float64 {
	if p.labels[item] == 0 {
		return 0
	}
	return Gain(p.labels[item]) / p.propensities[item]
}

// rank sorts p.ranked by descending score. Items that tie are in the page's own order, as they are when a page is served.
func (p *scoredPage) rank() {
	const longestForInsertion = 1000
	if len(p.ranked) > longestForInsertion {
		slices.SortFunc(p.ranked, func(a, b int32) int { return cmp.Or(cmp.Compare(p.scores[b], p.scores[a]), int(a-b)) })
		return
	}
	// One tree changes the order little, so few items have far to move.
	for next, item := range p.ranked {
		score := p.scores[item]
		at := next
		for ; at > 0; at-- {
			above := p.ranked[at-1]
			if p.scores[above] > score || p.scores[above] == score && above < item {
				break
			}
			p.ranked[at] = above
		}
		p.ranked[at] = item
	}
}
