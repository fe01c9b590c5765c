package simd

import "sync"

// stripArgs asks multiply for a strip of C that is a few vectors wide.
type stripArgs struct {
	a, b, c                      *float32
	aRow, aCol, bStride, cStride int
	rows, depth, vectors         int
	live                         int // columns in the last vector
	add                          int // 1 to add to C, 0 to overwrite it
}

// packed holds the block of a transposed B that all rows of A pass over. It fits
// the level 1 cache, and the allocator aligns an object of its size to a page.
type packed [packedSize]float32

const packedSize = 8192

var packedPool = sync.Pool{New: func() any { return new(packed) }}

func (k *kernelSet) gemm(m, n, depth int, a, b *view, add bool, c *view) {
	var block *packed
	if b.col != 1 { // otherwise B is read in place, which is faster than copying it
		block = packedPool.Get().(*packed)
		defer packedPool.Put(block)
	}
	s := stripArgs{aRow: a.row, aCol: a.col, cStride: c.row, rows: m}
	for j := 0; j < n; {
		columns := min(n-j, k.stripVectors*k.width)
		if columns > k.raggedVectors*k.width {
			columns &^= k.width - 1
		}
		whole, rest := k.split(columns - 1)
		s.c, s.vectors, s.live = &c.from(0, j)[0], whole+1, rest+1
		width := s.vectors * k.width
		for p := 0; p < depth; p += s.depth {
			if s.depth = depth - p; s.depth*width > packedSize {
				s.depth = packedSize / width
			}
			s.a, s.b, s.bStride, s.add = &a.from(0, p)[0], &b.from(p, j)[0], b.row, 0
			if add || p > 0 {
				s.add = 1
			}
			if block != nil {
				k.transposeAll(block[:], width, b.from(p, j), b.col, columns, s.depth)
				s.b, s.bStride = &block[0], width
			}
			k.multiply.Call(&s)
		}
		j += columns
	}
}
