package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// arm64 does for the neon backend what avo does for the others: it lists
// instructions on virtual registers, and then finds real ones for them.
type arm64 struct {
	done     strings.Builder
	err      error
	lines    []line // of the current function
	virtuals []*virtual
	labels   map[string]int
}

// line is an instruction, to be printed once its registers have numbers.
type line struct {
	registers []register
	print     func(numbers []any) string
}

// bank is the numbers that a kind of virtual register may get.
type bank struct{ count, step int }

var (
	scalars     = bank{18, 1} // R0 … R17
	vectorPairs = bank{16, 2}
)

const constantsRegister = "R19"

// virtual is in use from line first to line last.
type virtual struct {
	bank        bank
	first, last int
	number      int
}

// register is a scalar, or one half of a pair.
type register struct {
	*virtual
	half int
}

func (a *arm64) newRegister(b bank) register {
	v := &virtual{bank: b, first: -1}
	a.virtuals = append(a.virtuals, v)
	return register{virtual: v}
}

func (a *arm64) emitFunc(registers []register, format func(numbers []any) string) {
	for _, r := range registers {
		if r.first < 0 {
			r.first = len(a.lines)
		}
		r.last = len(a.lines)
	}
	a.lines = append(a.lines, line{registers, format})
}

// emit takes a format with a %d for each register.
func (a *arm64) emit(format string, registers ...any) {
	a.emitFunc(collect(len(registers), func(i int) register { return registers[i].(register) }),
		func(numbers []any) string { return fmt.Sprintf(format, numbers...) })
}

func (a *arm64) begin(name string) scalar {
	a.lines, a.virtuals, a.labels = nil, nil, map[string]int{}
	fmt.Fprintf(&a.done, "TEXT ·%s(SB), NOSPLIT, $0-8\n", name)
	args := a.newRegister(scalars)
	a.emit("MOVD args+0(FP), R%d", args)
	a.emit("MOVD $" + constantsSymbol + "<>(SB), " + constantsRegister)
	return args
}

func (a *arm64) end() {
	a.emit("RET")
	a.err = errors.Join(a.err, a.allocate())
	for _, l := range a.lines {
		text := l.print(collect(len(l.registers), func(i int) any { return l.registers[i].number + l.registers[i].half }))
		if !strings.HasSuffix(text, ":") {
			text = "\t" + text
		}
		a.done.WriteString(text + "\n")
	}
	a.done.WriteString("\n")
}

// allocate is a linear scan. A register is not reused on the line of its last
// use, so a result never overwrites a source that its other half still needs.
func (a *arm64) allocate() error {
	slices.SortStableFunc(a.virtuals, func(v, w *virtual) int { return v.first - w.first })
	freeFrom := map[bank][]int{scalars: make([]int, scalars.count), vectorPairs: make([]int, vectorPairs.count)}
	for _, v := range a.virtuals {
		i := slices.IndexFunc(freeFrom[v.bank], func(line int) bool { return line <= v.first })
		if i < 0 {
			return fmt.Errorf("out of registers at instruction %d", v.first)
		}
		v.number, freeFrom[v.bank][i] = i*v.bank.step, v.last+1
	}
	return nil
}

func (a *arm64) text() (string, error) { return strings.TrimSuffix(a.done.String(), "\n"), a.err }

// interleave mixes nothing: the halves of each vector already alternate, and there
// are no registers for more.
func (a *arm64) interleave(n int, body func(int)) {
	for i := range n {
		body(i)
	}
}

func (a *arm64) label(name string) {
	a.labels[name] = len(a.lines)
	a.emit(name + ":")
}

func (a *arm64) jump(label string) { a.branch("B", label) }

func (a *arm64) jumpIfAbove(s scalar, limit int, label string) {
	a.emit(fmt.Sprintf("CMP $%d, R%%d", limit), s)
	a.branch("BGT", label)
}

func (a *arm64) jumpIfZero(s scalar, label string) {
	a.emit("CMP $0, R%d", s)
	a.branch("BEQ", label)
}

func (a *arm64) countDown(s scalar, label string) {
	a.emit("SUBS $1, R%d", s)
	a.branch("BNE", label)
}

// branch keeps whatever enters a loop in use until the loop's end.
func (a *arm64) branch(name, label string) {
	if top, backward := a.labels[label]; backward {
		for _, v := range a.virtuals {
			if v.first < top && v.last > top {
				v.last = len(a.lines)
			}
		}
	}
	a.emit(name + " " + label)
}

// locate reduces an address to a register and an offset.
func (a *arm64) locate(to address) (base scalar, offset string) {
	base, offset = to.base, fmt.Sprint(to.offset)
	if to.index != nil {
		base = a.newRegister(scalars)
		shift := map[int]string{1: "", 2: "<<1", 4: "<<2", 8: "<<3"}[to.scale]
		a.emit("ADD R%d"+shift+", R%d, R%d", to.index, to.base, base)
	}
	if to.field != "" {
		offset = "(" + to.field + "+" + offset + ")"
	}
	return base, offset
}

// pointer reduces an address to a register.
func (a *arm64) pointer(to address) scalar {
	base, offset := a.locate(to)
	if offset == "0" {
		return base
	}
	return a.intoScalar("ADD $"+offset+", R%d, R%d", base)
}

// intoScalar emits an instruction from a source to a new register.
func (a *arm64) intoScalar(format string, source scalar) scalar {
	dst := a.newRegister(scalars)
	a.emit(format, source, dst)
	return dst
}

func (a *arm64) newScalar(n int) scalar {
	dst := a.newRegister(scalars)
	a.emit(fmt.Sprintf("MOVD $%d, R%%d", n), dst)
	return dst
}

func (a *arm64) setScalar(dst scalar, to address) { a.emit("MOVD R%d, R%d", a.pointer(to), dst) }

func (a *arm64) storeScalar(to address, s scalar) { a.emit("MOVD R%d, (R%d)", s, a.pointer(to)) }

func (a *arm64) loadWith(name string, from address) scalar {
	base, offset := a.locate(from)
	return a.intoScalar(name+" "+offset+"(R%d), R%d", base)
}

func (a *arm64) loadScalar(from address) scalar { return a.loadWith("MOVD", from) }
func (a *arm64) loadUint16(from address) scalar { return a.loadWith("MOVHU", from) }
func (a *arm64) copyScalar(s scalar) scalar     { return a.intoScalar("MOVD R%d, R%d", s) }
func (a *arm64) addScalar(dst, s scalar)        { a.emit("ADD R%d, R%d", s, dst) }
func (a *arm64) subScalar(dst, s scalar)        { a.emit("SUB R%d, R%d", s, dst) }
func (a *arm64) mulScalar(dst, s scalar)        { a.emit("MUL R%d, R%d", s, dst) }

func (a *arm64) bitField(s scalar, from, bits, to int) scalar {
	dst := a.intoScalar(fmt.Sprintf("ROR $%d, R%%d, R%%d", (from-to)&63), s)
	a.emit(fmt.Sprintf("AND $%d, R%%d", (1<<bits-1)<<to), dst)
	return dst
}

func (a *arm64) prefetch(from address) { a.emit("PRFM (R%d), PLDL2KEEP", a.pointer(from)) }

func (a *arm64) addNumber(dst scalar, n int) { a.signed("ADD", "SUB", dst, n) }

func (a *arm64) shiftScalar(dst scalar, left int) { a.signed("LSL", "LSR", dst, left) }

// signed emits one of two instructions, by the sign of n.
func (a *arm64) signed(name, opposite string, dst scalar, n int) {
	if n < 0 {
		name, n = opposite, -n
	}
	a.emit(fmt.Sprintf("%s $%d, R%%d", name, n), dst)
}
