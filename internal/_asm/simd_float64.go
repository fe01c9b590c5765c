package main

// elementwise is a loop over float64 slices. Each does the operations of its
// portable twin in the same order and fuses none, so that the bits agree.
type elementwise struct {
	*program
	index scalar
}

func (p *program) elementwise() elementwise { return elementwise{p, p.newScalar(0)} }

// slice returns the address of an argument's current elements.
func (e elementwise) slice(name string) address {
	return address{base: e.arg(name), index: e.index, scale: 8}
}

func (e elementwise) number(name string) vector { return e.broadcastDouble(e.field(name)) }

func (e elementwise) plus(a, b vector) vector    { return e.do(addDouble, a, b) }
func (e elementwise) product(a, b vector) vector { return e.do(mulDouble, a, b) }

// each stores what value returns in dst, a vector at a time.
func (e elementwise) each(dst address, value func() vector) {
	e.times(e.arg("vectors"), func() {
		e.store(dst, value())
		e.addNumber(e.index, e.width/2)
	})
}

func addScaled(p *program) {
	e := p.elementwise()
	x, a, y := e.slice("x"), e.number("a"), e.slice("y")
	e.each(e.slice("dst"), func() vector { return e.plus(e.product(a, y), x) })
}

func weightedSum(p *program) {
	e := p.elementwise()
	x, u, v := e.slice("x"), e.slice("u"), e.slice("v")
	x.scale = 4
	s, a, b := e.number("s"), e.number("a"), e.number("b")
	e.each(e.slice("dst"), func() vector {
		return e.plus(e.plus(e.product(s, p.loadWidened(x)), e.product(a, u)), e.product(b, v))
	})
}

// penalize subtracts −l1, l1 or +0; adding +0 would turn −0 into +0.
func penalize(p *program) {
	e := p.elementwise()
	grad, w := e.slice("grad"), e.slice("w")
	l1, minusL1, l2, zero := e.number("l1"), e.number("minusL1"), e.number("l2"), p.variable(0)
	e.each(grad, func() vector {
		weight := p.load(w)
		pull := p.do(or, p.keepIfLessDouble(zero, weight, minusL1), p.keepIfLessDouble(weight, zero, l1))
		return p.do(subDouble, e.plus(e.product(l2, weight), grad), pull)
	})
}

func adam(p *program) {
	e := p.elementwise()
	x, grad, m, v := e.slice("x"), e.slice("grad"), e.slice("m"), e.slice("v")
	beta1, rest1, beta2, rest2 := e.number("beta1"), e.number("rest1"), e.number("beta2"), e.number("rest2")
	rate, epsilon := e.number("rate"), e.number("epsilon")
	e.each(e.slice("dst"), func() vector {
		g := p.load(grad)
		first := e.plus(e.product(beta1, m), e.product(rest1, g))
		p.store(m, first)
		second := e.plus(e.product(beta2, v), e.product(e.product(rest2, g), g))
		p.store(v, second)
		step := p.do(divDouble, e.product(rate, first), e.plus(p.do(sqrtDouble, second), epsilon))
		return p.do(subDouble, x, step)
	})
}
