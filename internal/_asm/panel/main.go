// Command panel generates the AVX2 loops of internal/simd. A vector of sixteen
// float32 lanes fills two registers. Every count is at least 1.
package main

//go:generate go run . -out ../../simd/panel_amd64.s -stubs ../../simd/panel_amd64.go -pkg simd

import (
	. "github.com/mmcloughlin/avo/build"   //nolint:revive // so that the code reads as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // so that the code reads as assembly
	. "github.com/mmcloughlin/avo/reg"     //nolint:revive // so that the code reads as assembly
)

const vectorBytes = 64

func main() {
	ConstraintExpr("amd64,!purego")
	combine()
	affine()
	dot()
	maxDistance()
	mulBlocks()
	center()
	Generate()
}

// vector is sixteen lanes in registers.
type vector [2]VecVirtual

func zero() vector {
	v := vector{YMM(), YMM()}
	for _, r := range v {
		VXORPS(r, r, r)
	}
	return v
}

func load(p Register) vector {
	v := vector{YMM(), YMM()}
	for h, r := range v {
		VMOVUPS(half(p, h), r)
	}
	return v
}

func (v vector) store(p Register) {
	for h, r := range v {
		VMOVUPS(r, half(p, h))
	}
}

// addProduct adds the product of the vectors at x and y to v.
func (v vector) addProduct(x, y Register) {
	for h, r := range load(x) {
		VFMADD231PS(half(y, h), r, v[h])
	}
}

func half(p Register, h int) Mem { return Mem{Base: p, Disp: h * vectorBytes / 2} }

// broadcast reads the number at p into every lane, and steps over it.
func broadcast(p Register) VecVirtual {
	r := YMM()
	VBROADCASTSS(Mem{Base: p}, r)
	ADDQ(Imm(4), p)
	return r
}

func function(name, signature string) {
	TEXT(name+"AVX2", NOSPLIT, signature)
	Pragma("noescape")
}

func finish() {
	VZEROUPPER()
	RET()
}

func param(name string) Register { return Load(Param(name), GP64()) }

func clone(r Register) Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

// repeat runs body n times, moving each pointer on by a vector after each.
func repeat(label string, n Register, body func(), pointers ...Register) {
	left := clone(n)
	Label(label)
	body()
	for _, p := range pointers {
		ADDQ(Imm(vectorBytes), p)
	}
	DECQ(left)
	JNZ(LabelRef(label))
}

func combine() {
	function("combine", "func(dst, a, x, b, y *float32, n int)")
	dst, x, y := param("dst"), param("x"), param("y")
	a, b := load(param("a")), load(param("b"))
	repeat("entry", param("n"), func() {
		v := load(x)
		for h, r := range v {
			VMULPS(a[h], r, r)
			VFMADD231PS(half(y, h), b[h], r)
		}
		v.store(dst)
	}, dst, x, y)
	finish()
}

func affine() {
	function("affine", "func(dst, scale, x, shift *float32, n int)")
	dst, scale, x, shift := param("dst"), param("scale"), param("x"), param("shift")
	repeat("entry", param("n"), func() {
		a, b, v := broadcast(scale), broadcast(shift), load(x)
		for _, r := range v {
			VFMADD213PS(b, a, r)
		}
		v.store(dst)
	}, dst, x)
	finish()
}

func dot() {
	function("dot", "func(sum, x, y *float32, n int)")
	x, y, sum := param("x"), param("y"), zero()
	repeat("entry", param("n"), func() {
		// A separate addition has a shorter latency than a fused one.
		for h, r := range load(x) {
			VMULPS(half(y, h), r, r)
			VADDPS(r, sum[h], sum[h])
		}
	}, x, y)
	sum.store(param("sum"))
	finish()
}

func maxDistance() {
	function("maxDistance", "func(peak, x, y *float32, n int)")
	dst, x, y := param("peak"), param("x"), param("y")
	peak, magnitude := load(dst), YMM()
	VPCMPEQD(magnitude, magnitude, magnitude)
	VPSRLD(Imm(1), magnitude, magnitude)
	repeat("entry", param("n"), func() {
		// Without their sign, floats order as integers, with NaN the largest.
		for h, r := range load(x) {
			VSUBPS(half(y, h), r, r)
			VPAND(magnitude, r, r)
			VPMAXUD(r, peak[h], peak[h])
		}
	}, x, y)
	peak.store(dst)
	finish()
}

func mulBlocks() {
	function("mulBlocks", "func(dst, blocks, x *float32, size, n int)")
	dst, blocks, x, size := param("dst"), param("blocks"), param("x"), param("size")
	column := GP64()
	repeat("block", param("n"), func() {
		repeat("row", size, func() {
			sum := zero()
			MOVQ(x, column)
			repeat("column", size, func() {
				w := broadcast(blocks)
				for h, r := range sum {
					VFMADD231PS(half(column, h), w, r)
				}
			}, column)
			sum.store(dst)
		}, dst)
		MOVQ(column, x)
	})
	finish()
}

func center() {
	function("center", "func(dst, r, q *float32, states, n int)")
	dst, r, q, states := param("dst"), param("r"), param("q"), param("states")
	repeat("group", param("n"), func() {
		mean, value, weight := zero(), clone(r), clone(q)
		repeat("average", states, func() { mean.addProduct(value, weight) }, value, weight)
		repeat("subtract", states, func() {
			v := load(r)
			for h, x := range v {
				VSUBPS(mean[h], x, x)
			}
			v.store(r)
			for h, x := range v {
				VMULPS(half(q, h), x, x)
			}
			v.store(dst)
		}, dst, r, q)
	})
	finish()
}
