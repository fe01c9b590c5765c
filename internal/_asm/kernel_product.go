package main

import "math"

func expand(p *program) {
	groups, words, index := p.arg("groups"), p.bitsPointer(), p.floats("index")
	origin, step := p.indexCoding()
	values := collect(p.group, func(b int) vector { return p.clone(word(step << b)) })
	p.repeat(p.length("groups"), 1, func() {
		first, subset := p.loadScalar(at(groups, 0)), p.clone(word(origin))
		for b, value := range values {
			set := p.loadMask(address{base: words, index: first, scale: 8, offset: 8 * b})
			p.addWhere(set, subset, value)
		}
		index.put(subset)
		p.addNumber(groups, 8)
	})
}

// A fetcher returns what to prefetch in the first or second of two groups.
type fetcher func(p *program) func(coming *builder, g int)

// fetchWeights gets the next tile's rows, whose runs are too short for the
// processor to foresee.
func fetchWeights(p *program) func(*builder, int) {
	return func(coming *builder, g int) {
		p.prefetch(address{base: coming.weights[g%p.tileOutputs], index: coming.outStride, scale: p.tileOutputs})
	}
}

// fetchWarm streams through the slice warm.
func fetchWarm(p *program) func(*builder, int) {
	const line = 64
	warm := p.arg("warm")
	return func(_ *builder, g int) {
		for i := range p.warmLines {
			p.prefetch(at(warm, line*(g*p.warmLines+i)))
		}
		if g == 1 {
			p.addNumber(warm, 2*line*p.warmLines)
		}
	}
}

// lookUp has a loop for every width of strip.
func lookUp(fetch fetcher) func(*program) {
	return func(p *program) {
		p.among(p.arg("vectors"), 1, p.tileVectors, func(vectors int) { p.lookUpStrip(vectors, fetch(p)) })
	}
}

// lookUpStrip builds the next group's tables, a step at a time, between the
// look-ups in this group's: each step waits for the one before, and would
// otherwise hold up the whole loop. So it reads one element beyond groups.
func (p *program) lookUpStrip(vectors int, fetch func(*builder, int)) {
	x, start, m := p.arg("x"), p.unitValues("start"), p.newMatrix()
	// Scalar registers are scarce, so the stride is loaded when it is needed.
	rows := func() cursor { return cursor{p: p, pointer: x, stride: p.stride("xStride")} }
	p.repeat(p.arg("outputs"), p.tileOutputs, func() {
		sums := p.startSums(rows().fork(), start, vectors)
		groups, index, count := p.arg("groups"), p.arg("index"), p.length("groups")
		lookUpVector := func(from tables, g, v int) {
			subsets := p.load(at(index, (g*vectors+v)*p.vectorBytes()))
			for o, table := range from {
				p.update(add, sums[o][v], p.permute(table, subsets, o == p.tileOutputs-1))
			}
		}
		evenOdd := [2]tables{p.newTables(), p.newTables()}
		m.startTables(evenOdd[0], at(groups, 0)).buildTo(p.group)
		p.whileAbove(count, 1, func() {
			for g, current := range evenOdd {
				coming := m.startTables(evenOdd[1-g], at(groups, 8*(g+1)))
				fetch(coming, g)
				for v := range vectors {
					coming.buildTo((v + 1) * p.group / vectors)
					lookUpVector(current, g, v)
				}
			}
			p.addNumber(groups, 2*8)
			p.addNumber(index, 2*vectors*p.vectorBytes())
			p.addNumber(count, -2)
		})
		p.repeat(count, 1, func() { // the odd one out
			for v := range vectors {
				lookUpVector(evenOdd[0], 0, v)
			}
		})
		dst := rows()
		for _, row := range sums {
			for v, sum := range row {
				p.store(at(dst.pointer, v*p.vectorBytes()), sum)
			}
			dst.advance()
			p.addScalar(m.w, m.outStride)
		}
	})
}

// startSums returns a tile of sums, [output][vector], from start or else from x.
func (p *program) startSums(x, start cursor, vectors int) [][]vector {
	sums := p.newVectors(p.tileOutputs, vectors)
	p.ifAbove(p.length("start"), 0, func() {
		for _, row := range sums {
			first := next(start, p.broadcast)
			for _, sum := range row {
				p.move(sum, first)
			}
		}
	}, func() {
		for _, row := range sums {
			for v, sum := range row {
				p.move(sum, p.load(at(x.pointer, v*p.vectorBytes())))
			}
			x.advance()
		}
	})
	return sums
}

// tables holds one group's subset sums for each output, in one or two vectors.
type tables [][]vector

func (p *program) newTables() tables { return p.newVectors(p.tileOutputs, 1<<p.group/p.width) }

// matrix is the weights of the current tile of outputs.
type matrix struct {
	*program
	w, outStride scalar
	inStride     multiples
	// hasBit[b] is 1 in the lanes whose number has bit b, and 0 in the others.
	hasBit []vector
}

func (p *program) newMatrix() matrix {
	m := matrix{program: p, w: p.arg("w"), outStride: p.stride("outStride"), inStride: p.multiples(p.stride("inStride"))}
	for b := 0; 1<<b < p.width; b++ {
		var pattern vector = constant(func(l int) uint32 { return math.Float32bits(float32(l >> b & 1)) })
		if p.keepsPatterns {
			pattern = p.clone(pattern)
		}
		m.hasBit = append(m.hasBit, pattern)
	}
	return m
}

// builder fills in tables.
type builder struct {
	matrix
	tables  tables
	weights []scalar // of the group's first input, for each output
	inputs  int      // taken in so far
}

func (m matrix) startTables(t tables, group address) *builder {
	weights := []scalar{m.loadScalar(group)}
	m.mulScalar(weights[0], m.inStride.one)
	m.addScalar(weights[0], m.w)
	for o := 1; o < m.tileOutputs; o++ {
		weights = append(weights, m.scalarSum(weights[o-1], m.outStride))
	}
	return &builder{matrix: m, tables: t, weights: weights}
}

// buildTo adds weight b to the entries whose number has bit b, for b up to the
// given number of inputs.
func (s *builder) buildTo(inputs int) {
	for ; s.inputs < inputs; s.inputs++ {
		for o, table := range s.tables {
			switch b, weight := s.inputs, everyLane(s.inStride.from(s.weights[o], s.inputs)); {
			case b == 0:
				s.apply(mul, table[0], s.hasBit[b], weight)
			case b < len(s.hasBit):
				s.addProduct(table[0], s.hasBit[b], weight)
			default:
				s.apply(add, table[1], table[0], weight)
			}
		}
	}
}

func addRows(p *program) {
	const pickBytes = 12
	dst, w, inStride := p.arg("sums"), p.arg("w"), p.stride("inStride")
	p.repeat(p.length("sums"), p.rowVectors*p.width, func() {
		sums := collect(p.rowVectors, func(v int) vector { return p.load(at(dst, v*p.vectorBytes())) })
		group := collect(p.rowVectors, func(int) vector { return p.variable(0) })
		pick := p.arg("picks")
		p.repeat(p.length("picks"), 1, func() {
			row := p.loadInt32(address{base: pick, field: "pick_input"})
			p.mulScalar(row, inStride)
			p.addScalar(row, w)
			joins := p.broadcast(address{base: pick, field: "pick_joins"})
			ends := p.broadcast(address{base: pick, field: "pick_ends"})
			for v, sum := range sums {
				p.move(group[v], p.mulAdd(group[v], joins, p.load(at(row, v*p.vectorBytes()))))
				p.addProduct(sum, group[v], ends)
			}
			p.addNumber(pick, pickBytes)
		})
		for v, sum := range sums {
			p.store(at(dst, v*p.vectorBytes()), sum)
		}
		p.addNumber(dst, p.rowVectors*p.vectorBytes())
		p.addNumber(w, p.rowVectors*p.vectorBytes())
	})
}

func narrow(p *program) {
	dst, src, scale := p.arg("dst"), p.arg("src"), p.broadcastDouble(p.field("scale"))
	tooLow := p.clone(word(math.Float32bits(-1e30) + 1))
	zero, one, refused := p.variable(0), p.variable(1), p.variable(0)
	p.repeat(p.length("src"), p.width, func() {
		low, high := p.load(at(src, 0)), p.load(at(src, p.vectorBytes()))
		x := p.narrow(p.do(mulDouble, low, scale), p.do(mulDouble, high, scale))
		p.store(at(dst, 0), x)
		p.update(add, refused, p.choose(p.less(tooLow, p.negativeAbs(x)), zero, one))
		p.addNumber(src, 2*p.vectorBytes())
		p.addNumber(dst, p.vectorBytes())
	})
	p.addTotal(p.field("refused"), refused)
}
