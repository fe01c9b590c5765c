package main

// panelLanes is simd.Lanes. An entry of a panel has so many.
const panelLanes = 16

func (p *program) entries(name string) cursor { return p.steps(name, 4*panelLanes) }

// newEntry returns what value gives for each vector of an entry.
func (p *program) newEntry(value func(v int) vector) []vector {
	return collect(panelLanes/p.width, value)
}

func (p *program) zeroEntry() []vector {
	return p.newEntry(func(int) vector { return p.variable(0) })
}

func (p *program) loadEntry(c cursor) []vector {
	return p.newEntry(func(v int) vector { return p.load(c.vector(v)) })
}

func (p *program) storeEntry(c cursor, entry []vector) {
	for v, x := range entry {
		p.store(c.vector(v), x)
	}
}

// eachEntry runs body as often as the argument count says, and moves the cursors on after each.
func (p *program) eachEntry(count string, body func(), cursors ...cursor) {
	p.times(p.arg(count), func() {
		body()
		for _, c := range cursors {
			c.advance()
		}
	})
}

func combine(p *program) {
	dst, x, y := p.entries("dst"), p.entries("x"), p.entries("y")
	a, b := p.loadEntry(p.entries("a")), p.loadEntry(p.entries("b"))
	p.eachEntry("n", func() {
		p.storeEntry(dst, p.newEntry(func(v int) vector {
			return p.mulAdd(b[v], y.vector(v), p.do(mul, a[v], x.vector(v)))
		}))
	}, dst, x, y)
}

func affine(p *program) {
	dst, x, scale, shift := p.entries("dst"), p.entries("x"), p.steps("a", 4), p.steps("b", 4)
	p.eachEntry("n", func() {
		a, b, entry := next(scale, p.broadcast), next(shift, p.broadcast), p.loadEntry(x)
		for _, value := range entry {
			p.scaleAndAdd(value, a, b)
		}
		p.storeEntry(dst, entry)
	}, dst, x)
}

func dot(p *program) {
	x, y, sums := p.entries("x"), p.entries("y"), p.zeroEntry()
	p.eachEntry("n", func() {
		// A separate addition has a shorter latency than a fused one.
		for v, sum := range sums {
			p.update(add, sum, p.do(mul, x.vector(v), y.vector(v)))
		}
	}, x, y)
	dst := p.entries("dst")
	p.storeEntry(dst, p.newEntry(func(v int) vector { return p.do(add, sums[v], dst.vector(v)) }))
}

func maxDistance(p *program) {
	dst, x, y := p.entries("dst"), p.entries("x"), p.entries("y")
	peaks, magnitude := p.loadEntry(dst), p.clone(word(signBit-1))
	p.eachEntry("n", func() {
		// Without their sign, floats order as integers, with NaN the largest.
		for v, peak := range peaks {
			p.update(maxUint, peak, p.do(and, p.do(sub, x.vector(v), y.vector(v)), magnitude))
		}
	}, x, y)
	p.storeEntry(dst, peaks)
}

func mulBlocks(p *program) {
	dst, x, weights := p.entries("dst"), p.entries("x"), p.steps("a", 4)
	column := x.fork()
	p.eachEntry("n", func() {
		p.eachEntry("size", func() {
			sums := p.zeroEntry()
			p.setScalar(column.pointer, x.vector(0))
			p.eachEntry("size", func() {
				weight := next(weights, p.loadFactor)
				for v, sum := range sums {
					p.addProduct(sum, column.vector(v), weight)
				}
			}, column)
			p.storeEntry(dst, sums)
		}, dst)
		p.setScalar(x.pointer, column.vector(0))
	})
}

func center(p *program) {
	dst, r, q := p.entries("dst"), p.entries("x"), p.entries("y")
	p.eachEntry("n", func() {
		means, value, weight := p.zeroEntry(), r.fork(), q.fork()
		p.eachEntry("size", func() {
			for v, mean := range means {
				p.addProduct(mean, value.vector(v), weight.vector(v))
			}
		}, value, weight)
		p.eachEntry("size", func() {
			centered := p.newEntry(func(v int) vector { return p.do(sub, r.vector(v), means[v]) })
			p.storeEntry(r, centered)
			p.storeEntry(dst, p.newEntry(func(v int) vector { return p.do(mul, centered[v], q.vector(v)) }))
		}, dst, r, q)
	})
}
