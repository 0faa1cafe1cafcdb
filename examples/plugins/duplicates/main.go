// Duplicates is a plugin that clusters items whose titles are nearly the same, such as the uploads of
// one clip. It only labels them: a cap or spread step on item.cluster decides what that means.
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
  similarity: {type: number, default: 0.7, doc: the share of their pairs of letters that two titles must have in common}
outputs:
  cluster: {type: text, doc: the id of the best item in the cluster}
`

func init() { recod.Register(description, run) }

func main() { recod.Serve() }

// pair is two letters in a row. Pairs need no spaces between words, so they suit Chinese too.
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

// run takes the items best first. Each joins the cluster whose first title is most like its own, by
// Jaccard's index, or else starts one.
func run(b *recod.Batch) error {
	least := b.Number("similarity")
	if least <= 0 || least > 1 {
		return errors.New("similarity must be above 0, and at most 1")
	}
	clusters := b.IDs()
	firstsWith := make(map[pair][]int, 4*b.Len()) // the rows that started a cluster, by their pairs
	sizes := make([]int, b.Len())
	shared := make([]int, b.Len())
	var pairs []pair
	for row, title := range b.Texts("title") {
		pairs = pairsOf(title, pairs[:0])
		clear(shared[:row])
		for _, p := range pairs {
			for _, first := range firstsWith[p] {
				shared[first]++
			}
		}
		best, closest := 0.0, 0
		for first, common := range shared[:row] {
			if likeness := float64(common) / float64(len(pairs)+sizes[first]-common); likeness > best {
				best = likeness
				closest = first
			}
		}
		if best >= least {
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
