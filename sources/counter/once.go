package counter

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/value"
)

// Position is the place of a message in a stream, such as a partition of a Kafka topic.
type Position struct{ Stream, Offset uint64 }

// Delivered is an addition that a message asks for. The message may be delivered again, to any node.
type Delivered struct {
	Position
	Addition
}

// mark is a Position as the Writer of a receipt holds it: a hash of the stream in the high half, and the low half of the
// offset in the low half. The receipt's Serial is a time, so it expires like a node's receipt.
type mark uint64

// markLifetime is how long a stored value keeps a mark. A message comes again only once a node is back, which can take a night.
const markLifetime = 24 * time.Hour

func (p Position) mark() mark {
	// The high half of the offset is hashed too, so the marks of one stream never wrap around.
	var stream [16]byte
	binary.LittleEndian.PutUint64(stream[:8], p.Stream)
	binary.LittleEndian.PutUint64(stream[8:], p.Offset>>32)
	return mark(xxhash.Sum64(stream[:])<<32 | p.Offset&(1<<32-1))
}

func (m mark) stream() uint32 { return uint32(m >> 32) }

// AddOnce is like Add, for the additions of messages. It leaves out those that the stored value already includes, which it
// knows from a receipt for the last message of each stream. So a key must get each stream's additions in order, and all the
// additions of one message in one call.
func (c Codec) AddOnce(a *value.Arena, stored []byte, additions []Delivered, fits Fits) ([]byte, error) {
	cell, err := c.decode(a, stored)
	if err != nil {
		return nil, err
	}
	receipts := c.schema.StampOf(cell).Receipts
	included := make(map[uint32]mark, len(receipts))
	for _, r := range receipts {
		included[mark(r.Writer).stream()] = mark(r.Writer)
	}
	var sums keySums
	added := map[uint32]mark{}
	for _, d := range additions {
		m := d.mark()
		if last, ok := included[m.stream()]; !ok || m > last {
			sums.add(d.Addition)
			added[m.stream()] = m
		}
	}
	if len(added) == 0 {
		return stored, nil
	}
	receipts = slices.DeleteFunc(slices.Clone(receipts), func(r value.Receipt) bool {
		_, isReplaced := added[mark(r.Writer).stream()]
		return isReplaced
	})
	now := uint64(time.Now().UnixMicro())
	serial := now + uint64((markLifetime - receiptLifetime).Microseconds())
	for _, m := range added {
		receipts = withReceipt(receipts, value.Receipt{Writer: uint64(m), Serial: serial}, now)
	}
	return c.addSums(a, cell, stored, &sums, receipts, fits)
}
