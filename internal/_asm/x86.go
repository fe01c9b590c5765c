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
	lastLabel string
	innermost []string // the labels of loops that hold no other label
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
	if err := pass.Concat(pass.InstructionPass(embedBroadcasts), pass.Compile).Execute(file); err != nil {
		return "", err
	}
	printed, err := printer.NewGoAsm(printer.Config{}).Print(file)
	// Drop avo's preamble, and its comments with the stand-in signature.
	_, text, _ := strings.Cut(string(printed), "\"textflag.h\"\n\n")
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "loop") || slices.Contains(x.innermost, line) {
			kept.WriteString("\tPCALIGN $64\n") // avo has no such directive
		}
		if !strings.HasPrefix(line, "// func ") {
			kept.WriteString(line)
		}
	}
	return kept.String(), err
}

// interleave takes an instruction from each call in turn. A processor's scheduler
// holds too few of them to overlap long chains of dependent ones by itself.
func (x *x86) interleave(n int, body func(int)) {
	file, _ := x.Result() // text reports the errors
	functions := file.Functions()
	nodes := &functions[len(functions)-1].Nodes
	first := len(*nodes)
	for i := range n {
		body(i)
	}
	calls := slices.Clone((*nodes)[first:])
	for i := range calls {
		(*nodes)[first+i] = calls[i%n*(len(calls)/n)+i/n]
	}
}

func (x *x86) label(name string) {
	x.Label(name)
	x.lastLabel = name
}

func (x *x86) jump(label string) { x.JMP(avo.LabelRef(label)) }

func (x *x86) jumpIfAbove(s scalar, limit int, label string) {
	x.CMPQ(r(s), avo.I32(limit))
	x.JG(avo.LabelRef(label))
}

func (x *x86) jumpIfZero(s scalar, label string) {
	x.TESTQ(r(s), r(s))
	x.JZ(avo.LabelRef(label))
}

func (x *x86) countDown(s scalar, label string) {
	if label == x.lastLabel {
		x.innermost = append(x.innermost, label+":\n")
	}
	x.DECQ(r(s))
	x.JNZ(avo.LabelRef(label))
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

func (x *x86) newScalar(n int) scalar      { return x.intoScalar(x.MOVQ, avo.I32(n)) }
func (x *x86) pointer(a address) scalar    { return x.intoScalar(x.LEAQ, mem(a)) }
func (x *x86) loadScalar(a address) scalar { return x.intoScalar(x.MOVQ, mem(a)) }
func (x *x86) loadUint16(a address) scalar { return x.intoScalar(x.MOVWQZX, mem(a)) }
func (x *x86) copyScalar(s scalar) scalar  { return x.intoScalar(x.MOVQ, r(s)) }
func (x *x86) addScalar(dst, s scalar)     { x.ADDQ(r(s), r(dst)) }
func (x *x86) subScalar(dst, s scalar)     { x.SUBQ(r(s), r(dst)) }
func (x *x86) mulScalar(dst, s scalar)     { x.IMULQ(r(s), r(dst)) }
func (x *x86) addNumber(dst scalar, n int) { x.ADDQ(avo.I32(n), r(dst)) }

func (x *x86) storeScalar(a address, s scalar) { x.MOVQ(r(s), mem(a)) }
func (x *x86) setScalar(dst scalar, a address) { x.LEAQ(mem(a), r(dst)) }
func (x *x86) prefetch(a address)              { x.PREFETCHT1(mem(a)) }

func (x *x86) shiftScalar(dst scalar, left int) {
	if left < 0 {
		x.SHRQ(avo.U8(-left), r(dst))
	} else {
		x.SHLQ(avo.U8(left), r(dst))
	}
}

func (x *x86) bitField(s scalar, from, bits, to int) scalar {
	dst := x.GP64()
	x.RORXQ(avo.U8((from-to)&63), r(s), dst)
	x.ANDL(avo.U32((1<<bits-1)<<to), dst.As32())
	return dst
}

func (x *x86) isAVX512() bool { return x.lanes == 16 }

func (x *x86) newVector() vector {
	if x.isAVX512() {
		return x.ZMM()
	}
	return x.YMM()
}

// source returns a vector as an instruction's last source, which may be in memory.
func (x *x86) source(v vector) avo.Op {
	switch v := v.(type) {
	case constant:
		words := collect(x.lanes, v)
		if x.isAVX512() && slices.Min(words) == slices.Max(words) {
			return constantAt(x.constants.offset(words[0])).Offset(embedded)
		}
		return constantAt(x.constants.offset(words...))
	case address:
		if v.only != nil {
			return r(x.load(v))
		}
		return mem(v)
	}
	return r(v)
}

// embedded, added to its offset, marks an operand that AVX-512 is to broadcast
// from one word. avo has other methods for such instructions, and the mark
// spares the backend a choice between them at every use.
const embedded = 1 << 30

// embedBroadcasts is a pass that rewrites the instructions on embedded operands.
func embedBroadcasts(in *ir.Instruction) error {
	for i, operand := range in.Operands {
		if m, ok := operand.(avo.Mem); ok && m.Disp > embedded/2 {
			in.Operands[i] = m.Offset(-embedded)
			if in.Opcode == "VMOVUPS" {
				in.Opcode = "VBROADCASTSS"
			} else {
				in.Suffixes = []string{"BCST"}
			}
		}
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

func (x *x86) move(dst, v vector) {
	if c, ok := v.(constant); ok && slices.Max(collect(x.lanes, c)) == 0 {
		x.VXORPS(r(dst), r(dst), r(dst))
	} else {
		x.VMOVUPS(x.source(v), r(dst))
	}
}

func (x *x86) load(a address) vector {
	dst := x.newVector()
	switch {
	case a.only == nil:
		x.VMOVUPS(mem(a), r(dst))
	case x.isAVX512():
		x.VMOVUPS_Z(mem(a), r(a.only), r(dst))
	default:
		x.VMASKMOVPS(mem(a), r(a.only), r(dst))
	}
	return dst
}

func (x *x86) store(a address, v vector) {
	switch {
	case a.only == nil:
		x.VMOVUPS(r(v), mem(a))
	case x.isAVX512():
		x.VMOVUPS(r(v), r(a.only), mem(a))
	default:
		x.VMASKMOVPS(r(v), r(a.only), mem(a))
	}
}

// lowBits returns a scalar with so many of its lowest bits set.
func (x *x86) lowBits(count scalar) reg.GPVirtual {
	bits := x.newScalar(-1).(reg.GPVirtual)
	x.BZHIQ(r(count), bits, bits)
	return bits
}

func (x *x86) broadcast(a address) vector       { return x.into(x.VBROADCASTSS, mem(a)) }
func (x *x86) broadcastDouble(a address) vector { return x.into(x.VBROADCASTSD, mem(a)) }
func (x *x86) loadFactor(a address) vector      { return x.broadcast(a) }
func (x *x86) loadWidened(a address) vector     { return x.into(x.VCVTPS2PD, mem(a)) }
func (x *x86) scaleAndAdd(dst, a, b vector)     { x.VFMADD213PS(x.source(b), r(a), r(dst)) }

func (x *x86) addProduct(dst, a, b vector) {
	if _, inRegister := b.(reg.Register); inRegister {
		a, b = b, a
	}
	x.VFMADD231PS(x.source(b), x.inRegister(a), r(dst))
}

func (x *x86) apply(o op, dst vector, sources ...vector) {
	operands := []avo.Op{x.source(sources[len(sources)-1])}
	if len(sources) == 2 {
		operands = append(operands, x.inRegister(sources[0]))
	}
	o.x86(x.Context, append(operands, r(dst))...)
}

// transposeBlock loads rows i and i+4 into the halves of a 256-bit register, so
// that what remains is a 4×4 transposition within each half.
func (x *x86) transposeBlock(dst, src []address) {
	var rows, pairs [4]reg.VecVirtual
	for i := range rows {
		rows[i], pairs[i] = x.YMM(), x.YMM()
		x.VMOVUPS(mem(src[i]), rows[i].AsX())
		x.VINSERTF128(avo.U8(1), mem(src[i+4]), rows[i], rows[i])
	}
	for i := 0; i < 4; i += 2 {
		x.VUNPCKLPS(rows[i+1], rows[i], pairs[i])
		x.VUNPCKHPS(rows[i+1], rows[i], pairs[i+1])
	}
	for j, to := range dst {
		column := x.YMM()
		x.VSHUFPS([]avo.U8{0x44, 0xee}[j%2], pairs[j/2+2], pairs[j/2], column)
		x.VMOVUPS(column, mem(to))
	}
}

func (x *x86) shift(v vector, left int) vector {
	if left < 0 {
		return x.into(x.VPSRLD, avo.U8(-left), r(v))
	}
	return x.into(x.VPSLLD, avo.U8(left), r(v))
}

func (x *x86) shiftSigned(v vector, right int) vector { return x.into(x.VPSRAD, avo.U8(right), r(v)) }

func (x *x86) shiftWords(v vector, left int) vector {
	if left < 0 {
		return x.into(x.VPSRLQ, avo.U8(-left), r(v))
	}
	return x.into(x.VPSLLQ, avo.U8(left), r(v))
}

func (x *x86) swapWords(v vector, distance int) vector {
	const swapHalves = avo.U8(0x4e)
	switch distance {
	case 1:
		return x.into(x.VPSHUFD, swapHalves, r(v))
	case 2:
		return x.into(x.VPERMQ, swapHalves, r(v))
	}
	return x.into(x.VSHUFI64X2, swapHalves, r(v), r(v))
}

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
