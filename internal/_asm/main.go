// Command _asm generates the assembly of internal/kernel and internal/simd.
//
// Each routine is written once, in a file named after its package, as calls on
// a program. A backend turns those calls into the instructions of one level.
//
// A routine takes a pointer to a struct, which its package documents beside the
// portable twin, and finds the fields through go_asm.h. It has no declaration in
// Go. Each package has a type kernelSet and, for each level, a variable of that
// type, which the assembly fills in with sizes and with isa.Routine addresses.
// So a new routine needs a field in that type and a line in a list below.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

//go:generate go run .

// level is a backend and the sizes that suit its registers.
type level struct {
	name, arch string
	newBackend func(constants *constants) backend
	width      int // lanes in a vector

	batch       int // vectors that go through a long formula together
	normalBatch int // and through that of normal numbers, which needs more registers

	stripSums     int // sums that multiply keeps in registers
	stripVectors  int // vectors in its widest strip
	raggedVectors int // and in the widest that may end in a partial one, which only AVX-512 reads at full speed
}

var levels = []level{
	{
		name: "AVX512", arch: "amd64", newBackend: newAVX512, width: 16, batch: 4, normalBatch: 4,
		stripSums: 24, stripVectors: 4, raggedVectors: 4,
	},
	{
		name: "AVX2", arch: "amd64", newBackend: newAVX2, width: 8, batch: 3, normalBatch: 2,
		stripSums: 12, stripVectors: 2, raggedVectors: 1,
	},
	{
		// A vector is two registers, so multiply has 24 for sums, 4 for B and one for A.
		name: "NEON", arch: "arm64", newBackend: newNEON, width: 8, batch: 2, normalBatch: 2,
		stripSums: 12, stripVectors: 2, raggedVectors: 1,
	},
}

// routine is a function of a pointer to the struct named args. It fills the field of its name.
type routine struct {
	name, args string
	body       func(*program)
}

// size is a field of type int.
type size struct {
	name  string
	value int
}

// target is a package, with the fields of its kernelSet. The assembler wants
// them in the order of their declaration.
type target struct {
	name     string
	accuracy accuracy
	sizes    []size
	routines []routine
}

func kernelTarget(l level) target {
	t := target{
		name:     "kernel",
		accuracy: accuracy{lowest: -87, expDegree: 7, logDegree: 4},
		sizes:    []size{{"width", l.width}},
		routines: []routine{
			{"narrow", "narrowing", narrow},
			{"transposeBits", "bitTile", transposeBits},
			{"measure", "quantizing", measure},
			{"quantizeFine", "quantizing", quantize(false)},
			{"quantizeCoarse", "quantizing", quantize(true)},
			{"lookUp", "summing", lookUp},
			{"addRows", "summing", takeRows(addInt)},
			{"subtractRows", "summing", takeRows(subInt)},
			{"decodeFine", "decoding", decodeFine},
			{"decodeCoarse", "decoding", decodeCoarse},
			{"drawCoarse", "decoding", drawCoarse},
			{"fineDot", "dotting", fineDot},
			{"expand", "column", expand},
			{"drawBinary", "column", drawBinary},
			{"drawOneHot", "column", drawOneHot},
			{"drawNormal", "column", drawNormal},
			{"sigmoid", "column", sigmoidColumn},
			{"softmax", "column", softmaxColumn},
			{"linear", "column", linear},
			{"square", "column", square},
			{"softplus", "column", softplus},
			{"logSumExp", "column", logSumExp},
			{"dotBits", "column", sumUnits(bitsOperand, fieldFactor)},
			{"dotFloats", "column", sumUnits(floatsOperand, fieldFactor)},
			{"projectBits", "column", sumUnits(bitsOperand, gainFactor)},
			{"projectFloats", "column", sumUnits(floatsOperand, gainFactor)},
			{"sumBits", "column", sumLanes(bitsOperand)},
			{"sumFloats", "column", sumLanes(floatsOperand)},
		},
	}
	if l.name != "AVX512" { // which uses AVX2's; see kernel.Machine.narrowVectors
		t.routines = append(t.routines, []routine{
			{"drawRectified", "column", drawRectified},
			{"meanRectified", "column", meanRectified},
			{"logNormRectified", "column", logNormRectified},
		}...)
	}
	return t
}

func simdTarget(l level) target {
	t := target{
		name:     "simd",
		accuracy: accuracy{lowest: -116, expDegree: 6, logDegree: 3},
		sizes:    []size{{"width", l.width}, {"stripVectors", l.stripVectors}, {"raggedVectors", l.raggedVectors}},
		routines: []routine{
			{"multiply", "stripArgs", multiply},
			{"transpose", "transposeArgs", transpose},
			{"softmax", "softmaxArgs", softmaxBlocks(false)},
			{"softmaxTail", "softmaxArgs", softmaxBlocks(true)},
			{"sigmoid", "sigmoidArgs", sigmoidRow},
			{"addScaled", "addScaledArgs", addScaled},
			{"weightedSum", "weightedSumArgs", weightedSum},
			{"penalize", "penalizeArgs", penalize},
			{"adam", "adamArgs", adam},
		},
	}
	if l.width < panelLanes { // AVX-512 uses AVX2's; see simd.panelKernels
		t.routines = append(t.routines, []routine{
			{"combine", "panelArgs", combine},
			{"affine", "panelArgs", affine},
			{"dot", "panelArgs", dot},
			{"maxDistance", "panelArgs", maxDistance},
			{"mulBlocks", "panelArgs", mulBlocks},
			{"center", "panelArgs", center},
		}...)
	}
	return t
}

const header = `// Code generated by internal/_asm. DO NOT EDIT.

//go:build !purego

#include "go_asm.h"
#include "textflag.h"

`

func main() {
	for _, l := range levels {
		for _, t := range []target{kernelTarget(l), simdTarget(l)} {
			if err := t.write(l); err != nil {
				log.Fatalf("%s for %s: %v", t.name, l.name, err)
			}
		}
	}
}

func (t target) write(l level) error {
	table := new(constants)
	b := l.newBackend(table)
	p := &program{backend: b, level: l, accuracy: t.accuracy}
	for _, r := range t.routines {
		p.args, p.argsType = b.begin(r.symbol(l)), r.args
		r.body(p)
		b.end()
	}
	code, err := b.text()
	if err != nil {
		return err
	}
	path := filepath.Join("..", t.name, strings.ToLower(l.name)+"_"+l.arch+".s")
	return os.WriteFile(path, []byte(header+t.kernelSet(l)+"\n"+code+"\n"+table.text()), 0o644)
}

// symbol is local to the file, and so needs no declaration.
func (r routine) symbol(l level) string { return r.name + l.name + "<>" }

// kernelSet defines the level's variable.
func (t target) kernelSet(l level) string {
	var b strings.Builder
	variable := "·" + strings.ToLower(l.name) + "Kernels"
	for _, s := range t.sizes {
		fmt.Fprintf(&b, "DATA %s+kernelSet_%s(SB)/8, $%d\n", variable, s.name, s.value)
	}
	for _, r := range t.routines {
		fmt.Fprintf(&b, "DATA %s+kernelSet_%s(SB)/8, $·%s(SB)\n", variable, r.name, r.symbol(l))
	}
	fmt.Fprintf(&b, "GLOBL %s(SB), RODATA, $kernelSet__size\n", variable)
	return b.String()
}
