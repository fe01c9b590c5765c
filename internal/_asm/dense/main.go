// Command dense generates the x86 kernels of internal/simd. Each is written
// once, for vectors of either width, so AVX2 and AVX-512 round alike.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

//go:generate go run . -out ../../simd/dense_amd64.s -stubs ../../simd/dense_amd64.go -pkg simd

func main() {
	build.ConstraintExpr("!purego")
	for _, t := range tiles() {
		t.generate()
	}
	transpose()
	c := newConstants()
	for _, w := range []width{avx2, avx512} {
		for _, masked := range []bool{false, true} {
			softmax(w, c, masked)
		}
		sigmoid(w, c)
	}
	build.Generate()
}

// width is an instruction set, known by its float32 lanes.
type width struct {
	name  string
	lanes int
}

var (
	avx2   = width{"AVX2", 8}
	avx512 = width{"AVX512", 16}
)

func (w width) bytes() int { return 4 * w.lanes }

func (w width) vector() reg.VecVirtual {
	if w == avx512 {
		return build.ZMM()
	}
	return build.YMM()
}

func (w width) zero() reg.VecVirtual {
	v := w.vector()
	build.VXORPS(v, v, v)
	return v
}

// access moves vectors from and to memory. With a mask it touches only the
// first lanes, and loads 0 into the rest.
type access struct {
	width
	mask reg.Register
}

// firstLanes returns the access to as many lanes as the parameter live says.
func (w width) firstLanes() access {
	live := integer("live")
	if w == avx512 {
		bits, mask := build.GP64(), build.K()
		build.MOVQ(operand.I32(-1), bits)
		build.BZHIQ(live, bits, bits)
		build.KMOVW(bits.As32(), mask)
		return access{w, mask}
	}
	// Spread a byte of ones for each live lane over the lanes.
	ones, mask := build.GP64(), build.YMM()
	build.MOVQ(operand.I32(-1), ones)
	build.SHLQ(operand.U8(3), live)
	build.BZHIQ(live, ones, ones)
	build.VMOVQ(ones, mask.AsX())
	build.VPMOVSXBD(mask.AsX(), mask)
	return access{w, mask}
}

func (a access) load(from operand.Mem, to reg.Register) {
	switch {
	case a.mask == nil:
		build.VMOVUPS(from, to)
	case a.width == avx512:
		build.VMOVUPS_Z(from, a.mask, to)
	default:
		build.VMASKMOVPS(from, a.mask, to)
	}
}

func (a access) store(from reg.Register, to operand.Mem) {
	switch {
	case a.mask == nil:
		build.VMOVUPS(from, to)
	case a.width == avx512:
		build.VMOVUPS(from, a.mask, to)
	default:
		build.VMASKMOVPS(from, a.mask, to)
	}
}

// integer loads an int or pointer parameter.
func integer(name string) reg.Register {
	return build.Load(build.Param(name), build.GP64())
}

// stride loads a parameter that counts float32 elements, in bytes.
func stride(name string) reg.Register {
	r := integer(name)
	build.SHLQ(operand.U8(2), r)
	return r
}

func clone(r reg.Register) reg.Register {
	c := build.GP64()
	build.MOVQ(r, c)
	return c
}

func at(base reg.Register) operand.Mem { return operand.Mem{Base: base} }

// repeat emits a loop that runs body as often as the parameter count says,
// which must be at least once.
func repeat(count string, label string, body func()) {
	left := integer(count)
	build.Label(label)
	body()
	build.DECQ(left)
	build.JNZ(operand.LabelRef(label))
}

func finish() {
	build.VZEROUPPER()
	build.RET()
}
