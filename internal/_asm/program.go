package main

import "fmt"

// program is a routine being written.
type program struct {
	backend
	level
	accuracy
	args     scalar
	argsType string
	labels   int // made so far in the file, so that each has a name of its own
}

// field returns the address of an argument.
func (p *program) field(name string) address {
	return address{base: p.args, field: p.argsType + "_" + name}
}

// arg loads an int, or the pointer of a slice.
func (p *program) arg(name string) scalar { return p.loadScalar(p.field(name)) }

// length loads the length of a slice.
func (p *program) length(name string) scalar {
	a := p.field(name)
	a.offset = 8
	return p.loadScalar(a)
}

// stride loads a number of floats, as bytes.
func (p *program) stride(name string) scalar {
	s := p.arg(name)
	p.shiftScalar(s, 2)
	return s
}

func (p *program) scalarSum(a, b scalar) scalar {
	return p.pointer(address{base: a, index: b, scale: 1})
}

// multiples is a stride, and three times it, which no address can scale it to.
type multiples struct{ one, three scalar }

func (p *program) multiples(stride scalar) multiples {
	return multiples{stride, p.pointer(address{base: stride, index: stride, scale: 2})}
}

// from returns the address n ≤ 4 strides from base.
func (m multiples) from(base scalar, n int) address {
	switch n {
	case 0:
		return address{base: base}
	case 3:
		return address{base: base, index: m.three, scale: 1}
	}
	return address{base: base, index: m.one, scale: n}
}

func (p *program) vectorBytes() int { return 4 * p.width }

func (p *program) newLabel(name string) string {
	p.labels++
	return fmt.Sprintf("%s%d", name, p.labels)
}

// whileAbove runs body, which lowers count, for as long as count is above the limit.
func (p *program) whileAbove(count scalar, limit int, body func()) {
	loop, test := p.newLabel("loop"), p.newLabel("test")
	p.jump(test)
	p.label(loop)
	body()
	p.label(test)
	p.jumpIfAbove(count, limit, loop)
}

// repeat runs body once for every step items of count, which it uses up.
func (p *program) repeat(count scalar, step int, body func()) {
	p.whileAbove(count, 0, func() {
		body()
		p.addNumber(count, -step)
	})
}

// times runs body count ≥ 1 times, and uses up count. It is quicker to enter
// than repeat, which matters in short loops.
func (p *program) times(count scalar, body func()) {
	again := p.newLabel("again")
	p.label(again)
	body()
	p.countDown(count, again)
}

func (p *program) unlessZero(s scalar, body func()) {
	skip := p.newLabel("skip")
	p.jumpIfZero(s, skip)
	body()
	p.label(skip)
}

// ifAbove runs yes if s is above the limit, and otherwise no.
func (p *program) ifAbove(s scalar, limit int, yes, no func()) {
	above, done := p.newLabel("above"), p.newLabel("done")
	p.jumpIfAbove(s, limit, above)
	no()
	p.jump(done)
	p.label(above)
	yes()
	p.label(done)
}

// among writes body for each value of s from least to most, and finds the right one by bisection.
func (p *program) among(s scalar, least, most int, body func(value int)) {
	if least == most {
		body(least)
		return
	}
	middle := (least + most) / 2
	p.ifAbove(s, middle, func() { p.among(s, middle+1, most, body) }, func() { p.among(s, least, middle, body) })
}

func collect[T any](n int, item func(i int) T) []T {
	items := make([]T, n)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

// together returns f of each source, with the instructions interleaved.
func (p *program) together(sources []vector, f func(vector) vector) []vector {
	results := make([]vector, len(sources))
	p.interleave(len(sources), func(i int) { results[i] = f(sources[i]) })
	return results
}

// inBatches passes body a batch of items of count, or else one, until it is used up.
func (p *program) inBatches(count scalar, batch int, body func(n int)) {
	for _, n := range []int{batch, 1} {
		p.whileAbove(count, n-1, func() {
			body(n)
			p.addNumber(count, -n)
		})
	}
}

func (p *program) newVectors(rows, columns int) [][]vector {
	return collect(rows, func(int) []vector { return collect(columns, func(int) vector { return p.newVector() }) })
}

// variable returns a register that starts at x.
func (p *program) variable(x float64) vector { return p.clone(number(x)) }

// do returns the result of o in a new register.
func (p *program) do(o op, sources ...vector) vector {
	dst := p.newVector()
	p.apply(o, dst, sources...)
	return dst
}

// update replaces dst with dst o v.
func (p *program) update(o op, dst, v vector) { p.apply(o, dst, dst, v) }

func (p *program) clone(v vector) vector {
	dst := p.newVector()
	p.move(dst, v)
	return dst
}

// mulAdd returns c + a·b, in the register of c.
func (p *program) mulAdd(a, b, c vector) vector {
	p.addProduct(c, a, b)
	return c
}

// doubles is a float64 for each lane.
type doubles struct{ low, high vector }

func (p *program) newDoubles() doubles { return doubles{p.variable(0), p.variable(0)} }

func (p *program) accumulate(sum doubles, v vector) {
	low, high := p.widen(v)
	p.update(addDouble, sum.low, low)
	p.update(addDouble, sum.high, high)
}

func (p *program) storeDoubles(dst scalar, d doubles) {
	p.store(at(dst, 0), d.low)
	p.store(at(dst, p.vectorBytes()), d.high)
}
