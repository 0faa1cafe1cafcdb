package steps

import (
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"
)

// draw returns a pseudo-random number in [0, 1) that depends only on the request's seed, the step's salt, name and n.
// So an item draws the same number whichever other items are in the list.
func draw(seed, salt uint64, name string, n int) float64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(seed)
	_, _ = digest.WriteString(name) // never fails
	var generator rand.PCG
	generator.Seed(digest.Sum64()^salt, salt+uint64(n)*0x9e3779b97f4a7c15)
	return float64(generator.Uint64()>>11) / (1 << 53)
}
