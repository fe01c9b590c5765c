package main

// The sizes that package kernel gives its tiles.
const (
	tileShift    = 7
	tileBytes    = 1 << tileShift
	fineOutputs  = tileBytes / 4
	groupInputs  = 4
	passGroups   = 8
	blockRows    = 4
	decodedBytes = 2*tileBytes + lineBytes
	lineBytes    = 64
)

// tile returns the addresses of the vectors in 128 bytes.
func (p *program) tile(base scalar, offset int) []address {
	return collect(tileBytes/p.vectorBytes(), func(v int) address { return at(base, offset+v*p.vectorBytes()) })
}

func (p *program) loadAll(from []address) []vector {
	return collect(len(from), func(v int) vector { return p.load(from[v]) })
}

func (p *program) storeAll(to []address, values []vector) {
	for v, value := range values {
		p.store(to[v], value)
	}
}

// adder works on the sums of all lanes, in whole tiles or in their first halves.
type adder struct {
	*program
	vectors int
	ahead   []scalar // what each stream prefetches next
}

func (p *program) withAdder(body func(adder)) {
	stream := func(i int) address { return address{base: p.args, field: "summing_ahead", offset: 8 * i} }
	ahead := collect(2, func(i int) scalar { return p.loadScalar(stream(i)) })
	p.among(p.arg("halves"), 1, 2, func(halves int) { body(adder{p, halves * tileBytes / 2 / p.vectorBytes(), ahead}) })
	for i, pointer := range ahead {
		p.storeScalar(stream(i), pointer)
	}
}

func (a adder) fetchAhead() {
	for i, pointer := range a.ahead {
		a.prefetch(at(pointer, 0))
		a.addScalar(pointer, a.loadScalar(address{base: a.args, field: "summing_aheadSteps", offset: 8 * i}))
	}
}

// take adds to sums, or subtracts from them, the tile at base + index·scale + offset.
func (a adder) take(o op, sums []vector, base, index scalar, scale, offset int) {
	from := a.tile(a.pointer(address{base: base, index: index, scale: scale}), offset)
	for v, sum := range sums {
		a.update(o, sum, from[v])
	}
}

// eachLane lets body add to the sums of each lane in turn.
func (a adder) eachLane(body func(sums []vector)) {
	from, to := a.arg("from"), a.arg("sums")
	a.times(a.arg("lanes"), func() {
		sums := a.loadAll(a.tile(from, 0)[:a.vectors])
		body(sums)
		a.storeAll(a.tile(to, 0), sums)
		a.addScalar(from, a.arg("fromStride"))
		a.addNumber(to, tileBytes)
	})
}

// lookUp has a loop for every number of groups.
func lookUp(p *program) {
	const tableBytes = tileBytes << groupInputs
	p.withAdder(func(a adder) {
		rows, table := p.arg("rows"), p.arg("tables")
		p.times(p.arg("groups"), func() {
			for _, entry := range p.tile(table, 0)[:a.vectors] {
				inputs := collect(groupInputs, func(b int) vector { return p.load(at(rows, b*tileBytes+entry.offset)) })
				p.storeSubsetSums(entry, inputs, nil, 0)
			}
			p.addNumber(rows, groupInputs*tileBytes)
			p.addNumber(table, tableBytes)
		})
		tables, words := p.arg("tables"), p.bits()
		p.among(p.arg("groups"), 1, passGroups, func(groups int) {
			a.eachLane(func(sums []vector) {
				word := next(words, p.loadScalar)
				for g := range groups {
					a.take(addInt, sums, tables, p.bitField(word, g*groupInputs, groupInputs, tileShift), 1, g*tableBytes)
				}
				a.fetchAhead()
			})
		})
	})
}

// storeSubsetSums stores the entries of every subset that extends one whose sum is
// given, with inputs from number first on.
func (p *program) storeSubsetSums(entry address, inputs []vector, sum vector, first int) {
	for b := first; b < len(inputs); b++ {
		extended, longer := entry, inputs[b]
		extended.offset += tileBytes << b
		if sum != nil {
			longer = p.do(addInt, sum, longer)
		}
		p.store(extended, longer)
		p.storeSubsetSums(extended, inputs, longer, b+1)
	}
}

// takeRows adds the listed rows, or subtracts them.
func takeRows(o op) func(*program) {
	return func(p *program) {
		p.withAdder(func(a adder) {
			rows, blocks, offsets := p.arg("rows"), p.steps("blocks", 2), p.arg("offsets")
			a.eachLane(func(sums []vector) {
				count := next(blocks, p.loadUint16)
				p.unlessZero(count, func() {
					p.times(count, func() {
						for i := range blockRows {
							a.take(o, sums, rows, p.loadUint16(at(offsets, 2*i)), 8, 0)
						}
						p.addNumber(offsets, 2*blockRows)
						a.fetchAhead()
					})
				})
			})
		})
	}
}
