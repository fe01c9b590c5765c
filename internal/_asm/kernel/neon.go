package main

import "fmt"

// neon makes a vector of eight lanes from a pair of registers, which is also
// what TBL takes as a table of eight floats. Masks are vectors, as in avx2.
type neon struct {
	arm64
	constants *constants
}

func newNEON(c *constants) backend { return &neon{constants: c} }

// instruction is one that Go's assembler may not know, with its encoding for
// register 0 in every place.
type instruction struct {
	name   string
	opcode uint32
}

var neonOps = map[op]instruction{
	add: {"FADD.4S", 0x4e20d400}, sub: {"FSUB.4S", 0x4ea0d400}, mul: {"FMUL.4S", 0x6e20dc00}, div: {"FDIV.4S", 0x6e20fc00},
	maximum: {"FMAX.4S", 0x4e20f400}, minimum: {"FMIN.4S", 0x4ea0f400},
	addDouble: {"FADD.2D", 0x4e60d400}, mulDouble: {"FMUL.2D", 0x6e60dc00},
	addInt: {"ADD.4S", 0x4ea08400}, mulInt: {"MUL.4S", 0x4ea09c00},
	and: {"AND.16B", 0x4e201c00}, or: {"ORR.16B", 0x4ea01c00}, xor: {"EOR.16B", 0x6e201c00},
}

var (
	fmla   = instruction{"FMLA.4S", 0x4e20cc00}
	fcmgt  = instruction{"FCMGT.4S", 0x6ea0e400}
	fcmeq  = instruction{"FCMEQ.4S", 0x4e20e400}
	cmtst  = instruction{"CMTST.4S", 0x4ea08c00}
	bsl    = instruction{"BSL.16B", 0x6e601c00}
	faddp  = instruction{"FADDP.4S", 0x6e20d400}
	tbl2   = instruction{"TBL2.16B", 0x4e002000}
	fsqrt  = instruction{"FSQRT.4S", 0x6ea1f800}
	scvtf  = instruction{"SCVTF.4S", 0x4e21d800}
	addv   = instruction{"ADDV.4S", 0x4eb1b800}
	fcvtl  = instruction{"FCVTL.2D", 0x0e617800}
	fcvtl2 = instruction{"FCVTL2.2D", 0x4e617800}
	fcvtn  = instruction{"FCVTN.2S", 0x0e616800}
	fcvtn2 = instruction{"FCVTN2.4S", 0x4e616800}
)

// encode emits an instruction on a destination and one or two sources.
func (n *neon) encode(in instruction, operands ...register) {
	n.emitFunc(operands, func(numbers []any) string {
		word, comment := in.opcode, in.name
		for i, number := range numbers {
			word |= uint32(number.(int)) << [...]int{0, 5, 16}[i]
			comment += fmt.Sprintf(" V%d", number)
		}
		return fmt.Sprintf("WORD $0x%08x // %s", word, comment)
	})
}

func lowHalf(v any) register  { return v.(register) }
func highHalf(v any) register { return register{v.(register).virtual, 1} }

var halves = []func(any) register{lowHalf, highHalf}

// both emits an instruction for each half of its operands, and returns the first.
func (n *neon) both(in instruction, operands ...any) vector {
	operands = collect(len(operands), func(i int) any { return n.inRegister(operands[i]) })
	for _, half := range halves {
		n.encode(in, collect(len(operands), func(i int) register { return half(operands[i]) })...)
	}
	return operands[0]
}

func (n *neon) newVector() vector { return n.newRegister(vectorPairs) }

func (n *neon) apply(o op, dst, a, b vector) { n.both(neonOps[o], dst, a, b) }
func (n *neon) addProduct(dst, a, b vector)  { n.both(fmla, dst, a, b) }
func (n *neon) sqrt(v vector) vector         { return n.both(fsqrt, n.newVector(), v) }
func (n *neon) intToFloat(v vector) vector   { return n.both(scvtf, n.newVector(), v) }
func (n *neon) less(a, b vector) mask        { return n.both(fcmgt, n.newVector(), b, a) }
func (n *neon) equal(a, b vector) mask       { return n.both(fcmeq, n.newVector(), a, b) }
func (n *neon) differ(a, b mask) mask        { return n.both(neonOps[xor], n.newVector(), a, b) }
func (n *neon) keep(m mask, v vector) vector { return n.both(neonOps[and], n.newVector(), m, v) }

func (n *neon) choose(m mask, yes, no vector) vector {
	dst := n.newVector()
	n.move(dst, m)
	return n.both(bsl, dst, yes, no)
}

func (n *neon) load(a address) vector {
	dst := n.newVector()
	base, offset := n.locate(a)
	n.emit("FLDPQ "+offset+"(R%d), (F%d, F%d)", base, lowHalf(dst), highHalf(dst))
	return dst
}

func (n *neon) store(a address, v vector) {
	base, offset := n.locate(a)
	n.emit("FSTPQ (F%d, F%d), "+offset+"(R%d)", lowHalf(v), highHalf(v), base)
}

// replicate loads one element into every place of the given arrangement.
func (n *neon) replicate(a address, arrangement string) vector {
	dst, pointer := n.newVector(), n.pointer(a)
	for _, half := range halves {
		n.emit("VLD1R (R%d), [V%d."+arrangement+"]", pointer, half(dst))
	}
	return dst
}

func (n *neon) broadcast(a address) vector       { return n.replicate(a, "S4") }
func (n *neon) broadcastDouble(a address) vector { return n.replicate(a, "D2") }

// inRegister loads a vector that is in memory.
func (n *neon) inRegister(v vector) vector {
	switch v := v.(type) {
	case constant:
		dst := n.newVector()
		n.move(dst, v)
		return dst
	case everyLane:
		return n.broadcast(address(v))
	}
	return v
}

func (n *neon) move(dst, v vector) {
	lanes, inMemory := v.(constant)
	if !inMemory {
		n.both(neonOps[or], dst, v, v)
		return
	}
	for h, half := range halves {
		offset := n.constants.offset(collect(8, lanes)[4*h:][:4]...)
		n.emit(fmt.Sprintf("FMOVQ %d(%s), F%%d", offset, constantsRegister), half(dst))
	}
}

func (n *neon) scaleAndAdd(dst, a, b vector) {
	sum := n.newVector()
	n.move(sum, b)
	n.addProduct(sum, dst, a)
	n.move(dst, sum)
}

func (n *neon) addWhere(m mask, dst, v vector) { n.apply(addInt, dst, dst, n.keep(m, v)) }

func (n *neon) shift(v vector, left int) vector {
	dst, name := n.newVector(), fmt.Sprintf("VSHL $%d", left)
	if left < 0 {
		name = fmt.Sprintf("VUSHR $%d", -left)
	}
	for _, half := range halves {
		n.emit(name+", V%d.S4, V%d.S4", half(v), half(dst))
	}
	return dst
}

func (n *neon) widen(v vector) (low, high vector) {
	wide := collect(2, func(h int) vector {
		dst := n.newVector()
		n.encode(fcvtl, lowHalf(dst), halves[h](v))
		n.encode(fcvtl2, highHalf(dst), halves[h](v))
		return dst
	})
	return wide[0], wide[1]
}

func (n *neon) narrow(low, high vector) vector {
	dst := n.newVector()
	for h, wide := range []vector{low, high} {
		n.encode(fcvtn, halves[h](dst), lowHalf(wide))
		n.encode(fcvtn2, halves[h](dst), highHalf(wide))
	}
	return dst
}

func (n *neon) addTotal(a address, v vector) {
	pair, pointer := n.newVector(), n.pointer(a)
	sum, total := lowHalf(pair), highHalf(pair)
	n.encode(neonOps[add], sum, lowHalf(v), highHalf(v))
	n.encode(faddp, sum, sum, sum)
	n.encode(faddp, sum, sum, sum)
	n.emit("FCVTSD F%d, F%d", sum, sum)
	n.emit("FMOVD (R%d), F%d", pointer, total)
	n.emit("FADDD F%d, F%d", sum, total)
	n.emit("FMOVD F%d, (R%d)", total, pointer)
}

func (n *neon) loadMask(a address) mask {
	dst := n.replicate(a, "B16")
	return n.both(cmtst, dst, dst, laneBit)
}

func (n *neon) storeMask(a address, m mask) {
	own := n.keep(m, laneBit)
	bits := lowHalf(own)
	n.encode(neonOps[or], bits, bits, highHalf(own))
	n.encode(addv, bits, bits)
	n.emit("VST1 V%d.B[0], (R%d)", bits, n.pointer(a))
}

// indexCoding numbers the four bytes of an entry, as TBL moves bytes.
func (n *neon) indexCoding() (origin, step uint32) { return 0x03020100, 0x04040404 }

func (n *neon) permute(table []vector, index vector, _ bool) vector {
	dst := n.newVector()
	for _, half := range halves {
		n.encode(tbl2, half(dst), lowHalf(table[0]), half(index))
	}
	return dst
}
