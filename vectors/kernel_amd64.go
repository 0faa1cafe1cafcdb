package vectors

import "golang.org/x/sys/cpu"

func init() {
	if cpu.X86.HasAVX2 {
		kernel = scanAVX2
	}
}

// scanAVX2 is the [kernel] in assembly.
//
//go:noescape
func scanAVX2(bounds *[rowsPerBlock]float32, codes []int8, scales []float32, query []int16, slack, floor float32) (reaching uint64)
