//go:build !purego

package simd

import (
	"math/bits"
	"sync"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// tileKernel multiplies count tiles of C, one below the other, by the same k
// rows of B. live is the number of columns in a row's last vector.
type tileKernel func(count, k int, a *float32, aRow, aCol int, b *float32, ldb int, add bool, c *float32, ldc, live int)

// strip holds the kernels for one number of vectors, tallest first.
type strip struct {
	depth   int // rows of B that fit in a panel
	rows    [4]int
	kernels [4]tileKernel
}

// The strips of each level, by their number of vectors.
var (
	stripsAVX2 = []strip{
		{panelSize / 8, [...]int{8, 4, 2, 1}, [...]tileKernel{tile8x8AVX2, tile4x8AVX2, tile2x8AVX2, tile1x8AVX2}},
		{panelSize / 16, [...]int{6, 4, 2, 1}, [...]tileKernel{tile6x16AVX2, tile4x16AVX2, tile2x16AVX2, tile1x16AVX2}},
	}
	stripsAVX512 = []strip{
		{panelSize / 16, [...]int{8, 4, 2, 1}, [...]tileKernel{tile8x16AVX512, tile4x16AVX512, tile2x16AVX512, tile1x16AVX512}},
		{panelSize / 32, [...]int{8, 4, 2, 1}, [...]tileKernel{tile8x32AVX512, tile4x32AVX512, tile2x32AVX512, tile1x32AVX512}},
		{panelSize / 48, [...]int{8, 4, 2, 1}, [...]tileKernel{tile8x48AVX512, tile4x48AVX512, tile2x48AVX512, tile1x48AVX512}},
		{panelSize / 64, [...]int{6, 4, 2, 1}, [...]tileKernel{tile6x64AVX512, tile4x64AVX512, tile2x64AVX512, tile1x64AVX512}},
	}
)

// panel holds the block of a transposed B that all rows of A pass over. It fits
// the level 1 cache, and the allocator aligns an object of its size to a page.
type panel [panelSize]float32

const panelSize = 8192

var panels = sync.Pool{New: func() any { return new(panel) }}

func gemm(level isa.Level, m, n, k int, a, b *view, add bool, c *view) {
	strips, lanes := stripsAVX2, 8
	switch level {
	case isa.AVX2:
	case isa.AVX512:
		strips, lanes = stripsAVX512, 16
	default:
		gemmPortable(m, n, k, a, b, add, c)
		return
	}
	var packed *panel
	if b.col != 1 { // otherwise B is read in place, which is faster than copying it
		packed = panels.Get().(*panel)
		defer panels.Put(packed)
	}
	for j := 0; j < n; {
		columns := min(n-j, len(strips)*lanes)
		if level == isa.AVX2 && columns < 2*lanes {
			columns = min(columns, lanes) // only its narrow tiles can be partial
		}
		vectors := (columns + lanes - 1) >> bits.TrailingZeros(uint(lanes))
		s, width := &strips[vectors-1], vectors*lanes
		for p := 0; p < k; p += s.depth {
			depth, block, ldb := min(s.depth, k-p), b.from(p, j), b.row
			if packed != nil {
				packed.fill(&view{block, b.row, b.col}, depth, columns, width)
				block, ldb = packed[:], width
			}
			i := 0
			for which := 0; i < m; which++ {
				if rows := s.rows[which]; m-i >= rows {
					count := (m - i) / rows
					s.kernels[which](count, depth, &a.from(i, p)[0], a.row, a.col, &block[0], ldb,
						add || p > 0, &c.from(i, j)[0], c.row, columns-width+lanes)
					i += count * rows
				}
			}
		}
		j += columns
	}
}

// fill copies depth×columns of a transposed b into the panel, in rows of the given width.
func (dst *panel) fill(b *view, depth, columns, width int) {
	switch {
	case columns >= 8 && depth >= 4:
		// A ragged edge is covered by one more block, which overlaps the last.
		for next := 0; next < columns; next += 8 {
			j := min(next, columns-8)
			transpose8(&dst[j], width, &b.data[j*b.col], b.col, depth/4)
			if p := depth - 4; p%4 != 0 {
				transpose8(&dst[p*width+j], width, &b.data[j*b.col+p], b.col, 1)
			}
		}
	default:
		for j := range columns {
			for p, x := range b.data[j*b.col:][:depth] {
				dst[p*width+j] = x
			}
		}
	}
}
