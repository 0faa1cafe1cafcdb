package steps

import (
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"
)

// draw returns a number in [0, 1) that depends on nothing but the request's seed, a step's salt, and
// what it is drawn for. So an item draws the same whichever others there are.
func draw(seed, salt uint64, name string, n int) float64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(seed)
	_, _ = digest.WriteString(name) // which cannot fail
	var generator rand.PCG
	generator.Seed(digest.Sum64()^salt, salt+uint64(n)*0x9e3779b97f4a7c15)
	return float64(generator.Uint64()>>11) / (1 << 53)
}
