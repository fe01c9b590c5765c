package main

// The sizes that package kernel gives its tiles.
const (
	tileBytes   = 128
	fineOutputs = tileBytes / 4
	groupInputs = 4
	passGroups  = 8
	blockRows   = 4
	lineBytes   = 64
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

// takeTile adds to sums, or subtracts from them, the tile at base + index·scale + offset.
func (p *program) takeTile(o op, sums []vector, base, index scalar, scale, offset int) {
	for v, from := range p.tile(p.pointer(address{base: base, index: index, scale: scale}), offset) {
		p.update(o, sums[v], from)
	}
}

// eachSum lets body add to the sums of each lane in turn.
func (p *program) eachSum(body func(sums []vector)) {
	from, fromStride, to := p.arg("from"), p.arg("fromStride"), p.arg("sums")
	p.times(p.arg("lanes"), func() {
		sums := p.loadAll(p.tile(from, 0))
		body(sums)
		p.storeAll(p.tile(to, 0), sums)
		p.addScalar(from, fromStride)
		p.addNumber(to, tileBytes)
	})
}

// lookUp has a loop for every even number of groups.
func lookUp(p *program) {
	const tableBytes = tileBytes << groupInputs
	rows, table := p.arg("rows"), p.arg("tables")
	p.times(p.arg("groups"), func() {
		for v := 0; v < tileBytes; v += p.vectorBytes() {
			inputs := collect(groupInputs, func(b int) vector { return p.load(at(rows, b*tileBytes+v)) })
			p.storeSubsetSums(at(table, v), inputs, nil, 0)
		}
		p.addNumber(rows, groupInputs*tileBytes)
		p.addNumber(table, tableBytes)
	})
	tables, words, pairs := p.arg("tables"), p.bits(), p.arg("groups")
	p.shiftScalar(pairs, -1)
	p.among(pairs, 1, passGroups/2, func(pairs int) {
		p.eachSum(func(sums []vector) {
			word := next(words, p.loadScalar)
			for g := range 2 * pairs {
				p.takeTile(addInt, sums, tables, p.bitField(word, g*groupInputs, groupInputs, 7), 1, g*tableBytes)
			}
			p.prefetch(at(rows, 0)) // the next pass's
			p.addNumber(rows, lineBytes/2)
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

func addRows(p *program) { p.takeRows(addInt) }

func subtractRows(p *program) { p.takeRows(subInt) }

func (p *program) takeRows(o op) {
	rows, blocks, offsets, ahead := p.arg("rows"), p.steps("blocks", 2), p.arg("offsets"), p.arg("ahead")
	aheadStep := p.arg("aheadStep")
	p.eachSum(func(sums []vector) {
		count := next(blocks, p.loadUint16)
		p.unlessZero(count, func() {
			p.times(count, func() {
				for i := range blockRows {
					p.takeTile(o, sums, rows, p.loadUint16(at(offsets, 2*i)), 8, 0)
				}
				p.addNumber(offsets, 2*blockRows)
				for range 2 {
					p.prefetch(at(ahead, 0))
					p.addScalar(ahead, aheadStep)
				}
			})
		})
	})
}
