package main

import "math"

// fields walks down t = base + beta·x or, if beta is nil, down x itself.
type fields struct {
	x, base cursor
	beta    vector
}

func (f fields) fork() fields {
	if f.x = f.x.fork(); f.beta != nil {
		f.base = f.base.fork()
	}
	return f
}

func (p *program) nextField(f fields) vector {
	x := next(f.x, p.load)
	if f.beta == nil {
		return x
	}
	return p.mulAdd(f.beta, x, next(f.base, p.broadcast))
}

func (p *program) eachState(body func()) { p.times(p.arg("states"), body) }

// peak returns the largest field of the next variable, and leaves f where it is.
func (p *program) peak(f fields) vector {
	ahead, peak := f.fork(), p.variable(math.Inf(-1))
	p.eachState(func() { p.update(maximum, peak, p.nextField(ahead)) })
	return peak
}

// eachMass passes exp(t − peak) for each state of the next variable.
func (p *program) eachMass(f fields, peak vector, body func(mass vector)) {
	p.inBatches(p.arg("states"), p.batch, func(n int) {
		t := collect(n, func(int) vector { return p.do(sub, p.nextField(f), peak) })
		for _, mass := range p.together(t, p.exp) {
			body(mass)
		}
	})
}

// softmax puts the next variable's probabilities in y, and returns the sum of its masses.
func (p *program) softmax(y cursor, f fields, peak vector) (total vector) {
	masses, total := y.fork(), p.variable(0)
	p.eachMass(f, peak, func(mass vector) {
		masses.put(mass)
		p.update(add, total, mass)
	})
	factor := p.do(div, number(1), total)
	p.eachState(func() { y.put(p.do(mul, factor, y.vector(0))) })
	return total
}
