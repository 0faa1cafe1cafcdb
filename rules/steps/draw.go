package steps

import (
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"
)

// draw returns a pseudo-random number in [0, 1) that depends only on the request's seed, the step's salt, name and n.
// So an item draws the same number whichever other items are in the list.
func draw(seed, salt uint64, name string, n int) float64 { return newSeries(seed, salt, name).draw(n) }

// series is the numbers that draw gives for one name. It saves hashing the name for each number.
type series struct{ hash, salt uint64 }

func newSeries(seed, salt uint64, name string) series {
	var digest xxhash.Digest
	digest.ResetWithSeed(seed)
	_, _ = digest.WriteString(name) // never fails
	return series{digest.Sum64(), salt}
}

func (s series) draw(n int) float64 {
	var generator rand.PCG
	generator.Seed(s.hash^s.salt, s.salt+uint64(n)*0x9e3779b97f4a7c15)
	return float64(generator.Uint64()>>11) / (1 << 53)
}
