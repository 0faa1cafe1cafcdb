package tier

import (
	"time"

	"github.com/recod/recod/internal/local"
)

// A write clears only the caches that the rules in force name. So once an edit has taken a source out of a
// cache, the entries there are not kept true, and undoing the edit must not bring them back.

// tenure returns since when this node has used a cache for a source without a break, in Unix milliseconds.
// It is 0 for what the node's first rules had.
func (c connector) tenure(identity string) int64 {
	var since int64
	if inForce := c.pool.inForce.Load(); inForce != nil {
		var unbroken bool
		since, unbroken = inForce.tenures[identity]
		if !unbroken {
			since = time.Now().UnixMilli()
		}
	}
	c.tenures[identity] = since
	return since
}

// retireSpaces retires the parts of local caches that the next rules do not use.
func (r *Reader) retireSpaces(next *Reader) {
	used := map[*local.Space]bool{}
	for _, cache := range next.localCaches() {
		used[cache.space] = true
	}
	for _, cache := range r.localCaches() {
		if !used[cache.space] {
			cache.space.Retire()
		}
	}
}

func (r *Reader) localCaches() (caches []*localCache) {
	for _, s := range r.sources {
		if s != nil && s.cache != nil {
			caches = append(caches, s.cache)
		}
	}
	return caches
}
