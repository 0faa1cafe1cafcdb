// Duplicates is a plugin that clusters items whose titles are nearly the same, such as several uploads of one clip. It
// only labels the items. A cap or spread step on item.cluster decides what to do with each cluster.
package main

import (
	"errors"
	"slices"
	"unicode"

	"github.com/recod/recod/plugins/sdk/go/recod"
)

const description = `
about: Clusters items whose titles are nearly the same, in any script.
inputs:
  title: text
options:
  similarity: {type: number, default: 0.7, doc: the share of letter pairs that two titles must have in common}
outputs:
  cluster: {type: text, doc: the id of the best item in the cluster}
`

func init() { recod.Register(description, run) }

func main() { recod.Serve() }

// pair is two consecutive letters: a bigram. Pairs do not depend on spaces between words, so they suit Chinese too.
type pair uint64

// pairsOf returns the distinct pairs in a title, without regard to case, spaces or punctuation.
func pairsOf(title string, pairs []pair) []pair {
	var last pair
	for _, r := range title {
		if unicode.IsLetter(r) || unicode.IsNumber(r) {
			last = last<<32 | pair(unicode.ToLower(r))
			pairs = append(pairs, last)
		}
	}
	slices.Sort(pairs)
	return slices.Compact(pairs)
}

// run visits the items, best first. An item joins the cluster whose first title is most similar to its own title, by
// the Jaccard index of their pairs. If no cluster is similar enough, the item starts a new cluster.
func run(b *recod.Batch) error {
	threshold := b.Number("similarity")
	if threshold <= 0 || threshold > 1 {
		return errors.New("similarity must be above 0, and at most 1")
	}
	clusters := b.IDs()
	firstsWith := make(map[pair][]int, 4*b.Len()) // for each pair, the rows that started a cluster and have the pair
	sizes := make([]int, b.Len())                 // for each row that started a cluster, its number of pairs
	shared := make([]int, b.Len())                // for each such row, how many pairs it shares with the current row
	var pairs []pair
	for row, title := range b.Texts("title") {
		pairs = pairsOf(title, pairs[:0])
		clear(shared[:row])
		for _, p := range pairs {
			for _, first := range firstsWith[p] {
				shared[first]++
			}
		}
		best := 0.0
		closest := 0
		for first, common := range shared[:row] {
			if similarity := float64(common) / float64(len(pairs)+sizes[first]-common); similarity > best {
				best = similarity
				closest = first
			}
		}
		if best >= threshold {
			clusters[row] = clusters[closest]
			continue
		}
		sizes[row] = len(pairs)
		for _, p := range pairs {
			firstsWith[p] = append(firstsWith[p], row)
		}
	}
	b.SetTexts("cluster", clusters)
	return nil
}
