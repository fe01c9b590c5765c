package simd

import (
	"fmt"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// Gemm sets the m×n matrix C to op(A)·op(B), or with add adds that product to
// it. op(A) is m×k and op(B) is k×n; op transposes where transA or transB is
// set. Matrices are row-major, with lda, ldb and ldc elements between rows.
// C must not overlap A or B.
//
// Each element starts from 0, or with add from its old value, and takes in its
// k products in order. So it depends on the level, but never on m, n or its
// position, and callers may split the work freely.
func Gemm(level isa.Level, transA, transB bool, m, n, k int, a []float32, lda int, b []float32, ldb int, add bool, c []float32, ldc int) {
	left, right, out := newView(a, lda, transA), newView(b, ldb, transB), newView(c, ldc, false)
	if min(m, n, k, lda, ldb, ldc) < 0 || !left.holds(m, k) || !right.holds(k, n) || !out.holds(m, n) {
		panic(fmt.Sprintf("simd: lengths %d, %d and %d at strides %d, %d and %d do not fit a product of %d×%d and %d×%d",
			len(a), len(b), len(c), lda, ldb, ldc, m, k, k, n))
	}
	switch {
	case m == 0 || n == 0:
	case k > 0 && level == isa.Portable:
		gemmPortable(m, n, k, left, right, add, out)
	case k > 0:
		kernels[level].gemm(m, n, k, left, right, add, out)
	case !add:
		for i := range m {
			clear(c[i*ldc:][:n])
		}
	}
}

// view is a matrix whose element (i, j) is data[i*row + j*col].
type view struct {
	data     []float32
	row, col int
}

func newView(data []float32, stride int, trans bool) *view {
	v := &view{data, stride, 1}
	if trans {
		v.row, v.col = 1, stride
	}
	return v
}

func (v *view) holds(rows, cols int) bool {
	return rows == 0 || cols == 0 || (rows-1)*v.row+(cols-1)*v.col < len(v.data)
}

// from returns the data from element (i, j) on.
func (v *view) from(i, j int) []float32 { return v.data[i*v.row+j*v.col:] }

// gemmPortable takes four columns of two rows at a time, which keeps eight
// independent sums in registers. At an edge it repeats the last row or column.
// The conversions forbid fusing, so every architecture rounds alike.
func gemmPortable(m, n, k int, a, b *view, add bool, c *view) {
	for j := 0; j < n; j += 4 {
		j1, j2, j3 := min(j+1, n-1), min(j+2, n-1), min(j+3, n-1)
		b0, b1, b2, b3 := b.from(0, j), b.from(0, j1), b.from(0, j2), b.from(0, j3)
		b0, b1, b2 = b0[:len(b3)], b1[:len(b3)], b2[:len(b3)]
		for i := 0; i < m; i += 2 {
			below := min(i+1, m-1)
			a0, a1 := a.from(i, 0), a.from(below, 0)
			a0 = a0[:len(a1)]
			c0, c1 := c.from(i, 0), c.from(below, 0)
			var s0, s1, s2, s3, t0, t1, t2, t3 float32
			if add {
				s0, s1, s2, s3 = c0[j], c0[j1], c0[j2], c0[j3]
				t0, t1, t2, t3 = c1[j], c1[j1], c1[j2], c1[j3]
			}
			for left, p, q := k, 0, 0; left > 0; left, p, q = left-1, p+a.col, q+b.row {
				x, y := a0[p], a1[p]
				s0, t0 = s0+float32(x*b0[q]), t0+float32(y*b0[q])
				s1, t1 = s1+float32(x*b1[q]), t1+float32(y*b1[q])
				s2, t2 = s2+float32(x*b2[q]), t2+float32(y*b2[q])
				s3, t3 = s3+float32(x*b3[q]), t3+float32(y*b3[q])
			}
			c0[j], c0[j1], c0[j2], c0[j3] = s0, s1, s2, s3
			c1[j], c1[j1], c1[j2], c1[j3] = t0, t1, t2, t3
		}
	}
}
