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

// A write clears only the caches that the rules in force name. So once an edit has taken a source out of a
// cache, the entries there are not kept true, and undoing the edit must not bring them back.

// tenure is a source's use of a cache by this node. Its times are Unix milliseconds, and are 0 for what the
// node's first rules had. docs/formats.md specifies its JSON.
type tenure struct {
	// Entries from before TrustedFrom may have missed a write.
	TrustedFrom int64 `json:"trusted_from"`
	// Options is a hash of the cache's options that decide the server of each key.
	Options      string `json:"options"`
	OptionsSince int64  `json:"options_since"`
}

// trustedFrom records a source's use of a cache, and returns the time before which its entries may be stale.
func (c connector) trustedFrom(identity, options string) int64 {
	hash := func(text string) string { return fmt.Sprintf("%016x", xxhash.Sum64String(text)) }
	t := tenure{Options: hash(options)}
	if c.earlierTenures != nil {
		now := time.Now().UnixMilli()
		earlier, unbroken := c.earlierTenures[hash(identity)]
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
	c.tenures[hash(identity)] = t
	return t.TrustedFrom
}

const tenuresVersion = 1

// savedTenures carries tenures across a restart, which shared caches outlive.
type savedTenures struct {
	Version int               `json:"version"`
	Tenures map[string]tenure `json:"tenures"`
}

func (p *Pool) tenuresFile() string { return filepath.Join(p.DataDir, "caches.json") }

// lastTenures returns the tenures of the rules in force, or else those that the last daemon saved, or else nil.
func (p *Pool) lastTenures() map[string]tenure {
	if inForce := p.inForce.Load(); inForce != nil {
		return inForce.tenures
	}
	data, err := os.ReadFile(p.tenuresFile())
	if err != nil {
		return nil
	}
	var saved savedTenures
	if json.Unmarshal(data, &saved) != nil || saved.Version != tenuresVersion || saved.Tenures == nil {
		return map[string]tenure{} // with no earlier tenure, no entry is trusted
	}
	return saved.Tenures
}

// saveTenures writes a daemon's tenures to disk, unless it has never had a shared cache.
func (r *Reader) saveTenures() error {
	path := r.pool.tenuresFile()
	_, err := os.Stat(path)
	wasSaved := err == nil
	hasShared := slices.ContainsFunc(r.sources, func(s *source) bool { return s != nil && len(s.shared) > 0 })
	if !r.pool.Serving || !wasSaved && !hasShared {
		return nil
	}
	data, _ := json.Marshal(savedTenures{tenuresVersion, r.tenures})
	if err := os.MkdirAll(r.pool.DataDir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600) // a file that is cut short only costs the caches' warmth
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
