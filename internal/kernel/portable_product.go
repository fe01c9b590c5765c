package kernel

import (
	"encoding/binary"
	"math"
)

// The portable level packs two fine or four coarse numbers in a word, as
// Σ 2^(bits·i)·nᵢ, so that one addition serves them all. Adding half the range to
// each number undoes the borrows between them.
const (
	fineMiddles   = 0x8000000080000000
	coarseMiddles = 0x8000800080008000
)

type (
	tileRow  = [tileWords]uint64
	halfTile = [tileWords / 2]uint64 // as much as fits in registers
)

// nearest rounds x to a whole number, with ties to even, if it is below 2⁵¹ in size.
func nearest(x float32) uint64 {
	const rounder = 0x1.8p52
	return math.Float64bits(float64(x)+rounder) - math.Float64bits(rounder)
}

func measurePortable(q *quantizing) {
	for o := 0; o < fineOutputs; o += 4 {
		var s0, s1, s2, s3, a0, a1, a2, a3 float32
		for i := range q.inputs {
			w := (*[4]float32)(q.w[i*q.wStride+o:])
			s0, s1, s2, s3 = s0+w[0], s1+w[1], s2+w[2], s3+w[3]
			a0, a1, a2, a3 = a0+abs(w[0]), a1+abs(w[1]), a2+abs(w[2]), a3+abs(w[3])
		}
		*(*[4]float32)(q.sums[o:]), *(*[4]float32)(q.sizes[o:]) = [4]float32{s0, s1, s2, s3}, [4]float32{a0, a1, a2, a3}
	}
}

func quantizeFinePortable(q *quantizing) {
	scales := (*[fineOutputs]float32)(q.scales)
	for i := range q.inputs {
		w, row := (*[fineOutputs]float32)(q.w[i*q.wStride:]), (*tileRow)(q.rows[i*tileWords:])
		for k := range row {
			row[k] = nearest(w[2*k]*scales[2*k]) + nearest(w[2*k+1]*scales[2*k+1])<<32
		}
	}
}

func quantizeCoarsePortable(q *quantizing) {
	for block := range 2 {
		scales := (*[fineOutputs]float32)(q.scales[block*fineOutputs:])
		for i := range q.inputs {
			w, row := (*[fineOutputs]float32)(q.w[i*q.wStride+block*q.blockStride:]), (*halfTile)(q.rows[i*tileWords+block*tileWords/2:])
			for k := range row {
				row[k] = nearest(w[4*k]*scales[4*k]) + nearest(w[4*k+1]*scales[4*k+1])<<16 +
					nearest(w[4*k+2]*scales[4*k+2])<<32 + nearest(w[4*k+3]*scales[4*k+3])<<48
			}
		}
	}
}

func lookUpPortable(a *summing) {
	tables := (*[passGroups << groupInputs * tileWords]uint64)(a.tables)
	for g := range a.groups {
		buildTable((*[tableWords]uint64)(tables[g*tableWords:]), (*[groupInputs * tileWords]uint64)(a.rows[g*groupInputs*tileWords:]))
	}
	// A group beyond the last has no bit set, and entry 0 of its table is 0.
	for lane, word := range a.bits[:a.lanes] {
		word >>= a.shift & 63
		for half := 0; half < a.halves*tileWords/2; half += tileWords / 2 {
			entry := func(g int) *halfTile {
				return (*halfTile)(tables[g*tableWords+int(word>>(groupInputs*g)&15)*tileWords+half&8:])
			}
			e0, e1, e2, e3, e4, e5, e6, e7 := entry(0), entry(1), entry(2), entry(3), entry(4), entry(5), entry(6), entry(7)
			from, to := (*halfTile)(a.from[lane*a.fromStride/8+half:]), (*halfTile)(a.sums[lane*tileWords+half:])
			sum := func(k int) { to[k] = from[k] + e0[k] + e1[k] + e2[k] + e3[k] + e4[k] + e5[k] + e6[k] + e7[k] }
			sum(0)
			sum(1)
			sum(2)
			sum(3)
			sum(4)
			sum(5)
			sum(6)
			sum(7)
		}
	}
}

// buildTable fills in all but the empty subset.
func buildTable(table *[tableWords]uint64, rows *[groupInputs * tileWords]uint64) {
	const n = tileWords
	for k := range n {
		a, b, c, d := rows[k], rows[n+k], rows[2*n+k], rows[3*n+k]
		ab, cd := a+b, c+d
		table[1*n+k], table[2*n+k], table[3*n+k] = a, b, ab
		table[4*n+k], table[5*n+k], table[6*n+k], table[7*n+k] = c, c+a, c+b, c+ab
		table[8*n+k], table[9*n+k], table[10*n+k], table[11*n+k] = d, d+a, d+b, d+ab
		table[12*n+k], table[13*n+k], table[14*n+k], table[15*n+k] = cd, cd+a, cd+b, cd+ab
	}
}

func addRowsPortable(a *summing) {
	offsets := a.offsets
	for lane, blocks := range a.blocks[:a.lanes] {
		list := offsets[:blockBytes*int(blocks)]
		offsets = offsets[len(list):]
		for half := 0; half < a.halves*tileWords/2; half += tileWords / 2 {
			addHalfRows((*halfTile)(a.sums[lane*tileWords+half:]), (*halfTile)(a.from[lane*a.fromStride/8+half:]), a.rows[half:], list)
		}
	}
}

// subtractRowsPortable works in place, and uses that a − b = ^(^a + b).
func subtractRowsPortable(a *summing) {
	complement := func() {
		for i, word := range a.sums[:a.lanes*tileWords] {
			a.sums[i] = ^word
		}
	}
	complement()
	addRowsPortable(a)
	complement()
}

func addHalfRows(to, from *halfTile, rows []uint64, list []byte) {
	for ; len(list) >= blockBytes; list, from = list[blockBytes:], to {
		row := func(i int) *halfTile { return (*halfTile)(rows[binary.LittleEndian.Uint16(list[2*i:]):]) }
		r0, r1, r2, r3 := row(0), row(1), row(2), row(3)
		sum := func(k int) { to[k] = from[k] + r0[k] + r1[k] + r2[k] + r3[k] }
		sum(0)
		sum(1)
		sum(2)
		sum(3)
		sum(4)
		sum(5)
		sum(6)
		sum(7)
	}
	*to = *from
}

func decodeFinePortable(d *decoding) {
	step, bias := (*[fineOutputs]float32)(d.step), (*[fineOutputs]float32)(d.bias)
	for lane := range d.lanes {
		x := (*[fineOutputs]float32)(d.x[lane*decodedStride:])
		for k, word := range (*tileRow)(d.sums[lane*tileWords:]) {
			word = (word + fineMiddles) ^ fineMiddles
			x[2*k] = bias[2*k] + float32(int32(word))*step[2*k]
			x[2*k+1] = bias[2*k+1] + float32(int32(word>>32))*step[2*k+1]
		}
	}
}

// coarseFields stores the fields of one lane in x.
func (d *decoding) coarseFields(x *[coarseOutputs]float32, lane int) {
	const alternate = 0x0000ffff0000ffff
	step, bias := (*[coarseOutputs]float32)(d.step), (*[coarseOutputs]float32)(d.bias)
	var even, odd tileRow
	for span := range d.spans {
		for k, word := range (*tileRow)(d.sums[span*d.spanStride/8+lane*tileWords:]) {
			word += coarseMiddles
			even[k] += word & alternate
			odd[k] += word >> 16 & alternate
		}
	}
	for k := range even {
		field := func(o int, sum uint64) { x[o] = bias[o] + float32(int32(sum)-int32(d.spans<<15))*step[o] }
		field(4*k, even[k])
		field(4*k+1, odd[k])
		field(4*k+2, even[k]>>32)
		field(4*k+3, odd[k]>>32)
	}
}

func decodeCoarsePortable(d *decoding) {
	for lane := range d.lanes {
		d.coarseFields((*[coarseOutputs]float32)(d.x[lane*decodedStride:]), lane)
	}
}

func drawCoarsePortable(d *decoding) {
	var x [coarseOutputs]float32
	base, step := (*[coarseOutputs]float32)(d.base), (*[coarseOutputs]float32)(d.step)
	for lane := range d.lanes {
		beta, slack, keyLow, keyHigh := d.beta[lane], d.slack[lane], d.keyLow[lane], d.keyHigh[lane]
		d.coarseFields(&x, lane)
		var on, doubtful uint64
		for o := d.outputs - 1; o >= 0; o-- {
			t, k, margin := base[o]+beta*x[o], random(keyLow, keyHigh, d.first+o), d.margin+slack*step[o]
			gap := t - roughLogistic(k)
			if !(abs(gap) > margin+roughLogisticError) {
				gap = t - float32(logistic(k))
				doubtful |= bit(!(abs(gap) > margin)) << (o & 63)
			}
			on = on<<1 | bit(gap > 0)
		}
		d.bits[lane], d.sure[lane] = on, ^doubtful
	}
}

func fineDotPortable(d *dotting) {
	var sum uint64
	for i := range d.count {
		for b := range ones(d.words[i*d.wordStride/8]) {
			sum += nearest(d.w[(2*i+b>>5)*d.wStride+b&31] * d.scale)
		}
	}
	d.sums[0] = int32(sum)
}
