package trees

import (
	"slices"

	"golang.org/x/sys/cpu"
)

// avx2 is the kernel in assembly.
type avx2 struct{}

// vectorRows is how many rows one register holds.
const vectorRows = 32

func fastestKernel() kernel {
	if cpu.X86.HasAVX2 {
		return avx2{}
	}
	return portable{}
}

func (avx2) search(bins *[blockRows]uint32, keys *[blockRows]uint64, bounds []uint64, rows int) {
	searchByEights(bins, keys, bounds, rows)
}

func (avx2) addTrees(b *block, p *program) {
	moveRows := moveBlockByThresholds
	if b.rows <= vectorRows {
		moveRows = moveVector
	} else if slices.Contains(p.hasSets, true) {
		moveRows = moveBlock
	}
	for trees := p.trees; len(trees) > 0; trees = trees[treesPerSum:] {
		for i := range treesPerSum {
			moveRows(trees[i].moves, b.columns, &b.leaves[i])
		}
		addLeavesByFours(&b.sums, &b.leaves, (*[treesPerSum]compiledTree)(trees), b.rows)
	}
}

// searchByEights is [kernel.search].
//
//go:noescape
func searchByEights(bins *[blockRows]uint32, keys *[blockRows]uint64, bounds []uint64, rows int)

// moveBlock sets the leaves of all the rows of a block.
//
//go:noescape
func moveBlock(moves []move, columns []byte, leaves *[blockRows]byte)

// moveBlockByThresholds is a quicker moveBlock, for a program whose moves need no mask.
//
//go:noescape
func moveBlockByThresholds(moves []move, columns []byte, leaves *[blockRows]byte)

// moveVector sets the leaves of the first vectorRows rows of a block.
//
//go:noescape
func moveVector(moves []move, columns []byte, leaves *[blockRows]byte)

// addLeavesByFours is [addLeaves].
//
//go:noescape
func addLeavesByFours(sums *[blockRows]float64, leaves *[treesPerSum][blockRows]byte, trees *[treesPerSum]compiledTree, rows int)
