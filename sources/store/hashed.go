package store

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const hashedPrefix = "recod:sha256:"

// MemcachedKey returns a key as it is, or its hash if memcached's protocol could not carry it.
func MemcachedKey(key string) string {
	illegal := strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r == 0x7f })
	if illegal || key == "" || len(key) > 250 || IsHashed(key) {
		return fmt.Sprintf("%s%x", hashedPrefix, sha256.Sum256([]byte(key)))
	}
	return key
}

// IsHashed reports whether a name in memcached stands for another, which cannot be told from it.
func IsHashed(name string) bool { return strings.HasPrefix(name, hashedPrefix) }
