package main

// transposeBits mirrors 64 × 64 bits, by exchanging the off-diagonal quarters of
// blocks of every size, in any order. The argument is the 64 words themselves.
func transposeBits(p *program) {
	words := p.width / 2
	// A pass keeps as many vectors in registers as it needs for its sizes of block.
	pass := func(smallest, largest int, finish func(vector) vector) {
		for first := 0; first < 64; first += words {
			if first&(2*largest-smallest) != 0 {
				continue
			}
			places := collect(2*largest/smallest, func(i int) address { return at(p.args, 8*(first+i*smallest)) })
			rows := p.loadAll(places)
			for step := 1; step < len(rows); step *= 2 {
				for i := range rows {
					if i&step == 0 {
						p.exchangeQuarters(rows[i], rows[i+step], step*smallest)
					}
				}
			}
			p.storeAll(places, p.together(rows, finish))
		}
	}
	pass(16, 32, func(v vector) vector { return v })
	pass(words, 8, func(v vector) vector {
		for half := 1; half < words; half *= 2 {
			v = p.exchangeQuartersWithin(v, half)
		}
		return v
	})
}

// lowQuarters marks the bits of a word whose number lacks the bit half, in each
// word of a vector for which only is true.
func lowQuarters(half int, only func(word int) bool) constant {
	return func(lane int) (bits uint32) {
		for b := range 32 {
			if (lane%2*32+b)&half == 0 && only(lane/2) {
				bits |= 1 << b
			}
		}
		return bits
	}
}

func (p *program) exchangeQuarters(upper, lower vector, half int) {
	d := p.do(and, p.do(xor, p.shiftWords(upper, -half), lower), lowQuarters(half, func(int) bool { return true }))
	p.update(xor, upper, p.shiftWords(d, half))
	p.update(xor, lower, d)
}

// exchangeQuartersWithin is exchangeQuarters for rows that lie in one vector.
func (p *program) exchangeQuartersWithin(v vector, half int) vector {
	d := p.do(and, p.do(xor, p.shiftWords(p.swapWords(v, half), -half), v), lowQuarters(half, func(word int) bool { return word&half != 0 }))
	return p.do(xor, p.do(xor, v, d), p.shiftWords(p.swapWords(d, half), half))
}
