package trees

import "golang.org/x/sys/cpu"

// vectorRows is how many rows one AVX2 register holds.
const vectorRows = 32

func fastestKernel() kernel {
	if cpu.X86.HasAVX2 {
		return avx2Kernel
	}
	return portableKernel
}

func avx2Kernel(moves []move, columns []byte, leaves *block, rows int) {
	if rows <= vectorRows {
		moveVector(moves, columns, leaves)
	} else {
		moveBlock(moves, columns, leaves)
	}
}

// moveBlock sets the leaves of all the rows of a block.
//
//go:noescape
func moveBlock(moves []move, columns []byte, leaves *block)

// moveVector sets the leaves of the first vectorRows rows of a block.
//
//go:noescape
func moveVector(moves []move, columns []byte, leaves *block)
