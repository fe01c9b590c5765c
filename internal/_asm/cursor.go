package main

// cursor walks down the rows of an array.
type cursor struct {
	p       *program
	pointer scalar
	stride  scalar // nil if the step is fixed
	step    int
	only    prefix // nil if the rows are whole vectors
}

// floats walks down an argument whose stride is an argument too.
func (p *program) floats(name string) cursor {
	return cursor{p: p, pointer: p.arg(name), stride: p.stride(name + "Stride")}
}

// steps walks down an argument in steps of so many bytes.
func (p *program) steps(name string, step int) cursor {
	return cursor{p: p, pointer: p.arg(name), step: step}
}

// vector returns the address of vector v of the current row.
func (c cursor) vector(v int) address {
	return address{base: c.pointer, offset: v * c.p.vectorBytes(), only: c.only}
}

// next returns what use makes of the current row's address, and moves on.
func next[T any](c cursor, use func(address) T) T {
	defer c.advance()
	return use(c.vector(0))
}

func (c cursor) advance() {
	if c.stride != nil {
		c.p.addScalar(c.pointer, c.stride)
	} else {
		c.p.addNumber(c.pointer, c.step)
	}
}

func (c cursor) put(v vector) {
	c.p.store(c.vector(0), v)
	c.advance()
}

func (c cursor) putMask(m mask) {
	c.p.storeMask(c.vector(0), m)
	c.advance()
}

// fork returns a cursor that moves on its own.
func (c cursor) fork() cursor {
	c.pointer = c.p.copyScalar(c.pointer)
	return c
}
