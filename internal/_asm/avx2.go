package main

import (
	"fmt"
	"regexp"

	"github.com/mmcloughlin/avo/build"
	avo "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// avx2 keeps masks in vectors, with all bits of a true lane set.
type avx2 struct{ x86 }

func newAVX2(c *constants) backend {
	return &avx2{x86{Context: build.NewContext(), constants: c, lanes: 8}}
}

// needsAVX512 matches what avo uses unasked: it allocates all 32 vector registers, of
// which AVX2 has 16. Such code passes every test on a processor that has AVX-512.
var needsAVX512 = regexp.MustCompile(`\b[XY](1[6-9]|2\d|3[01])\b|AVX512`)

func (x *avx2) text() (string, error) {
	text, err := x.x86.text()
	if found := needsAVX512.FindString(text); found != "" {
		return "", fmt.Errorf("the code uses %s", found)
	}
	return text, err
}

// firstLanes spreads a byte of ones for each lane over the lanes.
func (x *avx2) firstLanes(count scalar) prefix {
	x.shiftScalar(count, 3)
	bytes := x.XMM()
	x.VMOVQ(x.lowBits(count), bytes)
	return x.into(x.VPMOVSXBD, bytes)
}

func (x *avx2) widen(v vector) (low, high vector) {
	upper := x.XMM()
	x.VEXTRACTF128(avo.U8(1), r(v), upper)
	return x.into(x.VCVTPS2PD, v.(reg.Vec).AsX()), x.into(x.VCVTPS2PD, upper)
}

func (x *avx2) narrow(low, high vector) vector {
	a, b := x.YMM(), x.XMM()
	x.VCVTPD2PSY(r(low), a.AsX())
	x.VCVTPD2PSY(r(high), b)
	x.VINSERTF128(avo.U8(1), b, a, a)
	return a
}

func (x *avx2) addTotal(a address, v vector) { x.addEight(a, v.(reg.Vec)) }

func (x *avx2) less(a, b vector) mask { return x.into(x.VCMPPS, isLess, x.source(b), x.inRegister(a)) }
func (x *avx2) equal(a, b vector) mask {
	return x.into(x.VCMPPS, isEqual, x.source(b), x.inRegister(a))
}
func (x *avx2) differ(a, b mask) mask        { return x.into(x.VXORPS, r(a), r(b)) }
func (x *avx2) keep(m mask, v vector) vector { return x.into(x.VANDPS, r(m), r(v)) }

func (x *avx2) keepIfLessDouble(a, b, v vector) vector {
	return x.keep(x.into(x.VCMPPD, isLess, r(b), r(a)), v)
}

func (x *avx2) choose(m mask, yes, no vector) vector {
	dst := x.YMM()
	x.VBLENDVPS(r(m), r(yes), r(no), dst)
	return dst
}

func (x *avx2) addWhere(m mask, dst, v vector) { x.apply(addInt, dst, dst, x.keep(m, v)) }

func (x *avx2) loadMask(a address) mask {
	own := x.inRegister(laneBit)
	set := x.keep(own, x.into(x.VPBROADCASTB, mem(a)))
	return x.into(x.VPCMPEQD, r(own), r(set))
}

func (x *avx2) storeMask(a address, m mask) {
	bits := x.GP32()
	x.VMOVMSKPS(r(m), bits)
	x.MOVB(bits.As8(), mem(a))
}
