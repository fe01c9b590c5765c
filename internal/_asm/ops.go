package main

import (
	"github.com/mmcloughlin/avo/build"
	avo "github.com/mmcloughlin/avo/operand"
)

// op is an operation on the lanes of one or two vectors, for which every
// backend has a single instruction. A new one needs only a line here.
type op struct {
	x86  func(*build.Context, ...avo.Op)
	neon instruction
}

// instruction is one of NEON's, which Go's assembler may not know, with its
// encoding for register 0 in every place.
type instruction struct {
	name   string
	opcode uint32
}

// On float32 lanes. maximum and minimum are NaN if their second operand is.
var (
	add     = op{(*build.Context).VADDPS, instruction{"FADD.4S", 0x4e20d400}}
	sub     = op{(*build.Context).VSUBPS, instruction{"FSUB.4S", 0x4ea0d400}}
	mul     = op{(*build.Context).VMULPS, instruction{"FMUL.4S", 0x6e20dc00}}
	div     = op{(*build.Context).VDIVPS, instruction{"FDIV.4S", 0x6e20fc00}}
	maximum = op{(*build.Context).VMAXPS, instruction{"FMAX.4S", 0x4e20f400}}
	minimum = op{(*build.Context).VMINPS, instruction{"FMIN.4S", 0x4ea0f400}}
	sqrt    = op{(*build.Context).VSQRTPS, instruction{"FSQRT.4S", 0x6ea1f800}}
)

// On float64 lanes.
var (
	addDouble  = op{(*build.Context).VADDPD, instruction{"FADD.2D", 0x4e60d400}}
	subDouble  = op{(*build.Context).VSUBPD, instruction{"FSUB.2D", 0x4ee0d400}}
	mulDouble  = op{(*build.Context).VMULPD, instruction{"FMUL.2D", 0x6e60dc00}}
	divDouble  = op{(*build.Context).VDIVPD, instruction{"FDIV.2D", 0x6e60fc00}}
	sqrtDouble = op{(*build.Context).VSQRTPD, instruction{"FSQRT.2D", 0x6ee1f800}}
)

// On 32-bit integers, and on bits.
var (
	addInt     = op{(*build.Context).VPADDD, instruction{"ADD.4S", 0x4ea08400}}
	subInt     = op{(*build.Context).VPSUBD, instruction{"SUB.4S", 0x6ea08400}}
	mulInt     = op{(*build.Context).VPMULLD, instruction{"MUL.4S", 0x4ea09c00}}
	maxUint    = op{(*build.Context).VPMAXUD, instruction{"UMAX.4S", 0x6ea06400}}
	intToFloat = op{(*build.Context).VCVTDQ2PS, instruction{"SCVTF.4S", 0x4e21d800}}
	floatToInt = op{(*build.Context).VCVTPS2DQ, instruction{"FCVTNS.4S", 0x4e21a800}} // to the nearest, and ties to even
	and        = op{(*build.Context).VANDPS, instruction{"AND.16B", 0x4e201c00}}
	or         = op{(*build.Context).VORPS, instruction{"ORR.16B", 0x4ea01c00}}
	xor        = op{(*build.Context).VXORPS, instruction{"EOR.16B", 0x6e201c00}}
)
