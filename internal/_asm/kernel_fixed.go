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
		round := func(v int) vector { return p.do(floatToInt, p.do(mul, w.vector(v), scales.vector(v))) }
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

// eachCoarseField adds up a lane's spans, and passes on each vector of fields. It
// leaves out the upper half of the tile if no output is there.
func (d decoder) eachCoarseField(sums scalar, use func(x vector, place int)) {
	half := func(from int) {
		vectors := tileBytes / 2 / d.vectorBytes()
		totals := collect(2*vectors, func(int) vector { return d.broadcast(d.program.field("start")) })
		span := d.copyScalar(sums)
		d.times(d.arg("spans"), func() {
			for v := range vectors {
				both := d.do(addInt, at(span, from+v*d.vectorBytes()), word(0x80008000)) // neither is negative now
				d.update(addInt, totals[2*v], d.do(and, both, word(0xffff)))
				d.update(addInt, totals[2*v+1], d.shift(both, -16))
			}
			d.addScalar(span, d.arg("spanStride"))
		})
		for v, total := range totals {
			place := 2*from + v*d.vectorBytes()
			use(d.field(total, place), place)
		}
	}
	half(0)
	d.ifAbove(d.arg("outputs"), fineOutputs, func() { half(tileBytes / 2) }, func() {})
}

func decodeFine(p *program) {
	d, x := p.decoder(), p.steps("x", 2*tileBytes)
	d.eachLane(func(sums scalar) {
		for v, sum := range p.tile(sums, 0) {
			p.store(x.vector(v), d.field(sum, sum.offset))
		}
		x.advance()
	})
}

func decodeCoarse(p *program) {
	d, x := p.decoder(), p.steps("x", 2*tileBytes)
	d.eachLane(func(sums scalar) {
		d.eachCoarseField(sums, func(field vector, place int) { p.store(at(x.pointer, place), field) })
		x.advance()
	})
}

func drawCoarse(p *program) {
	d, base, lane := p.decoder(), p.arg("base"), p.arg("draws")
	laneValue := func(name string) address { return address{base: lane, field: "laneDraw_" + name} }
	margin := p.broadcast(p.field("margin"))
	counters := p.do(mulInt, p.do(addInt, p.broadcast(p.field("first")), laneNumber), word(golden))
	d.eachLane(func(sums scalar) {
		g := generator{p.do(addInt, counters, p.broadcast(laneValue("keyLow"))), p.broadcast(laneValue("keyHigh")), uint32(p.width)}
		beta, slack := p.broadcast(laneValue("beta")), p.broadcast(laneValue("slack"))
		d.eachCoarseField(sums, func(x vector, place int) {
			bits, sure := laneValue("bits"), laneValue("sure")
			bits.offset, sure.offset = place/32, place/32
			t := p.mulAdd(beta, x, p.load(at(base, place)))
			on, certain := p.decide(t, g, p.mulAdd(slack, at(d.step, place), p.clone(margin)))
			p.storeMask(bits, on)
			p.storeMask(sure, certain)
		})
		p.setScalar(lane, address{base: lane, field: "laneDraw__size"})
	})
}

func fineDot(p *program) {
	w, words, scale, sum := p.arg("w"), p.arg("words"), p.broadcast(p.field("scale")), p.variable(0)
	p.times(p.arg("count"), func() {
		for unit := 0; unit < 64; unit += p.width {
			p.addWhere(p.loadMask(at(words, unit/8)), sum, p.do(floatToInt, p.do(mul, scale, at(w, 4*unit))))
		}
		p.addNumber(w, 4*64)
		p.addScalar(words, p.arg("wordStride"))
	})
	p.store(p.field("sums"), sum)
}
