package main

import "fmt"

// neon makes a vector of eight lanes from a pair of registers. Masks are vectors,
// as in avx2, and a prefix is the number of its lanes.
type neon struct {
	arm64
	constants *constants
}

func newNEON(c *constants) backend { return &neon{constants: c} }

var (
	fmla          = instruction{"FMLA.4S", 0x4e20cc00}
	fcmgt         = instruction{"FCMGT.4S", 0x6ea0e400}
	fmlaByElement = instruction{"FMLA.4S by element 0", 0x4f801000}
	fcmgtDouble   = instruction{"FCMGT.2D", 0x6ee0e400}
	fcmeq         = instruction{"FCMEQ.4S", 0x4e20e400}
	cmtst         = instruction{"CMTST.4S", 0x4ea08c00}
	bsl           = instruction{"BSL.16B", 0x6e601c00}
	faddp         = instruction{"FADDP.4S", 0x6e20d400}
	swapInside    = instruction{"EXT.16B #8", 0x6e004000}
	addv          = instruction{"ADDV.4S", 0x4eb1b800}
	fcvtl         = instruction{"FCVTL.2D", 0x0e617800}
	fcvtl2        = instruction{"FCVTL2.2D", 0x4e617800}
	fcvtn         = instruction{"FCVTN.2S", 0x0e616800}
	fcvtn2        = instruction{"FCVTN2.4S", 0x4e616800}

	// These interleave the low halves of two registers, or the high ones.
	zipFloats = [2]instruction{{"ZIP1.4S", 0x4e803800}, {"ZIP2.4S", 0x4e807800}}
	zipPairs  = [2]instruction{{"ZIP1.2D", 0x4ec03800}, {"ZIP2.2D", 0x4ec07800}}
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
func (n *neon) both(in instruction, operands ...vector) vector {
	operands = collect(len(operands), func(i int) vector { return n.inRegister(operands[i]) })
	for _, half := range halves {
		n.encode(in, collect(len(operands), func(i int) register { return half(operands[i]) })...)
	}
	return operands[0]
}

func (n *neon) newVector() vector { return n.newRegister(vectorPairs) }

func (n *neon) apply(o op, dst vector, sources ...vector) {
	n.both(o.neon, append([]vector{dst}, sources...)...)
}

// factor is a float in the lowest lane of a register.
type factor register

func (n *neon) loadFactor(a address) vector {
	dst := lowHalf(n.newVector())
	if a.scale == 1 {
		n.emit("FMOVS (R%d)(R%d), F%d", n.pointer(address{base: a.base, field: a.field, offset: a.offset}), a.index, dst)
	} else {
		n.emit("FMOVS (R%d), F%d", n.pointer(a), dst)
	}
	return factor(dst)
}

func (n *neon) addProduct(dst, a, b vector) {
	f, isFactor := b.(factor)
	if !isFactor {
		n.both(fmla, dst, a, b)
		return
	}
	a = n.inRegister(a)
	for _, half := range halves {
		n.encode(fmlaByElement, half(dst), half(a), register(f))
	}
}

func (n *neon) less(a, b vector) mask        { return n.both(fcmgt, n.newVector(), b, a) }
func (n *neon) equal(a, b vector) mask       { return n.both(fcmeq, n.newVector(), a, b) }
func (n *neon) differ(a, b mask) mask        { return n.both(xor.neon, n.newVector(), a, b) }
func (n *neon) keep(m mask, v vector) vector { return n.both(and.neon, n.newVector(), m, v) }

func (n *neon) keepIfLessDouble(a, b, v vector) vector {
	return n.keep(n.both(fcmgtDouble, n.newVector(), b, a), v)
}

func (n *neon) choose(m mask, yes, no vector) vector {
	dst := n.newVector()
	n.move(dst, m)
	return n.both(bsl, dst, yes, no)
}

func (n *neon) load(a address) vector { return n.inRegister(a) }

func (n *neon) loadInto(dst vector, a address) {
	if a.only != nil {
		n.move(dst, number(0))
	}
	n.transfer(a, dst, "FLDPQ %s(R%%[1]d), (F%%[2]d, F%%[3]d)", "VLD1.P 4(R%%[1]d), V%%[2]d.S[%d]")
}

func (n *neon) store(a address, v vector) {
	n.transfer(a, v, "FSTPQ (F%%[2]d, F%%[3]d), %s(R%%[1]d)", "VST1.P V%%[2]d.S[%d], 4(R%%[1]d)")
}

func (n *neon) firstLanes(count scalar) prefix { return count }

// transfer loads or stores v. NEON has no masks, so a prefix short of the whole
// vector goes lane by lane. The formats take an offset and a lane, and then the
// pointer and the registers.
func (n *neon) transfer(a address, v vector, wholeFormat, laneFormat string) {
	if a.only != nil {
		whole, done := fmt.Sprint("whole", len(n.lines)), fmt.Sprint("moved", len(n.lines))
		n.jumpIfAbove(a.only, 7, whole)
		pointer := n.copyScalar(n.pointer(a))
		for l := range 7 {
			n.emit(fmt.Sprintf(laneFormat, l%4), pointer, halves[l/4](v))
			n.emit(fmt.Sprintf("CMP $%d, R%%d", l+1), a.only)
			n.branch("BEQ", done)
		}
		n.label(whole)
		defer n.label(done)
	}
	base, offset := n.locate(a)
	n.emit(fmt.Sprintf(wholeFormat, offset), base, lowHalf(v), highHalf(v))
}

func (n *neon) loadWidened(a address) vector {
	floats := lowHalf(n.newVector())
	n.emit("FMOVQ (R%d), F%d", n.pointer(a), floats)
	return n.widenHalf(floats)
}

// transposeBlock loads rows i and i+4 into a pair, so that what remains is a 4×4
// transposition within each half.
func (n *neon) transposeBlock(dst, src []address) {
	rows := collect(4, func(int) vector { return n.newVector() })
	for i, from := range src {
		n.emit("FMOVQ (R%d), F%d", n.pointer(from), halves[i/4](rows[i%4]))
	}
	pairs := collect(4, func(i int) vector { return n.both(zipFloats[i%2], n.newVector(), rows[i&2], rows[i&2+1]) })
	for j, to := range dst {
		n.store(to, n.both(zipPairs[j%2], n.newVector(), pairs[j/2], pairs[j/2+2]))
	}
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
	switch v.(type) {
	case constant, address:
		dst := n.newVector()
		n.move(dst, v)
		return dst
	}
	return v
}

func (n *neon) move(dst, v vector) {
	switch v := v.(type) {
	case constant:
		for h, half := range halves {
			offset := n.constants.offset(collect(8, v)[4*h:][:4]...)
			n.emit(fmt.Sprintf("FMOVQ %d(%s), F%%d", offset, constantsRegister), half(dst))
		}
	case address:
		n.loadInto(dst, v)
	default:
		n.both(or.neon, dst, v, v)
	}
}

func (n *neon) scaleAndAdd(dst, a, b vector) {
	sum := n.newVector()
	n.move(sum, b)
	n.addProduct(sum, dst, a)
	n.move(dst, sum)
}

func (n *neon) addWhere(m mask, dst, v vector) { n.apply(addInt, dst, dst, n.keep(m, v)) }

func (n *neon) shift(v vector, left int) vector { return n.shiftLanes(v, left, "S4") }

func (n *neon) shiftWords(v vector, left int) vector { return n.shiftLanes(v, left, "D2") }

func (n *neon) swapWords(v vector, distance int) vector {
	dst := n.newVector()
	if distance == 1 {
		return n.both(swapInside, dst, v, v)
	}
	n.encode(or.neon, lowHalf(dst), highHalf(v), highHalf(v))
	n.encode(or.neon, highHalf(dst), lowHalf(v), lowHalf(v))
	return dst
}

func (n *neon) shiftLanes(v vector, left int, arrangement string) vector {
	dst, name := n.newVector(), fmt.Sprintf("VSHL $%d", left)
	if left < 0 {
		name = fmt.Sprintf("VUSHR $%d", -left)
	}
	for _, half := range halves {
		n.emit(name+", V%d."+arrangement+", V%d."+arrangement, half(v), half(dst))
	}
	return dst
}

func (n *neon) shiftSigned(v vector, right int) vector {
	return n.both(instruction{fmt.Sprintf("SSHR.4S #%d", right), 0x4f000400 | uint32(64-right)<<16}, n.newVector(), v)
}

func (n *neon) widen(v vector) (low, high vector) {
	return n.widenHalf(lowHalf(v)), n.widenHalf(highHalf(v))
}

func (n *neon) widenHalf(floats register) vector {
	dst := n.newVector()
	n.encode(fcvtl, lowHalf(dst), floats)
	n.encode(fcvtl2, highHalf(dst), floats)
	return dst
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
	n.encode(add.neon, sum, lowHalf(v), highHalf(v))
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
	n.encode(or.neon, bits, bits, highHalf(own))
	n.encode(addv, bits, bits)
	n.emit("VST1 V%d.B[0], (R%d)", bits, n.pointer(a))
}
