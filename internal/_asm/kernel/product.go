package main

import "math"

func collect[T any](n int, item func(i int) T) []T {
	items := make([]T, n)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

func expand(p *program) {
	groups, words, index := p.arg("groups"), p.bitsPointer(), p.floats("index")
	origin, step := p.indexCoding()
	values := collect(p.group, func(b int) vector { return p.splat(step << b) })
	p.repeat(p.length("groups"), 1, func() {
		first, subset := p.loadScalar(at(groups, 0)), p.splat(origin)
		for b, value := range values {
			set := p.loadMask(address{base: words, index: first, scale: 8, offset: 8 * b})
			p.update(addInt, subset, p.keep(set, value))
		}
		index.put(subset)
		p.addNumber(groups, 8)
	})
}

// lookUp has a loop for every width of strip, and finds its own by bisection.
func lookUp(p *program) {
	vectors := p.arg("vectors")
	var among func(least, most int)
	among = func(least, most int) {
		if least == most {
			p.lookUpStrip(least)
			return
		}
		middle := (least + most) / 2
		p.ifAbove(vectors, middle, func() { among(middle+1, most) }, func() { among(least, middle) })
	}
	among(1, p.tileVectors)
}

// lookUpStrip builds the next group's tables, a step at a time, between the
// look-ups in this group's: each step waits for the one before, and would
// otherwise hold up the whole loop. So it reads one element beyond groups.
func (p *program) lookUpStrip(vectors int) {
	x, start := p.floats("x"), p.unitValues("start")
	m := p.newMatrix()
	p.repeat(p.arg("outputs"), p.tileOutputs, func() {
		sums := p.startSums(x.fork(), start, vectors)
		groups, index := p.arg("groups"), p.arg("index")
		current := m.newTables(groups)
		current.buildTo(p.group)
		p.repeat(p.length("groups"), 1, func() {
			p.addNumber(groups, 8)
			coming := m.newTables(groups)
			for v := range vectors {
				coming.buildTo((v + 1) * p.group / vectors)
				subsets := p.load(at(index, v*p.vectorBytes()))
				for o, table := range current.tables {
					p.update(add, sums[o][v], p.permute(table, subsets, o == p.tileOutputs-1))
				}
			}
			current.replace(coming)
			p.addNumber(index, vectors*p.vectorBytes())
		})
		for _, row := range sums {
			for v, sum := range row {
				p.store(at(x.pointer, v*p.vectorBytes()), sum)
			}
			x.advance()
			p.addScalar(m.w, m.outStride)
		}
	})
}

// startSums returns a tile of sums, [output][vector], from start or else from x.
func (p *program) startSums(x, start cursor, vectors int) [][]vector {
	sums := collect(p.tileOutputs, func(int) []vector { return collect(vectors, func(int) vector { return p.newVector() }) })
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

// matrix is the weights of the current tile of outputs.
type matrix struct {
	*program
	w, outStride, inStride scalar
	patterns               []vector // for each input of a group, if registers allow
}

func (p *program) newMatrix() matrix {
	m := matrix{program: p, w: p.arg("w"), outStride: p.stride("outStride"), inStride: p.stride("inStride")}
	if p.keepsPatterns {
		m.patterns = collect(p.group, m.hasBit)
	}
	return m
}

// hasBit returns 1 in the lanes whose number has bit b, and 0 in the others.
// The first bit beyond a lane's number counts as set.
func (m matrix) hasBit(b int) vector {
	if m.patterns != nil {
		return m.patterns[b]
	}
	return m.pattern(func(l int) uint32 { return math.Float32bits(float32((l | m.width) >> b & 1)) })
}

// subsetSums is one group's table for each output of the tile, being built.
type subsetSums struct {
	matrix
	weights scalar
	inputs  int // taken in so far
	tables  [][]vector
}

func (m matrix) newTables(group scalar) *subsetSums {
	weights := m.loadScalar(at(group, 0))
	m.mulScalar(weights, m.inStride)
	m.addScalar(weights, m.w)
	return &subsetSums{matrix: m, weights: weights, tables: make([][]vector, m.tileOutputs)}
}

// buildTo adds weight b to the entries whose number has bit b, for b up to the
// given number of inputs. A table that outgrows its vector gets a second one.
func (s *subsetSums) buildTo(inputs int) {
	for ; s.inputs < inputs; s.inputs++ {
		b := s.inputs
		if b > 0 {
			s.addScalar(s.weights, s.inStride)
		}
		has := s.hasBit(b)
		for o, table := range s.tables {
			weight := at(s.weights, 0)
			if o > 0 {
				weight.index, weight.scale = s.outStride, o
			}
			switch {
			case b == 0:
				s.tables[o] = []vector{s.scaled(has, weight)}
			case 1<<b < s.width:
				s.addScaled(table[0], has, weight)
			default:
				s.tables[o] = append(table, s.clone(table[0]))
				s.addScaled(s.tables[o][1], has, weight)
			}
		}
	}
}

func (s *subsetSums) replace(with *subsetSums) {
	for o, table := range s.tables {
		for i := range table {
			s.move(table[i], with.tables[o][i])
		}
	}
}

func addRows(p *program) {
	const pickBytes = 12
	dst, w, inStride := p.arg("sums"), p.arg("w"), p.stride("inStride")
	p.repeat(p.length("sums"), p.rowVectors*p.width, func() {
		sums := collect(p.rowVectors, func(v int) vector { return p.load(at(dst, v*p.vectorBytes())) })
		group := collect(p.rowVectors, func(int) vector { return p.number(0) })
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
	tooLow := p.splat(math.Float32bits(-1e30) + 1)
	zero, one, refused := p.number(0), p.number(1), p.number(0)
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
