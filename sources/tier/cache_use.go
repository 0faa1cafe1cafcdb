package tier

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/sources/local"
)

// A write clears only the caches that the active rules name. Once an edit of the rules takes a source out of a cache,
// the source's entries there miss later writes. Undoing the edit must not bring those entries back.

// cacheUse records since when this node has used a cache for a source without a break. Its times are Unix milliseconds,
// and are 0 for a cache that the node's first rules had. docs/formats.md specifies its JSON, and calls it a tenure.
type cacheUse struct {
	// Entries from before TrustedFrom may have missed a write.
	TrustedFrom int64 `json:"trusted_from"`
	// Options is a hash of the cache's options that decide the server of each key. OptionsSince is when it last
	// changed.
	Options      string `json:"options"`
	OptionsSince int64  `json:"options_since"`
}

// trustedFrom records that a source uses a cache. It returns the time before which the source's entries there may have
// missed a write.
func (c connector) trustedFrom(identity, options string) int64 {
	hash := func(text string) string { return fmt.Sprintf("%016x", xxhash.Sum64String(text)) }
	t := cacheUse{Options: hash(options)}
	if c.earlierCacheUses != nil {
		now := time.Now().UnixMilli()
		earlier, unbroken := c.earlierCacheUses[hash(identity)]
		switch {
		case !unbroken:
			t.TrustedFrom = now
			t.OptionsSince = now
		case earlier.Options != t.Options:
			// A key may be going back to a server that it left at the last change.
			t.TrustedFrom = earlier.OptionsSince
			t.OptionsSince = now
		default:
			t = earlier
		}
	}
	c.cacheUses[hash(identity)] = t
	return t.TrustedFrom
}

const cacheUsesVersion = 1

// savedCacheUses is the file that carries the cache uses across a restart, because shared caches outlive the process.
type savedCacheUses struct {
	Version int                 `json:"version"`
	Uses    map[string]cacheUse `json:"tenures"`
}

func (p *Pool) cacheUsesFile() string { return filepath.Join(p.DataDir, "caches.json") }

// lastCacheUses returns the cache uses of the active rules, or else those that the last daemon saved, or else nil.
func (p *Pool) lastCacheUses() map[string]cacheUse {
	if active := p.active.Load(); active != nil {
		return active.cacheUses
	}
	data, err := os.ReadFile(p.cacheUsesFile())
	if err != nil {
		return nil
	}
	var saved savedCacheUses
	if json.Unmarshal(data, &saved) != nil || saved.Version != cacheUsesVersion || saved.Uses == nil {
		return map[string]cacheUse{} // With no earlier use on record, no entry is trusted.
	}
	return saved.Uses
}

// saveCacheUses writes a daemon's cache uses to disk, unless the daemon has never had a shared cache.
func (r *Reader) saveCacheUses() error {
	path := r.pool.cacheUsesFile()
	_, err := os.Stat(path)
	wasSaved := err == nil
	hasShared := slices.ContainsFunc(r.sources, func(s *source) bool { return s != nil && len(s.shared) > 0 })
	if !r.pool.Serving || !wasSaved && !hasShared {
		return nil
	}
	data, _ := json.Marshal(savedCacheUses{cacheUsesVersion, r.cacheUses})
	if err := os.MkdirAll(r.pool.DataDir, 0o750); err != nil {
		return err
	}
	// A write that is cut short only makes the next start treat the caches as cold.
	return os.WriteFile(path, data, 0o600)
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
