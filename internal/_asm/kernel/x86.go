package main

import (
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	avo "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// x86 is what the AVX2 and AVX-512 backends share.
type x86 struct {
	*build.Context
	constants *constants
	lanes     int
	// embedded is the operands that AVX-512 is to broadcast from one word; nil for AVX2.
	embedded map[avo.Op]bool
}

// Predicates of VCMPPS, false for NaN.
const (
	isEqual = avo.U8(0x00)
	isLess  = avo.U8(0x11)
)

// r returns a scalar, a vector or a mask as avo knows it.
func r(register any) reg.Register { return register.(reg.Register) }

func mem(a address) avo.Mem {
	m := avo.Mem{Symbol: avo.Symbol{Name: a.field}, Base: r(a.base), Disp: a.offset}
	if a.index != nil {
		m = m.Idx(r(a.index), uint8(a.scale))
	}
	return m
}

func constantAt(offset int) avo.Mem {
	return avo.NewDataAddr(avo.NewStaticSymbol(constantsSymbol), offset)
}

func (x *x86) begin(name string) scalar {
	x.Function(name)
	x.Attributes(attr.NOSPLIT)
	x.SignatureExpr("func(args uintptr)")
	return x.Load(x.Param("args"), x.GP64())
}

func (x *x86) end() {
	x.VZEROUPPER()
	x.RET()
}

func (x *x86) text() (string, error) {
	file, err := x.Result()
	if err != nil {
		return "", err
	}
	if err := pass.Concat(pass.InstructionPass(x.embedBroadcasts), pass.Compile).Execute(file); err != nil {
		return "", err
	}
	printed, err := printer.NewGoAsm(printer.Config{}).Print(file)
	// Drop avo's preamble, and its comments with the stand-in signature.
	_, text, _ := strings.Cut(string(printed), "\"textflag.h\"\n\n")
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "loop") {
			kept.WriteString("\tPCALIGN $64\n") // avo has no such directive
		}
		if !strings.HasPrefix(line, "// func ") {
			kept.WriteString(line)
		}
	}
	return kept.String(), err
}

func (x *x86) label(name string) { x.Label(name) }

func (x *x86) jump(label string) { x.JMP(avo.LabelRef(label)) }

func (x *x86) jumpIfAbove(s scalar, limit int, label string) {
	x.CMPQ(r(s), avo.I8(limit))
	x.JG(avo.LabelRef(label))
}

// intoScalar and into emit an instruction whose last operand is a new register.
func (x *x86) intoScalar(emit func(src, dst avo.Op), src avo.Op) scalar {
	dst := x.GP64()
	emit(src, dst)
	return dst
}

func (x *x86) into(emit func(...avo.Op), sources ...avo.Op) vector {
	dst := x.newVector()
	emit(append(sources, r(dst))...)
	return dst
}

func (x *x86) loadScalar(a address) scalar { return x.intoScalar(x.MOVQ, mem(a)) }
func (x *x86) loadInt32(a address) scalar  { return x.intoScalar(x.MOVLQSX, mem(a)) }
func (x *x86) copyScalar(s scalar) scalar  { return x.intoScalar(x.MOVQ, r(s)) }
func (x *x86) addScalar(dst, s scalar)     { x.ADDQ(r(s), r(dst)) }
func (x *x86) subScalar(dst, s scalar)     { x.SUBQ(r(s), r(dst)) }
func (x *x86) mulScalar(dst, s scalar)     { x.IMULQ(r(s), r(dst)) }
func (x *x86) addNumber(dst scalar, n int) { x.ADDQ(avo.I32(n), r(dst)) }

func (x *x86) prefetch(a address) { x.PREFETCHT1(mem(a)) }

func (x *x86) scalarSum(a, b scalar) scalar {
	return x.intoScalar(x.LEAQ, mem(address{base: a, index: b, scale: 1}))
}

func (x *x86) shiftScalar(dst scalar, left int) {
	if left < 0 {
		x.SHRQ(avo.U8(-left), r(dst))
	} else {
		x.SHLQ(avo.U8(left), r(dst))
	}
}

func (x *x86) newVector() vector {
	if x.lanes == 16 {
		return x.ZMM()
	}
	return x.YMM()
}

// source returns a vector as an instruction's last source, which may be in memory.
func (x *x86) source(v vector) avo.Op {
	switch v := v.(type) {
	case constant:
		words := collect(x.lanes, v)
		if x.embedded != nil && slices.Min(words) == slices.Max(words) {
			return x.embed(constantAt(x.constants.offset(words[0])))
		}
		return constantAt(x.constants.offset(words...))
	case everyLane:
		if x.embedded != nil {
			return x.embed(mem(address(v)))
		}
		return r(x.broadcast(address(v)))
	}
	return r(v)
}

func (x *x86) embed(m avo.Mem) avo.Op {
	x.embedded[m] = true
	return m
}

// embedBroadcasts is a pass that rewrites the instructions on embedded operands.
func (x *x86) embedBroadcasts(in *ir.Instruction) error {
	switch {
	case !slices.ContainsFunc(in.Operands, func(op avo.Op) bool { return x.embedded[op] }):
	case in.Opcode == "VMOVUPS":
		in.Opcode = "VBROADCASTSS"
	default:
		in.Suffixes = []string{"BCST"}
	}
	return nil
}

// inRegister returns a vector as any other source.
func (x *x86) inRegister(v vector) avo.Op {
	source := x.source(v)
	if avo.IsMem(source) {
		return r(x.into(x.VMOVUPS, source))
	}
	return source
}

func (x *x86) move(dst, v vector)               { x.VMOVUPS(x.source(v), r(dst)) }
func (x *x86) load(a address) vector            { return x.into(x.VMOVUPS, mem(a)) }
func (x *x86) store(a address, v vector)        { x.VMOVUPS(r(v), mem(a)) }
func (x *x86) broadcast(a address) vector       { return x.into(x.VBROADCASTSS, mem(a)) }
func (x *x86) broadcastDouble(a address) vector { return x.into(x.VBROADCASTSD, mem(a)) }
func (x *x86) scaleAndAdd(dst, a, b vector)     { x.VFMADD213PS(x.source(b), r(a), r(dst)) }
func (x *x86) sqrt(v vector) vector             { return x.into(x.VSQRTPS, r(v)) }
func (x *x86) intToFloat(v vector) vector       { return x.into(x.VCVTDQ2PS, r(v)) }

func (x *x86) addProduct(dst, a, b vector) {
	if _, inMemory := a.(constant); inMemory {
		a, b = b, a
	}
	x.VFMADD231PS(x.source(b), x.inRegister(a), r(dst))
}

func (x *x86) apply(o op, dst, a, b vector) {
	if _, inMemory := a.(constant); inMemory && o == mul {
		a, b = b, a
	}
	map[op]func(...avo.Op){
		add: x.VADDPS, sub: x.VSUBPS, mul: x.VMULPS, div: x.VDIVPS, maximum: x.VMAXPS, minimum: x.VMINPS,
		addDouble: x.VADDPD, mulDouble: x.VMULPD, addInt: x.VPADDD, mulInt: x.VPMULLD,
		and: x.VANDPS, or: x.VORPS, xor: x.VXORPS,
	}[o](x.source(b), x.inRegister(a), r(dst))
}

func (x *x86) shift(v vector, left int) vector {
	if left < 0 {
		return x.into(x.VPSRLD, avo.U8(-left), r(v))
	}
	return x.into(x.VPSLLD, avo.U8(left), r(v))
}

func (x *x86) indexCoding() (origin, step uint32) { return 0, 1 }

// addEight adds the lanes of a 256-bit register to a float64.
func (x *x86) addEight(a address, v reg.Vec) {
	sum, other := x.XMM(), x.XMM()
	x.VEXTRACTF128(avo.U8(1), r(v), other)
	x.VADDPS(other, v.AsX(), sum)
	x.VMOVHLPS(sum, sum, other)
	x.VADDPS(other, sum, sum)
	x.VMOVSHDUP(sum, other)
	x.VADDSS(other, sum, sum)
	x.VCVTSS2SD(sum, sum, sum)
	x.VADDSD(mem(a), sum, sum)
	x.VMOVSD(sum, mem(a))
}
