package tier

import (
	"time"

	"github.com/recod/recod/internal/local"
)

// A write clears only the caches that the rules in force name. So once an edit has taken a source out of a
// cache, the entries there are not kept true, and undoing the edit must not bring them back.

// tenure is a source's use of a cache by this node. Its times are Unix milliseconds, and are 0 for what the
// node's first rules had.
type tenure struct {
	trustedFrom  int64  // entries from before it may have missed a write
	options      string // of the cache, which decide the server of each key
	optionsSince int64
}

// trustedFrom continues the tenure of the rules in force, or begins one.
func (c connector) trustedFrom(identity, options string) int64 {
	t := tenure{options: options}
	if inForce := c.pool.inForce.Load(); inForce != nil {
		now := time.Now().UnixMilli()
		earlier, unbroken := inForce.tenures[identity]
		switch {
		case !unbroken:
			t.trustedFrom = now
			t.optionsSince = now
		case earlier.options != options:
			// A key may be going back to a server that it left at the last change.
			t.trustedFrom = earlier.optionsSince
			t.optionsSince = now
		default:
			t = earlier
		}
	}
	c.tenures[identity] = t
	return t.trustedFrom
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
