package memcached

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const hashedPrefix = "recod:sha256:"

// storedName returns a key as it is, or its hash if memcached's protocol could not carry it.
func storedName(key string) string {
	illegal := strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r == 0x7f })
	if illegal || key == "" || len(key) > 250 || isHash(key) {
		return fmt.Sprintf("%s%x", hashedPrefix, sha256.Sum256([]byte(key)))
	}
	return key
}

// isHash reports whether a name in memcached is the hash of a key.
func isHash(name string) bool { return strings.HasPrefix(name, hashedPrefix) }
