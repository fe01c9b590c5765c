//go:build !purego

package dense

import (
	"sync"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// tileKernel multiplies count tiles of C, one below the other, by the same k
// rows of B. live is the number of columns in a row's last vector.
type tileKernel func(count, k int, a *float32, aRow, aCol int, b *float32, ldb int, add bool, c *float32, ldc, live int)

// strip holds the kernels for one number of vectors: tiles of tall rows, then
// those of 4, 2 and 1.
type strip struct {
	tall    int
	kernels [4]tileKernel
}

// The strips of each level, by their number of vectors.
var (
	stripsAVX2 = []strip{
		{8, [...]tileKernel{tile8x8AVX2, tile4x8AVX2, tile2x8AVX2, tile1x8AVX2}},
		{6, [...]tileKernel{tile6x16AVX2, tile4x16AVX2, tile2x16AVX2, tile1x16AVX2}},
	}
	stripsAVX512 = []strip{
		{8, [...]tileKernel{tile8x16AVX512, tile4x16AVX512, tile2x16AVX512, tile1x16AVX512}},
		{8, [...]tileKernel{tile8x32AVX512, tile4x32AVX512, tile2x32AVX512, tile1x32AVX512}},
		{8, [...]tileKernel{tile8x48AVX512, tile4x48AVX512, tile2x48AVX512, tile1x48AVX512}},
		{6, [...]tileKernel{tile6x64AVX512, tile4x64AVX512, tile2x64AVX512, tile1x64AVX512}},
	}
)

// panel is the block of B that all rows of A pass over; it fits the level 1
// cache. The allocator aligns an object of this size to a page.
type panel [8192]float32

var panels = sync.Pool{New: func() any { return new(panel) }}

// copyRows is the number of rows of A from which it pays to copy a scattered
// block of B into a panel.
const copyRows = 48

func gemm(level isa.Level, m, n, k int, a, b view, add bool, c view) {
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
	if b.col != 1 || m >= copyRows && b.row > len(strips)*lanes {
		packed = panels.Get().(*panel)
		defer panels.Put(packed)
	}
	for j := 0; j < n; {
		columns := min(n-j, len(strips)*lanes)
		if level == isa.AVX2 && columns < 2*lanes {
			columns = min(columns, lanes) // only its narrow tiles can be partial
		}
		vectors := (columns + lanes - 1) / lanes
		width := vectors * lanes
		maxDepth := len(packed) / width
		for p := 0; p < k; p += maxDepth {
			depth, block := min(maxDepth, k-p), b.from(p, j)
			if packed != nil {
				block = packed.fill(block, depth, columns, width)
			}
			strips[vectors-1].multiply(m, depth, a.from(0, p), block, add || p > 0, c.from(0, j), columns-width+lanes)
		}
		j += columns
	}
}

func (s *strip) multiply(m, k int, a, b view, add bool, c view, live int) {
	i := 0
	for which, rows := range [...]int{s.tall, 4, 2, 1} {
		if m-i >= rows {
			count := (m - i) / rows
			s.kernels[which](count, k, &a.data[i*a.row], a.row, a.col, &b.data[0], b.row, add, &c.data[i*c.row], c.row, live)
			i += count * rows
		}
	}
}

// fill copies depth×columns of b into the panel, in rows of the given width.
func (dst *panel) fill(b view, depth, columns, width int) view {
	switch {
	case b.col == 1:
		for p := range depth {
			copy(dst[p*width:][:columns], b.data[p*b.row:])
		}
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
	return view{dst[:], width, 1}
}
