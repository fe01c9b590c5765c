package main

import "math"

// The routines of rectified units. On each side of 0, a unit over its scale has the
// density exp(z·u − u²/2) for u ≥ 0; package halfnormal has the exact formulas.

const rootTwoPi = math.Sqrt2 * math.SqrtPi

func (p *program) ln(x vector) vector {
	n, s, series := p.logParts(x)
	return p.mulAdd(s, series, p.do(mul, n, number(math.Ln2)))
}

// fitted evaluates a least-squares polynomial in t − ½.
func (p *program) fitted(t vector, coefficients ...float64) vector {
	return p.polynomial(p.do(sub, t, number(0.5)), len(coefficients)-1, func(k int) float64 { return coefficients[k] })
}

// tailMean returns the mean and the inverse normaliser at −|z|, with a relative error of 2e-6.
func (p *program) tailMean(z vector) (mean, hazard vector) {
	a := p.abs(z)
	t := p.do(div, number(3), p.do(add, a, number(3)))
	mean = p.do(mul, t, p.fitted(t, 0.566197336, 0.561021447, 0.0228820816, -0.494788229, -0.135546222,
		0.571992099, 0.164202094, -0.668643057, -0.103100389, 0.492942393))
	return mean, p.do(add, a, mean)
}

// bell returns exp(−z²/2).
func (p *program) bell(z vector) vector { return p.exp(p.do(mul, p.do(mul, z, z), number(-0.5))) }

// side is one side of a unit. Its normaliser is mass·exp(max(z, 0)²/2).
type side struct{ z, mass, mean vector }

func (p *program) newSide(z, scale vector) side {
	bell := p.bell(z)
	mean, hazard := p.tailMean(z)
	above, ratio := p.less(number(0), z), p.do(div, number(1), hazard)
	mass := p.do(sub, number(rootTwoPi), p.do(mul, bell, ratio))
	mean = p.choose(above, p.do(add, z, p.do(div, bell, mass)), mean)
	return side{z, p.do(mul, scale, p.choose(above, mass, ratio)), mean}
}

// rectifiers walks down the units' fields and potentials.
type rectifiers struct {
	fields
	shapes cursor
}

func (p *program) rectifiers() rectifiers { return rectifiers{p.fields(), p.steps("shapes", 12)} }

// scale returns that of the current unit's positive side, 0, or its negative side, 1.
func (p *program) scale(r rectifiers, k int) vector {
	return p.do(mul, p.broadcast(at(r.shapes.pointer, 4*k)), p.laneValues("spread"))
}

// eachRectifier passes each unit's sides, whose masses are in units of exp(shift).
func (p *program) eachRectifier(r rectifiers, body func(sides [2]side, shift vector)) {
	p.eachUnit(func() {
		t, spread := p.nextField(r.fields), p.laneValues("spread")
		threshold := p.do(div, p.broadcast(at(r.shapes.pointer, 8)), p.do(mul, spread, spread))
		var sides [2]side
		for k, input := range []vector{p.do(sub, t, threshold), p.do(sub, p.do(xor, t, word(signBit)), threshold)} {
			scale := p.scale(r, k)
			sides[k] = p.newSide(p.do(mul, scale, input), scale)
		}
		peaks := collect(2, func(k int) vector {
			z := p.do(maximum, number(0), sides[k].z)
			return p.do(mul, p.do(mul, z, z), number(0.5))
		})
		shift := p.do(maximum, peaks[0], peaks[1])
		for k, peak := range peaks {
			p.update(mul, sides[k].mass, p.exp(p.do(sub, peak, shift)))
		}
		body(sides, shift)
		r.shapes.advance()
	})
}

func logNormRectified(p *program) {
	sum := p.newDoubles()
	p.eachRectifier(p.rectifiers(), func(sides [2]side, shift vector) {
		p.accumulate(sum, p.do(add, shift, p.ln(p.do(add, sides[0].mass, sides[1].mass))))
	})
	p.storeDoubles(p.arg("sums"), sum)
}

func meanRectified(p *program) {
	r, y := p.rectifiers(), p.floats("y")
	weight := func(k int) vector {
		a := p.field("moments")
		a.offset = 4 * k
		return p.broadcast(a)
	}
	p.eachRectifier(r, func(sides [2]side, _ vector) {
		sum := p.variable(0)
		for k, s := range sides {
			scale := p.scale(r, k)
			square := p.do(mul, scale, p.mulAdd(s.z, s.mean, p.variable(1)))
			p.addProduct(sum, p.do(mul, scale, s.mass), p.mulAdd(square, weight(2*k+1), p.do(mul, s.mean, weight(2*k))))
		}
		y.put(p.do(div, sum, p.do(add, sides[0].mass, sides[1].mass)))
	})
}

func drawRectified(p *program) {
	r, y, g := p.rectifiers(), p.floats("y"), p.newGenerator(2)
	uniform := func() vector {
		defer p.update(addInt, g.counter, word(golden))
		return p.uniform(g, g.counter)
	}
	p.eachRectifier(r, func(sides [2]side, _ vector) {
		negative := p.less(p.do(mul, uniform(), p.do(add, sides[0].mass, sides[1].mass)), sides[1].mass)
		z := p.choose(negative, sides[1].z, sides[0].z)
		scale := p.choose(negative, p.do(xor, p.scale(r, 1), word(signBit)), p.scale(r, 0))
		y.put(p.do(mul, scale, p.exceeded(z, p.do(minimum, number(1-0x1p-24), uniform()))))
	})
}

// exceeded returns the u that is exceeded with probability v. It inverts the smaller
// tail of the normal distribution or, below z = −6, takes the hazard to be linear.
func (p *program) exceeded(z, v vector) vector {
	bell := p.bell(z)
	mean, hazard := p.tailMean(z)
	tail := p.do(div, bell, p.do(mul, hazard, number(rootTwoPi)))
	above, bulk := p.less(number(0), z), p.do(sub, number(1), tail)
	upper := p.do(mul, v, p.choose(above, bulk, tail))
	lower := p.mulAdd(v, p.choose(above, tail, bulk), p.do(sub, number(1), v))
	far, high := p.less(z, number(-6)), p.less(upper, lower)
	twice := p.do(mul, p.ln(p.choose(far, v, p.do(minimum, upper, lower))), number(-2))

	root := p.do(sqrt, p.do(mul, hazard, p.mulAdd(mean, twice, p.clone(hazard))))
	linear := p.do(div, twice, p.do(add, hazard, root))
	w := p.do(sqrt, twice)
	quantile := p.do(sub, w, p.fitted(p.do(div, number(2), p.do(add, w, number(1))),
		0.71337992, 1.1276356, -0.14757666, 0.305299252, -0.240682706, 0.316078246, -0.521057606, 1.34534085, -1.42969072))
	return p.do(maximum, number(0), p.choose(far, linear, p.choose(high, p.do(add, z, quantile), p.do(sub, z, quantile))))
}
