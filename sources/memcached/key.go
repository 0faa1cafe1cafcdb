package memcached

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const hashedPrefix = "recod:sha256:"

// storedName returns the name under which memcached holds a key. The name is the key itself, or the key's hash if
// memcached's protocol cannot carry the key or the key looks like a hash.
func storedName(key string) string {
	illegal := strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r == 0x7f })
	if illegal || key == "" || len(key) > 250 || isHash(key) {
		return fmt.Sprintf("%s%x", hashedPrefix, sha256.Sum256([]byte(key)))
	}
	return key
}

// isHash reports whether a name in memcached is the hash of a key.
func isHash(name string) bool { return strings.HasPrefix(name, hashedPrefix) }
