// Command vec generates the x86 kernels of internal/simd. Each does the
// operations of its plain loop in the same order and fuses none, so the bits
// agree. The first slice has a positive multiple of 8 elements, and the others
// are no shorter.
package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

//go:generate go run . -out ../../simd/vec_amd64.s -stubs ../../simd/vec_amd64.go -pkg simd

func main() {
	build.ConstraintExpr("!purego")
	for _, w := range []width{{"AVX2", 4, build.YMM}, {"AVX512", 8, build.ZMM}} {
		addScaled(w)
		weightedSum(w)
		penalize(w)
		adam(w)
	}
	build.Generate()
}

// width is an instruction set, known by its float64 lanes.
type width struct {
	name   string
	lanes  int
	vector func() reg.VecVirtual
}

// kernel is a loop over the elements of some slices.
type kernel struct {
	width
	index reg.Register
}

func (w width) begin(name, signature string) kernel {
	build.TEXT(name+w.name, build.NOSPLIT, signature)
	build.Pragma("noescape")
	k := kernel{w, build.GP64()}
	build.XORQ(k.index, k.index)
	return k
}

// slice returns the current elements of a parameter.
func (k kernel) slice(name string, elementSize uint8) operand.Mem {
	return operand.Mem{Base: build.Load(build.Param(name).Base(), build.GP64()), Index: k.index, Scale: elementSize}
}

// scalar returns a parameter in every lane.
func (k kernel) scalar(name string) reg.VecVirtual {
	param, err := build.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	v := k.vector()
	build.VBROADCASTSD(param.Addr, v)
	return v
}

// loop runs body along the first parameter, and ends the function.
func (k kernel) loop(body func()) {
	n := build.Load(build.ParamIndex(0).Len(), build.GP64())
	build.Label("next")
	body()
	build.ADDQ(operand.U8(k.lanes), k.index)
	build.CMPQ(k.index, n)
	build.JLT(operand.LabelRef("next"))
	build.VZEROUPPER()
	build.RET()
}

// apply returns x op y in a new register; only y may be in memory.
func (k kernel) apply(op func(...operand.Op), x, y operand.Op) reg.VecVirtual {
	result := k.vector()
	op(y, x, result)
	return result
}

func (k kernel) add(x, y operand.Op) reg.VecVirtual { return k.apply(build.VADDPD, x, y) }
func (k kernel) sub(x, y operand.Op) reg.VecVirtual { return k.apply(build.VSUBPD, x, y) }
func (k kernel) mul(x, y operand.Op) reg.VecVirtual { return k.apply(build.VMULPD, x, y) }

func (k kernel) load(from operand.Mem) reg.VecVirtual {
	v := k.vector()
	build.VMOVUPD(from, v)
	return v
}

// whereLess returns value in the lanes where x < y, and +0 in the others.
func (k kernel) whereLess(x, y, value reg.Register) reg.VecVirtual {
	const less = operand.U8(1)
	result := k.vector()
	if k.lanes == 8 {
		mask := build.K()
		build.VCMPPD(less, y, x, mask)
		build.VMOVAPD_Z(value, mask, result)
	} else {
		build.VCMPPD(less, y, x, result)
		build.VANDPD(value, result, result)
	}
	return result
}

func addScaled(w width) {
	k := w.begin("addScaled", "func(dst, x []float64, a float64, y []float64)")
	dst, x, a, y := k.slice("dst", 8), k.slice("x", 8), k.scalar("a"), k.slice("y", 8)
	k.loop(func() { build.VMOVUPD(k.add(k.mul(a, y), x), dst) })
}

func weightedSum(w width) {
	k := w.begin("weightedSum", "func(dst []float64, s float64, x []float32, a float64, u []float64, b float64, v []float64)")
	dst, x, u, v := k.slice("dst", 8), k.slice("x", 4), k.slice("u", 8), k.slice("v", 8)
	s, a, b := k.scalar("s"), k.scalar("a"), k.scalar("b")
	k.loop(func() {
		wide := k.vector()
		build.VCVTPS2PD(x, wide)
		build.VMOVUPD(k.add(k.add(k.mul(s, wide), k.mul(a, u)), k.mul(b, v)), dst)
	})
}

// penalize subtracts −l1, l1 or +0; adding +0 would turn −0 into +0.
func penalize(w width) {
	k := w.begin("penalize", "func(grad, w []float64, l1, minusL1, l2 float64)")
	grad, weights := k.slice("grad", 8), k.slice("w", 8)
	l1, minusL1, l2, zero := k.scalar("l1"), k.scalar("minusL1"), k.scalar("l2"), k.vector()
	build.VXORPD(zero, zero, zero)
	k.loop(func() {
		weight := k.load(weights)
		pull := k.apply(build.VORPD, k.whereLess(zero, weight, minusL1), k.whereLess(weight, zero, l1))
		build.VMOVUPD(k.sub(k.add(k.mul(l2, weight), grad), pull), grad)
	})
}

func adam(w width) {
	k := w.begin("adam", "func(dst, x, grad, m, v []float64, beta1, rest1, beta2, rest2, rate, epsilon float64)")
	dst, x, grad, m, v := k.slice("dst", 8), k.slice("x", 8), k.slice("grad", 8), k.slice("m", 8), k.slice("v", 8)
	beta1, rest1, beta2, rest2 := k.scalar("beta1"), k.scalar("rest1"), k.scalar("beta2"), k.scalar("rest2")
	rate, epsilon := k.scalar("rate"), k.scalar("epsilon")
	k.loop(func() {
		g := k.load(grad)
		first := k.add(k.mul(beta1, m), k.mul(rest1, g))
		build.VMOVUPD(first, m)
		second := k.add(k.mul(beta2, v), k.mul(k.mul(rest2, g), g))
		build.VMOVUPD(second, v)
		build.VSQRTPD(second, second)
		step := k.apply(build.VDIVPD, k.mul(rate, first), k.add(second, epsilon))
		build.VMOVUPD(k.sub(k.load(x), step), dst)
	})
}
