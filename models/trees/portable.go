package trees

import (
	"encoding/binary"
	"math/bits"
)

// portable is the kernel for any processor. Where AVX2 has a byte for each row, it has a bit.
type portable struct{}

// rowSet has a bit for each row of a block.
type rowSet struct{ low, high uint64 }

func (s rowSet) or(other rowSet) rowSet { return rowSet{s.low | other.low, s.high | other.high} }

// search goes down the tree of bounds with four keys at once, so that the processor need not wait for each load.
func (portable) search(bins *[blockRows]uint32, keys *[blockRows]uint64, bounds []uint64, rows int) {
	leaves := uint64(len(bounds))
	for i := 0; i < rows; i += 4 {
		key := (*[4]uint64)(keys[i:])
		a, b, c, d := uint64(1), uint64(1), uint64(1), uint64(1)
		for a < leaves {
			a = child(a, bounds[a], key[0])
			b = child(b, bounds[b], key[1])
			c = child(c, bounds[c], key[2])
			d = child(d, bounds[d], key[3])
		}
		*(*[4]uint32)(bins[i:]) = [4]uint32{uint32(a - leaves), uint32(b - leaves), uint32(c - leaves), uint32(d - leaves)}
	}
}

// child returns the right child of a node if its bound is below a key, and otherwise its left child.
func child(node, bound, key uint64) uint64 {
	_, isBelow := bits.Sub64(bound, key, 0)
	node, _ = bits.Add64(node, node, isBelow)
	return node
}

func (portable) addTrees(b *block, p *program) {
	if b.goRight == nil {
		b.goRight = make([]rowSet, len(b.columns))
	}
	for column, hasSets := range p.hasSets {
		at := column * blockRows
		findRowsGoingRight((*[blockRows]rowSet)(b.goRight[at:]), b.columns[at:at+b.rows], hasSets)
	}
	var inLeaf [mostLeaves]rowSet
	for trees := p.trees; len(trees) > 0; trees = trees[treesPerSum:] {
		for i, t := range trees[:treesPerSum] {
			applyMoves(&inLeaf, t.moves, b.goRight)
			numberLeaves(&b.leaves[i], &inLeaf, len(t.moves)+1, b.rows)
		}
		addLeaves(b, (*[treesPerSum]compiledTree)(trees))
	}
}

// findRowsGoingRight sets the rows that go right at each level that a move can have in a column.
func findRowsGoingRight(byLevel *[blockRows]rowSet, column []byte, hasSets bool) {
	var byByte [thresholdsPerColumn + 1][2]uint64
	for row, b := range column {
		byByte[b&thresholdsPerColumn][row/64&1] |= 1 << (row % 64)
	}
	if !hasSets {
		above := rowSet{}
		for level := thresholdsPerColumn - 1; level >= 0; level-- {
			above = above.or(rowSet{byByte[level+1][0], byByte[level+1][1]})
			byLevel[level] = above
		}
		return
	}
	// Each round takes the rows that have the highest bit, and then forgets that bit.
	for bit := 1 << (setsPerColumn - 1); bit > 0; bit /= 2 {
		having := rowSet{}
		for lower := range bit {
			rows := byByte[bit+lower]
			having = having.or(rowSet{rows[0], rows[1]})
			byByte[lower][0] |= rows[0]
			byByte[lower][1] |= rows[1]
		}
		byLevel[bit-1] = having
	}
}

// applyMoves sets the rows that are in each leaf of a tree.
func applyMoves(inLeaf *[mostLeaves]rowSet, moves []move, goRight []rowSet) {
	inLeaf[0] = rowSet{^uint64(0), ^uint64(0)}
	for i := range moves {
		m := &moves[i]
		right := goRight[m.column+m.level&0xff]
		from := inLeaf[byte(m.from)]
		inLeaf[byte(m.to)] = rowSet{from.low & right.low, from.high & right.high}
		inLeaf[byte(m.from)] = rowSet{from.low &^ right.low, from.high &^ right.high}
	}
}

// spread has, for each byte, a word whose bytes are its bits.
var spread = func() (words [256]uint64) {
	for b := range words {
		for bit := range 8 {
			words[b] |= uint64(b>>bit&1) << (8 * bit)
		}
	}
	return words
}()

// numberLeaves sets the leaf of each row, one bit of its number at a time. The rows of the odd leaves have the lowest bit. Joining the
// leaves in pairs then makes the next bit the lowest.
func numberLeaves(leaves *[blockRows]byte, inLeaf *[mostLeaves]rowSet, count, rows int) {
	var having [8]rowSet // by bit
	for bit := 0; count > 1; bit++ {
		if count%2 == 1 {
			inLeaf[count] = rowSet{}
		}
		count = (count + 1) / 2
		odd := rowSet{}
		for pair := range count {
			second := inLeaf[byte(2*pair+1)]
			odd = odd.or(second)
			inLeaf[byte(pair)] = inLeaf[byte(2*pair)].or(second)
		}
		having[bit] = odd
	}
	var bytes [8][blockRows / 8]byte
	for bit, set := range having {
		binary.LittleEndian.PutUint64(bytes[bit][:], set.low)
		binary.LittleEndian.PutUint64(bytes[bit][8:], set.high)
	}
	for i := range min((rows+7)/8, blockRows/8) {
		word := spread[bytes[0][i]] | spread[bytes[1][i]]<<1 | spread[bytes[2][i]]<<2 | spread[bytes[3][i]]<<3 |
			spread[bytes[4][i]]<<4 | spread[bytes[5][i]]<<5 | spread[bytes[6][i]]<<6 | spread[bytes[7][i]]<<7
		binary.LittleEndian.PutUint64(leaves[8*i:], word)
	}
}

func addLeaves(b *block, trees *[treesPerSum]compiledTree) {
	first, second, third, fourth := trees[0].values[:], trees[1].values[:], trees[2].values[:], trees[3].values[:]
	for i := range min(b.rows, blockRows) {
		b.sums[i] = b.sums[i] + first[b.leaves[0][i]] + second[b.leaves[1][i]] + third[b.leaves[2][i]] + fourth[b.leaves[3][i]]
	}
}
