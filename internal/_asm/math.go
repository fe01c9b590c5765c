package main

import "math"

// accuracy is how far a package takes exp and log.
type accuracy struct {
	lowest               int // exp gives 0 where the nearest power of 2 is no higher than this
	expDegree, logDegree int // of their series
}

const signBit = 1 << 31

func (p *program) abs(x vector) vector { return p.do(and, x, word(signBit-1)) }

func (p *program) negativeAbs(x vector) vector { return p.do(or, x, word(signBit)) }

// polynomial returns Σ coefficient(k)·x^k for k up to the degree, by Horner's rule.
func (p *program) polynomial(x vector, degree int, coefficient func(k int) float64) vector {
	sum := p.variable(coefficient(degree))
	for k := degree - 1; k >= 0; k-- {
		p.scaleAndAdd(sum, x, number(coefficient(k)))
	}
	return sum
}

func factorial(n int) float64 {
	if n == 0 {
		return 1
	}
	return float64(n) * factorial(n-1)
}

// exp returns e^z for z ≤ 80, as 2^n·e^r with |r| ≤ ln 2 / 2. The power of 2 is
// built too small and the series as much too large, so that the exponent's bits
// reach 0, and the result with them, before numbers turn subnormal.
func (p *program) exp(z vector) vector {
	const (
		ln2High = 355.0 / 512 // short enough for exact multiples
		ln2Low  = math.Ln2 - ln2High
	)
	lowest, lift := float64(p.lowest), math.Ldexp(1, 127+p.lowest)
	rounder := 3<<22 - lowest // adding it leaves a whole number in the low bits
	r := p.do(maximum, number(lowest*math.Ln2), z)
	shifted := p.mulAdd(r, number(math.Log2E), p.variable(rounder))
	n := p.do(sub, shifted, number(rounder))
	p.addProduct(r, n, number(-ln2High))
	p.addProduct(r, n, number(-ln2Low))
	series := p.polynomial(r, p.expDegree, func(k int) float64 { return lift / factorial(k) })
	return p.do(mul, series, p.shift(shifted, 23))
}

// logParts gives ln x = n·ln 2 + s·series for positive x = 2^n·m, with m between
// √½ and √2, from ln m = 2 artanh s and s = (m−1)/(m+1).
func (p *program) logParts(x vector) (n, s, series vector) {
	rootHalf, one := math.Float32bits(math.Sqrt2/2), math.Float32bits(1)
	moved := p.do(addInt, x, word(one-rootHalf))
	n = p.do(sub, p.do(intToFloat, p.shift(moved, -23)), number(127))
	m := p.do(addInt, p.do(and, moved, word(1<<23-1)), word(rootHalf))
	s = p.do(div, p.do(sub, m, number(1)), p.do(add, m, number(1)))
	return n, s, p.polynomial(p.do(mul, s, s), p.logDegree, func(k int) float64 { return 2 / float64(2*k+1) })
}

// sin returns sin x for |x| ≤ π/2.
func (p *program) sin(x vector) vector {
	series := p.polynomial(p.do(mul, x, x), 5, func(k int) float64 { return float64(1-k%2*2) / factorial(2*k+1) })
	return p.do(mul, x, series)
}

// roughLog returns ln x to within 8e-5. Read as a whole number, the bits of
// x = 2^n·m are linear in n and m, and a polynomial in m makes up the rest.
func (p *program) roughLog(x vector) vector {
	rest := []float64{-1.0486268 - 127*math.Ln2, 2.1280158, -1.4699332, 0.44717669, -0.056571634}
	m := p.do(or, p.do(and, x, word(1<<23-1)), number(1))
	return p.mulAdd(p.do(intToFloat, x), number(math.Ln2/(1<<23)), p.polynomial(m, 4, func(k int) float64 { return rest[k] }))
}

// generator is the state of the function random of package kernel. Its counters
// are step apart.
type generator struct {
	counter, keyHigh vector
	step             uint32
}

const golden = 0x9e3779b9

// newGenerator starts at the column's first unit, with so many draws for each.
func (p *program) newGenerator(drawsPerUnit uint32) generator {
	skipped := p.do(mulInt, p.broadcast(p.field("first")), word(drawsPerUnit*golden))
	return generator{p.do(addInt, p.laneValues("keyLow"), skipped), p.laneValues("keyHigh"), drawsPerUnit}
}

// counters returns n counters from the generator's present one on, of which each
// stands for a random number.
func (p *program) counters(g generator, n int) []vector {
	return append([]vector{g.counter}, collect(n-1, func(i int) vector { return p.do(addInt, g.counter, word(uint32(i+1)*g.step*golden)) })...)
}

// eachRandom passes body a random number, made from its counter by draw, for each item of count.
func (p *program) eachRandom(count scalar, batch int, g generator, draw func(generator, vector) vector, body func(vector)) {
	p.inBatches(count, batch, func(n int) {
		for _, random := range p.together(p.counters(g, n), func(counter vector) vector { return draw(g, counter) }) {
			body(random)
		}
		p.update(addInt, g.counter, word(uint32(n)*g.step*golden))
	})
}

// random returns 31 random bits.
func (p *program) random(g generator, counter vector) vector {
	fold := func(x vector, bits int) vector { return p.do(xor, x, p.shift(x, -bits)) }
	x := p.do(mulInt, fold(counter, 16), word(0x85ebca6b))
	x = p.do(mulInt, p.do(xor, fold(x, 15), g.keyHigh), word(0xc2b2ae35))
	return p.shift(p.do(mulInt, fold(x, 16), word(0x27d4eb2f)), -1)
}

func (p *program) uniform(g generator, counter vector) vector {
	return p.mulAdd(p.do(intToFloat, p.random(g, counter)), number(0x1p-31), p.variable(0x1p-32))
}

// logistic has the error of roughLog.
func (p *program) logistic(g generator, counter vector) vector {
	centered := func(k vector) vector { return p.do(add, p.do(intToFloat, k), number(0.5)) }
	k := p.random(g, counter)
	return p.roughLog(p.do(div, centered(k), centered(p.do(xor, k, word(signBit-1)))))
}

// logExponential returns ln(−ln(1−v)) for a uniform v, to within 1.4e-4. It writes
// 1−v as 2^n·(1+f), with f found from v itself so that small values stay accurate.
func (p *program) logExponential(g generator, counter vector) vector {
	ratio := []float64{-0.99996619, 0.49945081, -0.33638849, 0.27094295, -0.17657885} // −ln(1+f)/f
	v := p.do(mul, p.do(intToFloat, p.do(or, p.random(g, counter), word(1))), number(-0x1.fffffep-32))
	exponent := p.do(and, p.do(subInt, p.do(add, v, number(1)), number(math.Sqrt2/2)), word(0xff800000))
	scale := p.do(subInt, number(1), exponent)
	f := p.mulAdd(v, scale, p.do(sub, scale, number(1)))
	whole := p.do(mul, p.do(intToFloat, exponent), number(-math.Ln2/(1<<23)))
	return p.roughLog(p.mulAdd(f, p.polynomial(f, 4, func(k int) float64 { return ratio[k] }), whole))
}

// decide compares t with a logistic number. It is sure where they are further apart than margin.
func (p *program) decide(t, noise, margin vector) (on, sure mask) {
	return p.less(noise, t), p.less(margin, p.abs(p.do(sub, t, noise)))
}

// normal is the method of Box and Muller, on the given counter and the one after it.
func (p *program) normal(g generator, counter vector) vector {
	n, s, series := p.logParts(p.uniform(g, counter))
	log := p.mulAdd(s, series, p.do(mul, n, number(math.Ln2)))
	radius := p.do(sqrt, p.do(mul, log, number(-2)))
	angle := p.do(mul, p.do(sub, p.uniform(g, p.do(addInt, counter, word(golden))), number(0.5)), number(math.Pi))
	return p.do(mul, radius, p.sin(angle))
}
