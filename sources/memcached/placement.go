package memcached

import (
	"cmp"
	"crypto/md5"
	"encoding/binary"
	"slices"
	"strconv"
	"unicode/utf16"
)

// placement returns the n servers that hold a key, as positions in the list of servers. The first server is where the
// Java clients spymemcached and xmemcached look for the key.
type placement func(key string, n int) []int

// modulo places a key by Java's String.hashCode. Adding a server moves nearly every key.
func modulo(servers int) placement {
	return func(key string, n int) []int {
		var hash uint32
		for _, unit := range utf16.Encode([]rune(key)) {
			hash = 31*hash + uint32(unit)
		}
		owners := make([]int, n)
		for i := range owners {
			owners[i] = (int(hash%uint32(servers)) + i) % servers
		}
		return owners
	}
}

// ketama places keys by consistent hashing. Each server has 160 points on a ring, and a key goes to the servers whose
// points follow the key's hash.
func ketama(labels []string) placement {
	type point struct {
		hash   uint32
		server int
	}
	var ring []point
	for server, label := range labels {
		for i := range 40 {
			digest := md5.Sum([]byte(label + "-" + strconv.Itoa(i)))
			for word := range slices.Chunk(digest[:], 4) {
				ring = append(ring, point{binary.LittleEndian.Uint32(word), server})
			}
		}
	}
	// Of two servers with the same point, Java's map keeps the later.
	slices.SortFunc(ring, func(a, b point) int { return cmp.Or(cmp.Compare(a.hash, b.hash), b.server-a.server) })
	return func(key string, n int) []int {
		digest := md5.Sum([]byte(key))
		at, _ := slices.BinarySearchFunc(ring, binary.LittleEndian.Uint32(digest[:]), func(p point, hash uint32) int {
			return cmp.Compare(p.hash, hash)
		})
		owners := make([]int, 0, n)
		for ; len(owners) < n; at++ {
			if server := ring[at%len(ring)].server; !slices.Contains(owners, server) {
				owners = append(owners, server)
			}
		}
		return owners
	}
}
