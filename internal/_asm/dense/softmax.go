package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// constants is a table of numbers, each repeated to fill the widest vector.
type constants map[string]operand.Mem

func newConstants() constants {
	const ln2High = 0.693359375 // short enough for exact multiples
	table := build.GLOBL("constants", build.RODATA|build.NOPTR)
	c := constants{}
	for i, entry := range []struct {
		name  string
		value float32
	}{
		{"floor", -80}, {"ceiling", 80}, {"log2(e)", math.Log2E}, {"√½", math.Sqrt2 / 2},
		{"ln2", math.Ln2}, {"ln2 high", ln2High}, {"ln2 low", math.Ln2 - ln2High},
		// Adding this rounds to an integer and leaves it, with the bias of an
		// exponent, in the low bits.
		{"shifter", 3<<22 + 127},
		{"1", 1}, {"1/2", 1. / 2}, {"1/6", 1. / 6}, {"1/24", 1. / 24}, {"1/120", 1. / 120}, {"1/720", 1. / 720},
		{"2", 2}, {"2/3", 2. / 3}, {"2/5", 2. / 5}, {"2/7", 2. / 7},
	} {
		bits := uint64(math.Float32bits(entry.value))
		for offset := 0; offset < avx512.bytes(); offset += 8 {
			build.DATA(i*avx512.bytes()+offset, operand.U64(bits<<32|bits))
		}
		c[entry.name] = table.Offset(i * avx512.bytes())
	}
	return c
}

func (c constants) load(w width, name string) reg.VecVirtual {
	v := w.vector()
	build.VMOVUPS(c[name], v)
	return v
}

// horner evaluates a polynomial in x, highest coefficient first.
func (c constants) horner(w width, x reg.Register, coefficients ...string) reg.VecVirtual {
	p := c.load(w, coefficients[0])
	for _, name := range coefficients[1:] {
		build.VFMADD213PS(c[name], x, p)
	}
	return p
}

// exp returns eˣ = 2ⁿ·eʳ with |r| ≤ ½ ln 2, for |x| ≤ 80. It overwrites x.
func (c constants) exp(w width, x reg.Register) reg.VecVirtual {
	power, n := c.load(w, "shifter"), w.vector()
	build.VFMADD231PS(c["log2(e)"], x, power)
	build.VSUBPS(c["shifter"], power, n)
	build.VFNMADD231PS(c["ln2 high"], n, x)
	build.VFNMADD231PS(c["ln2 low"], n, x)
	build.VPSLLD(operand.U8(23), power, power)
	p := c.horner(w, x, "1/720", "1/120", "1/24", "1/6", "1/2", "1", "1")
	build.VMULPS(power, p, p)
	return p
}

// expOrZero is exp for any x ≤ 80: it gives 0 below the floor, and keeps NaN.
func (c constants) expOrZero(w width, x reg.Register) reg.VecVirtual {
	const notLess = operand.U8(5)
	if w == avx512 {
		keep := build.K()
		build.VCMPPS(notLess, c["floor"], x, keep)
		p := c.exp(w, x)
		build.VMOVAPS_Z(p, keep, p)
		return p
	}
	keep := w.vector()
	build.VCMPPS(notLess, c["floor"], x, keep)
	p := c.exp(w, x)
	build.VANDPS(keep, p, p)
	return p
}

// log returns log x = n·ln 2 + 2·artanh((m−1)/(m+1)), where x = 2ⁿ·m and
// √½ ≤ m < √2, for x ≥ 1.
func (c constants) log(w width, x reg.Register) reg.VecVirtual {
	n, m, s, result := w.vector(), w.vector(), w.vector(), w.vector()
	build.VPSUBD(c["√½"], x, n)
	build.VPSRAD(operand.U8(23), n, n)
	build.VPSLLD(operand.U8(23), n, m)
	build.VPSUBD(m, x, m)
	build.VSUBPS(c["1"], m, s)
	build.VADDPS(c["1"], m, m)
	build.VDIVPS(m, s, s)
	build.VMULPS(s, s, m)
	build.VSUBPS(x, x, result) // 0, or the NaN that the integer steps lose
	build.VFMADD231PS(c.horner(w, m, "2/7", "2/5", "2/3", "2"), s, result)
	build.VCVTDQ2PS(n, n)
	build.VFMADD231PS(c["ln2"], n, result)
	return result
}

// softmax handles the first vectors of each block, or if masked the live lanes
// of one vector. It passes over the states three times: for their peak, for
// their exponentials and to normalise.
func softmax(w width, c constants, masked bool) {
	name := "softmax"
	if masked {
		name += "Tail"
	}
	build.TEXT(name+w.name, build.NOSPLIT, "func(dst, src, logNorm *float32, blocks, states, lanes, vectors, live int)")
	build.Pragma("noescape")
	way := access{width: w}
	if masked {
		way = w.firstLanes()
	}
	dst, src, logNorm, row := integer("dst"), integer("src"), integer("logNorm"), stride("lanes")
	block := integer("states")
	build.IMULQ(row, block)

	repeat("blocks", "block", func() {
		lane := build.GP64()
		build.XORQ(lane, lane)
		eachState := func(label string, body func(to, from operand.Mem)) {
			offset := clone(lane)
			build.Label(label)
			body(at(dst).Idx(offset, 1), at(src).Idx(offset, 1))
			build.ADDQ(row, offset)
			build.CMPQ(offset, block)
			build.JLT(operand.LabelRef(label))
		}
		repeat("vectors", "vector", func() {
			x, peak, sum := w.vector(), w.vector(), w.zero()
			way.load(at(src).Idx(lane, 1), peak)
			eachState("peak", func(_, from operand.Mem) {
				way.load(from, x)
				build.VMAXPS(x, peak, peak)
			})
			eachState("exp", func(to, from operand.Mem) {
				way.load(from, x)
				build.VSUBPS(peak, x, x)
				p := c.expOrZero(w, x)
				way.store(p, to)
				build.VADDPS(p, sum, sum)
			})
			scale := c.load(w, "1")
			build.VDIVPS(sum, scale, scale)
			eachState("scale", func(to, _ operand.Mem) {
				way.load(to, x)
				build.VMULPS(scale, x, x)
				way.store(x, to)
			})
			build.TESTQ(logNorm, logNorm)
			build.JZ(operand.LabelRef("next"))
			build.VADDPS(c.log(w, sum), peak, peak)
			way.store(peak, at(logNorm).Idx(lane, 1))
			build.Label("next")
			build.ADDQ(operand.U8(w.bytes()), lane)
		})
		build.ADDQ(block, dst)
		build.ADDQ(block, src)
		build.TESTQ(logNorm, logNorm)
		build.CMOVQNE(sumOf(logNorm, row), logNorm)
	})
	finish()
}

// sumOf returns a + b and leaves the flags alone.
func sumOf(a, b reg.Register) reg.Register {
	sum := build.GP64()
	build.LEAQ(at(a).Idx(b, 1), sum)
	return sum
}

// sigmoid handles whole vectors, and then the live lanes of one more, of which
// there must be at least one.
func sigmoid(w width, c constants) {
	build.TEXT("sigmoid"+w.name, build.NOSPLIT, "func(dst, src *float32, vectors, live int)")
	build.Pragma("noescape")
	dst, src := integer("dst"), integer("src")
	one, ceiling := c.load(w, "1"), c.load(w, "ceiling")
	step := func(way access) {
		x := w.vector()
		way.load(at(src), x)
		build.VMINPS(x, ceiling, x) // in this order, NaN passes
		odds := c.expOrZero(w, x)
		build.VADDPS(one, odds, x)
		build.VDIVPS(x, odds, x)
		way.store(x, at(dst))
	}
	left := integer("vectors")
	build.Label("vector")
	build.DECQ(left)
	build.JS(operand.LabelRef("tail"))
	step(access{width: w})
	build.ADDQ(operand.U8(w.bytes()), dst)
	build.ADDQ(operand.U8(w.bytes()), src)
	build.JMP(operand.LabelRef("vector"))
	build.Label("tail")
	step(w.firstLanes())
	finish()
}
