package main

// multiply works down a strip of C, in the tallest tiles that fit in the
// registers, and then in short ones for the remaining rows.
func multiply(p *program) {
	s := strip{program: p, a: p.arg("a"), aRow: p.multiples(p.stride("aRow")), aCol: p.stride("aCol"), c: p.arg("c")}
	rows := p.arg("rows")
	p.among(p.arg("vectors"), 1, p.stripVectors, func(vectors int) {
		s.vectors, s.last = vectors, nil
		if vectors <= p.raggedVectors {
			s.last = p.firstLanes(p.arg("live"))
		}
		for _, height := range []int{min(8, p.stripSums/vectors), 4, 2, 1} {
			p.whileAbove(rows, height-1, func() {
				s.tile(height)
				p.addNumber(rows, -height)
			})
		}
	})
}

// strip is the rows of A and C that remain.
type strip struct {
	*program
	a, aCol, c scalar
	aRow       multiples
	vectors    int
	last       prefix // of a row's last vector
}

// vector returns the address of vector v in a row of B or C.
func (s strip) vector(row cursor, v int) address {
	if v == s.vectors-1 {
		row.only = s.last
	}
	return row.vector(v)
}

// tile keeps a block of C in registers while it runs along the depth. Each step
// loads a row of B and single elements of A, so A is read in place, whether
// transposed or not.
func (s strip) tile(height int) {
	sums := s.newVectors(height, s.vectors)
	// walk visits the tile in C, and leaves the pointer just below it.
	walk := func(pointer scalar, visit func(a address, sum vector)) {
		c := cursor{p: s.program, pointer: pointer, stride: s.stride("cStride")}
		for _, row := range sums {
			for v, sum := range row {
				visit(s.vector(c, v), sum)
			}
			c.advance()
		}
	}
	s.ifAbove(s.arg("add"), 0, func() {
		walk(s.copyScalar(s.c), func(a address, sum vector) { s.move(sum, a) })
	}, func() {
		for _, row := range sums {
			for _, sum := range row {
				s.move(sum, number(0))
			}
		}
	})

	var quads []scalar // one pointer reaches four rows of A
	for i := 0; i < height; i += 4 {
		quads = append(quads, s.copyScalar(s.a))
		s.setScalar(s.a, s.aRow.from(s.a, min(4, height-i)))
	}
	b := s.floats("b")
	s.times(s.arg("depth"), func() {
		right := collect(s.vectors, func(v int) vector { return s.load(s.vector(b, v)) })
		for i, row := range sums {
			left := s.loadFactor(s.aRow.from(quads[i/4], i%4))
			for v, sum := range row {
				s.addProduct(sum, right[v], left)
			}
		}
		for _, quad := range quads {
			s.addScalar(quad, s.aCol)
		}
		b.advance()
	})
	walk(s.c, s.store)
}

// transpose works down four columns at a time, in blocks of eight rows, so that it
// writes each cache line at one go.
func transpose(p *program) {
	top, dstRow := p.arg("dst"), p.multiples(p.stride("dstStride"))
	left, srcRow := p.arg("src"), p.multiples(p.stride("srcStride"))
	p.times(p.arg("quads"), func() {
		dst, upper := p.copyScalar(top), p.copyScalar(left)
		p.setScalar(top, dstRow.from(top, 4))
		p.addNumber(left, 16)
		p.times(p.arg("octets"), func() {
			lower := p.pointer(srcRow.from(upper, 4))
			p.transposeBlock(
				collect(4, func(j int) address { return dstRow.from(dst, j) }),
				collect(8, func(i int) address { return srcRow.from([]scalar{upper, lower}[i/4], i%4) }))
			p.setScalar(upper, srcRow.from(lower, 4))
			p.addNumber(dst, 32)
		})
	})
}
