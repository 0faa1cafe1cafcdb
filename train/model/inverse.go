package model

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/mat"
)

// ridgeInverse returns the inverse of G + lambda × I, where G is an n by n Gram matrix. addRow adds row i of G to a
// slice.
func (t *Trainer) ridgeInverse(n int, lambda float64, addRow func(i int, to []float64)) *mat.Dense {
	gram := make([]float64, n*n)
	lapack := gonum.Implementation{}
	t.InParallel("counting pairs", n, func() func(int) {
		return func(i int) {
			addRow(i, gram[i*n:(i+1)*n])
			gram[i*n+i] += lambda
		}
	})
	t.Progress("factorising", 0, 1)
	if !lapack.Dpotrf(blas.Upper, n, gram, n) {
		panic("a Gram matrix with a positive ridge is not positive definite")
	}

	// The rest does the work of LAPACK's Dpotri, whose first half gonum runs on one core. Here each block of columns of
	// the Cholesky factor's inverse is a separate solve, so the blocks run in parallel.
	const width = 128
	inverse := make([]float64, n*n)
	blocks := (n + width - 1) / width
	t.InParallel("inverting", blocks, func() func(int) {
		return func(block int) {
			from := (blocks - 1 - block) * width // the slowest block starts first
			to := min(from+width, n)
			for i := from; i < to; i++ {
				inverse[i*n+i] = 1
			}
			factor := blas64.Triangular{Uplo: blas.Upper, Diag: blas.NonUnit, N: to, Stride: n, Data: gram}
			blas64.Trsm(blas.Left, blas.NoTrans, 1, factor, blas64.General{Rows: to, Cols: to - from, Stride: n, Data: inverse[from:]})
		}
	})
	t.Progress("multiplying", 0, 1)
	lapack.Dlauum(blas.Upper, n, inverse, n)
	for i := range n {
		for j := range i {
			inverse[i*n+j] = inverse[j*n+i]
		}
	}
	return mat.NewDense(n, n, inverse)
}
