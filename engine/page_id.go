package engine

import (
	"encoding/base32"
	"encoding/binary"
	"math/rand/v2"
)

var pageIDEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

// newPageID returns 120 random bits as 24 letters and digits. Go seeds its generator from the operating system, so nodes
// need no coordination, and an id says nothing about the site's traffic.
func newPageID() string {
	var random [16]byte
	binary.LittleEndian.PutUint64(random[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(random[8:], rand.Uint64())
	var id [24]byte
	pageIDEncoding.Encode(id[:], random[:15])
	return string(id[:])
}
