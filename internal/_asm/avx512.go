package main

import (
	"github.com/mmcloughlin/avo/build"
	avo "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// avx512 keeps masks in the K registers.
type avx512 struct{ x86 }

func newAVX512(c *constants) backend {
	return &avx512{x86{Context: build.NewContext(), constants: c, lanes: 16}}
}

func (x *avx512) firstLanes(count scalar) prefix {
	m := x.K()
	x.KMOVW(x.lowBits(count).As32(), m)
	return m
}

func (x *avx512) halves(v vector) (low, high reg.Register) {
	high = x.YMM()
	x.VEXTRACTF32X8(avo.U8(1), r(v), high)
	return v.(reg.Vec).AsY(), high
}

func (x *avx512) widen(v vector) (low, high vector) {
	a, b := x.halves(v)
	return x.into(x.VCVTPS2PD, a), x.into(x.VCVTPS2PD, b)
}

func (x *avx512) narrow(low, high vector) vector {
	a, b := x.ZMM(), x.YMM()
	x.VCVTPD2PS(r(low), a.AsY())
	x.VCVTPD2PS(r(high), b)
	x.VINSERTF32X8(avo.U8(1), b, a, a)
	return a
}

func (x *avx512) addTotal(a address, v vector) {
	low, high := x.halves(v)
	sum := x.YMM()
	x.VADDPS(high, low, sum)
	x.addEight(a, sum)
}

func (x *avx512) compare(predicate avo.U8, a, b vector) mask {
	m := x.K()
	x.VCMPPS(predicate, x.source(b), x.inRegister(a), m)
	return m
}

func (x *avx512) less(a, b vector) mask  { return x.compare(isLess, a, b) }
func (x *avx512) equal(a, b vector) mask { return x.compare(isEqual, a, b) }

func (x *avx512) differ(a, b mask) mask {
	m := x.K()
	x.KXORW(r(a), r(b), m)
	return m
}

func (x *avx512) choose(m mask, yes, no vector) vector {
	dst := x.ZMM()
	x.VMOVAPS(r(no), dst)
	x.VMOVAPS(r(yes), r(m), dst)
	return dst
}

func (x *avx512) keep(m mask, v vector) vector {
	dst := x.ZMM()
	x.VMOVAPS_Z(r(v), r(m), dst)
	return dst
}

func (x *avx512) keepIfLessDouble(a, b, v vector) vector {
	m, dst := x.K(), x.ZMM()
	x.VCMPPD(isLess, r(b), r(a), m)
	x.VMOVAPD_Z(r(v), m, dst)
	return dst
}

func (x *avx512) addWhere(m mask, dst, v vector) { x.VPADDD(r(v), r(dst), r(m), r(dst)) }

func (x *avx512) loadMask(a address) mask {
	m := x.K()
	x.KMOVW(mem(a), m)
	return m
}

func (x *avx512) storeMask(a address, m mask) { x.KMOVW(r(m), mem(a)) }
