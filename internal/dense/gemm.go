// Package dense holds the float32 kernels for real-valued layers: a matrix
// product and a softmax. They run on the calling goroutine, do not allocate in
// steady use, and are safe for concurrent calls.
package dense

import "github.com/boltzmann/boltzmann/internal/isa"

// Gemm sets the m×n matrix C to op(A)·op(B), or with add adds that product to
// it. op(A) is m×k and op(B) is k×n; op transposes where transA or transB is
// set. Matrices are row-major, with lda, ldb and ldc elements between rows.
// C must not overlap A or B.
//
// Each element starts from 0, or with add from its old value, and takes in its
// k products in order. So it depends on the level, but never on m, n or its
// position, and callers may split the work freely.
func Gemm(level isa.Level, transA, transB bool, m, n, k int, a []float32, lda int, b []float32, ldb int, add bool, c []float32, ldc int) {
	aRow, aCol, bRow, bCol := lda, 1, ldb, 1
	if transA {
		aRow, aCol = 1, lda
	}
	if transB {
		bRow, bCol = 1, ldb
	}
	for i := range m {
		row := c[i*ldc:][:n]
		if !add {
			clear(row)
		}
		for p := range k {
			x := a[i*aRow+p*aCol]
			for j := range row {
				row[j] += float32(x * b[p*bRow+j*bCol])
			}
		}
	}
}
