package main

// This file converts weights to fixed point, and their sums back. A coarse vector
// packs two vectors of outputs: the first in the low halves of its lanes, and the
// next in the high halves.

func narrow(p *program) {
	dst, src, scale, largest := p.arg("dst"), p.arg("src"), p.broadcastDouble(p.field("scale")), p.variable(0)
	p.repeat(p.length("src"), p.width, func() {
		low, high := p.load(at(src, 0)), p.load(at(src, p.vectorBytes()))
		x := p.narrow(p.do(mulDouble, low, scale), p.do(mulDouble, high, scale))
		p.store(at(dst, 0), x)
		p.update(maxUint, largest, p.abs(x))
		p.addNumber(src, 2*p.vectorBytes())
		p.addNumber(dst, p.vectorBytes())
	})
	p.store(p.field("largest"), largest)
}

func measure(p *program) {
	zeros := func() []vector { return collect(fineOutputs/p.width, func(int) vector { return p.variable(0) }) }
	w, sums, sizes := p.floats("w"), zeros(), zeros()
	p.times(p.arg("inputs"), func() {
		for v := range sums {
			x := p.load(w.vector(v))
			p.update(add, sums[v], x)
			p.update(add, sizes[v], p.abs(x))
		}
		w.advance()
	})
	p.storeAll(p.tile(p.arg("sums"), 0), sums)
	p.storeAll(p.tile(p.arg("sizes"), 0), sizes)
}

func quantize(coarse bool) func(*program) {
	return func(p *program) {
		w, scales, dst := p.floats("w"), p.steps("scales", 0), p.arg("rows")
		blockStride, perBlock := p.stride("blockStride"), fineOutputs/p.width
		round := func(v int) vector {
			from := w.vector(v % perBlock)
			if v >= perBlock {
				from.index, from.scale = blockStride, 1
			}
			return p.do(floatToInt, p.do(mul, from, scales.vector(v)))
		}
		p.times(p.arg("inputs"), func() {
			for v, to := range p.tile(dst, 0) {
				if coarse {
					p.store(to, p.do(addInt, round(2*v), p.shift(round(2*v+1), 16)))
				} else {
					p.store(to, round(v))
				}
			}
			w.advance()
			p.addNumber(dst, tileBytes)
		})
	}
}

// decoder turns whole numbers into fields, for a vector of outputs whose place in
// bytes is given.
type decoder struct {
	*program
	step, bias scalar
}

func (p *program) decoder() decoder { return decoder{p, p.arg("step"), p.arg("bias")} }

func (d decoder) field(sum vector, place int) vector {
	return d.mulAdd(d.do(intToFloat, sum), at(d.step, place), d.load(at(d.bias, place)))
}

// eachLane passes a pointer to the sums of each lane in turn.
func (d decoder) eachLane(body func(sums scalar)) {
	sums := d.arg("sums")
	d.times(d.arg("lanes"), func() {
		body(sums)
		d.addNumber(sums, tileBytes)
	})
}

// eachBatch passes the place in bytes, and the number of vectors, of batches of
// coarse fields that cover the outputs.
func (d decoder) eachBatch(body func(place, vectors int)) {
	const most = 4
	batches := func(size int) func() {
		return func() {
			for place := 0; place < size; place += most * d.vectorBytes() {
				body(place, min(most, size/d.vectorBytes()))
			}
		}
	}
	d.ifAbove(d.arg("outputs"), fineOutputs, batches(2*tileBytes), batches(tileBytes))
}

// eachCoarseField adds up a lane's spans, and passes on each vector of a batch of fields.
func (d decoder) eachCoarseField(sums scalar, place, vectors int, use func(v int, x vector, place int)) {
	// The low half is the whole minus the high half, which is found by rounding.
	totals, span := collect(vectors, func(int) vector { return d.variable(0) }), d.copyScalar(sums)
	d.times(d.arg("spans"), func() {
		for v := 0; v < vectors; v += 2 {
			both := d.load(at(span, (place+v*d.vectorBytes())/2))
			d.update(addInt, totals[v], both)
			d.update(addInt, totals[v+1], d.shiftSigned(d.do(addInt, both, word(0x8000)), 16))
		}
		d.addScalar(span, d.arg("spanStride"))
	})
	for v, total := range totals {
		if v%2 == 0 {
			d.update(subInt, total, d.shift(totals[v+1], 16))
		}
		use(v, d.field(total, place+v*d.vectorBytes()), place+v*d.vectorBytes())
	}
}

func decodeFine(p *program) {
	d, x := p.decoder(), p.steps("x", decodedBytes)
	d.eachLane(func(sums scalar) {
		for v, sum := range p.tile(sums, 0) {
			p.store(x.vector(v), d.field(sum, sum.offset))
		}
		x.advance()
	})
}

func decodeCoarse(p *program) {
	d, x := p.decoder(), p.steps("x", decodedBytes)
	d.eachLane(func(sums scalar) {
		d.eachBatch(func(place, vectors int) {
			d.eachCoarseField(sums, place, vectors, func(_ int, field vector, place int) { p.store(at(x.pointer, place), field) })
		})
		x.advance()
	})
}

func drawCoarse(p *program) {
	d, base, lane := p.decoder(), p.arg("base"), p.newScalar(0)
	laneValue := func(name string) vector { return p.broadcast(address{base: p.arg(name), index: lane, scale: 4}) }
	counters := p.do(mulInt, p.do(addInt, p.broadcast(p.field("first")), laneNumber), word(golden))
	d.eachLane(func(sums scalar) {
		d.eachBatch(func(place, vectors int) {
			g := generator{p.do(addInt, counters, laneValue("keyLow")), laneValue("keyHigh"), uint32(p.width)}
			if place > 0 {
				p.update(addInt, g.counter, word(uint32(place/4)*golden))
			}
			noise := p.together(p.counters(g, vectors), func(counter vector) vector { return p.logistic(g, counter) })
			beta, slack := laneValue("beta"), laneValue("slack")
			d.eachCoarseField(sums, place, vectors, func(v int, x vector, place int) {
				t := p.mulAdd(beta, x, p.load(at(base, place)))
				on, sure := p.decide(t, noise[v], p.mulAdd(slack, at(d.step, place), p.broadcast(p.field("margin"))))
				p.storeMask(address{base: p.args, field: "decoding_bits", index: lane, scale: 8, offset: place / 32}, on)
				p.storeMask(address{base: p.args, field: "decoding_sure", index: lane, scale: 8, offset: place / 32}, sure)
			})
		})
		p.addNumber(lane, 1)
	})
}

func fineDot(p *program) {
	w, words, scale, sum := p.floats("w"), p.steps("words", 0), p.broadcast(p.field("scale")), p.variable(0)
	words.stride = p.arg("wordStride")
	p.times(p.arg("count"), func() {
		for unit := 0; unit < 64; unit += p.width {
			weights := p.do(floatToInt, p.do(mul, scale, w.vector(unit%fineOutputs/p.width)))
			p.addWhere(p.loadMask(at(words.pointer, unit/8)), sum, weights)
			if (unit+p.width)%fineOutputs == 0 {
				w.advance()
			}
		}
		words.advance()
	})
	p.store(p.field("sums"), sum)
}
