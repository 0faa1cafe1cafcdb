package examples

import (
	"math"

	"github.com/cespare/xxhash/v2"
)

// Thinning chooses the pages to keep from a stream of any length, for each scene by name. It keeps all of a scene's pages until
// they have filled its allowance, and then an ever smaller share. So what it keeps grows only with the logarithm of the stream.
type Thinning map[string]*allowance

// allowance counts items.
type allowance struct{ most, seen int }

// Allow gives a scene an allowance of at least a number of items.
func (t Thinning) Allow(scene string, items int) {
	if t[scene] == nil || t[scene].most < items {
		t[scene] = &allowance{most: items}
	}
}

// Keeps counts a page, and reports whether to keep it.
func (t Thinning) Keeps(scene, id string, items int) bool {
	a := t[scene]
	if a == nil {
		return false
	}
	a.seen += items
	return float64(xxhash.Sum64String(id))/math.MaxUint64*float64(a.seen) <= float64(a.most)
}
