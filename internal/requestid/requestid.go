// Package requestid makes and checks the ids that tie a request to its lines in logs and in the journal.
package requestid

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"log/slog"
	"math/rand/v2"

	"github.com/recod/recod/internal/limit"
)

// New returns 96 random bits as 24 hex digits.
func New() string {
	var random [12]byte
	binary.LittleEndian.PutUint64(random[:8], rand.Uint64())
	binary.LittleEndian.PutUint32(random[8:], rand.Uint32())
	var id [24]byte
	hex.Encode(id[:], random[:])
	return string(id[:])
}

var errInvalid = fmt.Errorf("a request id must be at most %d bytes of printable ASCII, with no spaces", limit.RequestIDBytes)

// Check returns an error unless an id is safe to put in a header or a log. It accepts the empty id, which stands for none.
func Check(id string) error {
	if len(id) > limit.RequestIDBytes {
		return errInvalid
	}
	for i := range len(id) {
		if id[i] <= ' ' || id[i] > '~' {
			return errInvalid
		}
	}
	return nil
}

// Attr returns an id as a log shows it. For the empty id it returns the empty Attr, which a logger leaves out.
func Attr(id string) slog.Attr {
	if id == "" {
		return slog.Attr{}
	}
	return slog.String("request_id", id)
}
