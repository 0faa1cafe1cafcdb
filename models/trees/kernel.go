package trees

import "encoding/binary"

// Masks of each byte in a word.
const (
	highBits = 0x8080808080808080
	lowBits  = 0x7f7f7f7f7f7f7f7f
)

// portableKernel is the twin of the assembly kernel. It works on the eight bytes of a word at once.
func portableKernel(moves []move, columns []byte, leaves *block, rows int) {
	var words [blockRows / 8]uint64
	used := min((rows+7)/8, len(words))
	for _, m := range moves {
		column := (*block)(columns[m.column:])
		mask := widen(m.mask)
		from := widen(m.from)
		toOverflow := lowBits - widen(m.level) // carries into the high bit of a byte that is above the level
		change := uint64(byte(m.from ^ m.to))
		for i := range used {
			isAbove := binary.LittleEndian.Uint64(column[8*i:])&mask + toOverflow
			difference := words[i] ^ from
			isElsewhere := (difference&lowBits + lowBits) | difference
			words[i] ^= (isAbove &^ isElsewhere & highBits >> 7) * change
		}
	}
	for i := range used {
		binary.LittleEndian.PutUint64(leaves[8*i:], words[i])
	}
}

func widen(half uint32) uint64 { return uint64(half) | uint64(half)<<32 }
