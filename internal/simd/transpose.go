package simd

import (
	"fmt"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// Mirror stores in dst the transpose of src, which is rows × cols. Both are
// row-major, with the given numbers of elements between rows, and must not overlap.
func Mirror(level isa.Level, dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if min(dstStride, srcStride, rows, cols) < 0 || !newView(dst, dstStride, false).holds(cols, rows) || !newView(src, srcStride, false).holds(rows, cols) {
		panic(fmt.Sprintf("simd: lengths %d and %d at strides %d and %d do not fit a transposition of %d×%d",
			len(dst), len(src), dstStride, srcStride, rows, cols))
	}
	kernels[level].transposeAll(dst, dstStride, src, srcStride, rows, cols)
}

// transposeArgs asks for the transpose of 8·octets rows of 4·quads columns.
type transposeArgs struct {
	dst, src                            *float32
	dstStride, srcStride, octets, quads int
}

// transposeAll is Mirror on a set of kernels, which is nil at the portable level.
func (k *kernelSet) transposeAll(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	if k == nil || rows < 8 || cols < 4 {
		transposePortable(dst, dstStride, src, srcStride, rows, cols)
		return
	}
	// A ragged edge is covered by one more block, which overlaps the last.
	for _, r := range [2]struct{ first, octets int }{{0, rows / 8}, {rows - 8, min(rows%8, 1)}} {
		for _, c := range [2]struct{ first, quads int }{{0, cols / 4}, {cols - 4, min(cols%4, 1)}} {
			if r.octets > 0 && c.quads > 0 {
				k.transpose.Call(&transposeArgs{
					&dst[c.first*dstStride+r.first], &src[r.first*srcStride+c.first], dstStride, srcStride, r.octets, c.quads,
				})
			}
		}
	}
}

func transposePortable(dst []float32, dstStride int, src []float32, srcStride, rows, cols int) {
	r := 0
	for ; r+4 <= rows && cols > 0; r += 4 {
		row := func(i int) []float32 { return src[(r+i)*srcStride:][:cols] }
		s0, s1, s2, s3 := row(0), row(1), row(2), row(3)
		for c := range s0 {
			d := (*[4]float32)(dst[c*dstStride+r:])
			d[0], d[1], d[2], d[3] = s0[c], s1[c], s2[c], s3[c]
		}
	}
	for ; r < rows; r++ {
		for c := range cols {
			dst[c*dstStride+r] = src[r*srcStride+c]
		}
	}
}
