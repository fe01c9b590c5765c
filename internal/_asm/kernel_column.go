package main

import "math"

func (p *program) unitValues(name string) cursor { return p.steps(name, 4) }

// bytePointer returns the address of the byte in which bit number shift of an argument lies.
func (p *program) bytePointer(name string) scalar {
	s := p.arg("shift")
	p.shiftScalar(s, -3)
	p.addScalar(s, p.arg(name))
	return s
}

func (p *program) bits() cursor { return cursor{p: p, pointer: p.bytePointer("bits"), step: 8} }

func (p *program) laneValues(name string) vector { return p.load(at(p.arg(name), 0)) }

func (p *program) fields() fields {
	return fields{p.floats("x"), p.unitValues("base"), p.laneValues("beta")}
}

func (p *program) eachUnit(body func()) { p.repeat(p.arg("units"), 1, body) }

// eachVariable passes the largest field of each variable, through whose states
// body must move f.
func (p *program) eachVariable(f fields, body func(peak vector)) {
	units := p.arg("units")
	p.whileAbove(units, 0, func() {
		body(p.peak(f))
		p.subScalar(units, p.arg("states"))
	})
}

// sure walks down the argument of that name, which is laid out as the bits are.
func (p *program) sure() cursor { return cursor{p: p, pointer: p.bytePointer("sure"), step: 8} }

func expand(p *program) {
	bits, y, one := p.bits(), p.floats("y"), p.variable(1)
	p.eachUnit(func() { y.put(p.keep(next(bits, p.loadMask), one)) })
}

func drawBinary(p *program) {
	f, bits, sure, g, margin := p.fields(), p.bits(), p.sure(), p.newGenerator(1), p.broadcast(p.field("margin"))
	p.eachRandom(p.arg("units"), p.batch, g, p.logistic, func(noise vector) {
		on, certain := p.decide(p.nextField(f), noise, margin)
		bits.putMask(on)
		sure.putMask(certain)
	})
}

func drawOneHot(p *program) {
	f, bits, sure, g, units := p.fields(), p.bits(), p.sure(), p.newGenerator(1), p.arg("units")
	p.whileAbove(units, 0, func() {
		scores, best := p.steps("y", p.vectorBytes()), p.variable(math.Inf(-1))
		p.eachRandom(p.arg("states"), p.batch, g, p.logExponential, func(noise vector) {
			p.prefetch(at(f.x.pointer, lineBytes)) // for the next column
			score := p.do(sub, p.nextField(f), noise)
			p.update(maximum, best, score)
			scores.put(score)
		})
		margin := p.mulAdd(p.laneValues("spread"), p.broadcast(p.field("step")), p.broadcast(p.field("margin")))
		least := p.do(sub, best, p.mulAdd(p.abs(best), number(0x1p-20), margin)) // large fields are rounded more
		scores, rivals, one := p.steps("y", p.vectorBytes()), p.variable(0), p.variable(1)
		p.eachState(func() {
			near := p.less(least, next(scores, p.load))
			bits.putMask(near)
			p.update(add, rivals, p.keep(near, one))
		})
		sure.putMask(p.equal(rivals, number(1)))
		p.subScalar(units, p.arg("states"))
	})
}

func drawNormal(p *program) {
	f, y, scale, spread, g := p.fields(), p.floats("y"), p.unitValues("gain"), p.laneValues("spread"), p.newGenerator(2)
	p.eachRandom(p.arg("units"), p.normalBatch, g, p.normal, func(z vector) {
		sd := p.do(mul, next(scale, p.broadcast), spread)
		y.put(p.do(mul, sd, p.mulAdd(sd, p.nextField(f), z)))
	})
}

// eachOdds passes each unit's field t and exp(−|t|).
func (p *program) eachOdds(f fields, body func(t, odds vector)) {
	p.inBatches(p.arg("units"), p.batch, func(n int) {
		t := collect(n, func(int) vector { return p.nextField(f) })
		for i, odds := range p.together(t, func(t vector) vector { return p.exp(p.negativeAbs(t)) }) {
			body(t[i], odds)
		}
	})
}

func sigmoidColumn(p *program) {
	f, y := p.fields(), p.floats("y")
	p.eachOdds(f, func(t, odds vector) {
		one := p.variable(1)
		y.put(p.do(div, p.choose(p.less(number(0), t), one, odds), p.do(add, one, odds)))
	})
}

func softmaxColumn(p *program) {
	f, y := p.fields(), p.floats("y")
	p.eachVariable(f, func(peak vector) { p.softmax(y, f, peak) })
}

func linear(p *program) {
	f, y, gain := p.fields(), p.floats("y"), p.unitValues("gain")
	p.eachUnit(func() { y.put(p.do(mul, next(gain, p.broadcast), p.nextField(f))) })
}

func square(p *program) {
	x, y := p.floats("x"), p.floats("y")
	p.eachUnit(func() {
		v := next(x, p.load)
		y.put(p.do(mul, v, v))
	})
}

func softplus(p *program) {
	f, sum, product := p.fields(), p.newDoubles(), p.variable(1)
	p.eachOdds(f, func(t, odds vector) {
		p.accumulate(sum, p.do(maximum, number(0), t))
		p.addProduct(product, product, odds)
	})
	p.storeDoubles(p.arg("sums"), sum)
	p.store(at(p.arg("products"), 0), product)
}

func logSumExp(p *program) {
	f, sum, product := p.fields(), p.newDoubles(), p.variable(1)
	p.eachVariable(f, func(peak vector) {
		total := p.variable(0)
		p.eachMass(f, peak, func(mass vector) { p.update(add, total, mass) })
		p.accumulate(sum, peak)
		p.update(mul, product, total)
	})
	p.storeDoubles(p.arg("sums"), sum)
	p.store(at(p.arg("products"), 0), product)
}

// operand is the bits or the floats y of a column.
type operand struct {
	cursor
	vectorBytes int
	times       func(a address, factor vector) vector
}

func bitsOperand(p *program) operand {
	return operand{p.bits(), p.width / 8, func(a address, v vector) vector { return p.keep(p.loadMask(a), v) }}
}

func floatsOperand(p *program) operand {
	return operand{p.floats("y"), p.vectorBytes(), func(a address, v vector) vector { return p.do(mul, p.load(a), v) }}
}

func fieldFactor(p *program) (cursor, func(address) vector) { return p.floats("x"), p.load }

func gainFactor(p *program) (cursor, func(address) vector) { return p.unitValues("gain"), p.broadcast }

// sumUnits sums an operand times a factor down the column.
func sumUnits(newOperand func(*program) operand, newFactor func(*program) (cursor, func(address) vector)) func(*program) {
	return func(p *program) {
		a, sum := newOperand(p), p.newDoubles()
		factors, read := newFactor(p)
		p.eachUnit(func() {
			p.accumulate(sum, a.times(at(a.pointer, 0), next(factors, read)))
			a.advance()
		})
		p.storeDoubles(p.arg("sums"), sum)
	}
}

// sumLanes sums each unit of an operand across a panel, with weights beta.
func sumLanes(newOperand func(*program) operand) func(*program) {
	return func(p *program) {
		a, totals := newOperand(p), p.arg("totals")
		p.eachUnit(func() {
			values, weights, sum := p.copyScalar(a.pointer), p.arg("beta"), p.variable(0)
			p.repeat(p.arg("lanes"), p.width, func() {
				weight, zero := p.load(at(weights, 0)), p.variable(0)
				p.update(add, sum, p.choose(p.equal(weight, zero), zero, a.times(at(values, 0), weight)))
				p.addNumber(values, a.vectorBytes)
				p.addNumber(weights, p.vectorBytes())
			})
			p.addTotal(at(totals, 0), sum)
			p.addNumber(totals, 8)
			a.advance()
		})
	}
}
