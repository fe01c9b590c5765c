package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Virtual registers, of whatever type the backend likes.
type (
	scalar any // 64 bits
	vector any // level.width lanes of 32 bits, or half as many of 64
	mask   any // a truth value for each lane
	prefix any // the first few lanes of a vector
)

// address is base + index·scale + the offset of field + offset, in bytes.
type address struct {
	base, index scalar
	scale       int
	field       string
	offset      int
	only        prefix // unless nil, a vector's other lanes are not touched, and load as 0
}

func at(base scalar, offset int) address { return address{base: base, offset: offset} }

// A constant, like an address, is a vector that stays in memory. A backend takes
// either in place of a register that it only reads, and loads it if it must.
type constant func(lane int) uint32

func word(bits uint32) constant { return func(int) uint32 { return bits } }

func number(x float64) constant { return word(math.Float32bits(float32(x))) }

// backend emits instructions. Methods that return a register return a new one.
type backend interface {
	begin(name string) (args scalar)
	end()
	text() (string, error)

	// interleave may mix the instructions of n calls of body, which do the same to
	// different data, and neither branch nor change what another one reads.
	interleave(n int, body func(i int))

	label(name string)
	jump(label string)
	jumpIfAbove(s scalar, limit int, label string) // signed
	jumpIfZero(s scalar, label string)
	countDown(s scalar, label string) // subtracts 1, and jumps unless that leaves 0

	newScalar(n int) scalar
	pointer(a address) scalar        // may be a.base, so it is not to be changed
	setScalar(dst scalar, a address) // to the address itself
	loadScalar(a address) scalar
	loadUint16(a address) scalar
	bitField(s scalar, from, bits, to int) scalar // so many bits of s, moved, and zeros around them
	storeScalar(a address, s scalar)
	copyScalar(s scalar) scalar
	addScalar(dst, s scalar)
	subScalar(dst, s scalar)
	mulScalar(dst, s scalar)
	addNumber(dst scalar, n int)
	shiftScalar(dst scalar, left int) // a negative count shifts right
	prefetch(a address)               // into the second-level cache

	newVector() vector
	move(dst, v vector)
	load(a address) vector
	store(a address, v vector)
	broadcast(a address) vector
	broadcastDouble(a address) vector
	loadFactor(a address) vector       // a cheaper broadcast, which serves only as the b of addProduct
	loadWidened(a address) vector      // half a vector of float32, as float64
	firstLanes(count scalar) prefix    // uses up count, which is from 1 to the width
	transposeBlock(dst, src []address) // eight rows of four floats into four rows of eight

	apply(o op, dst vector, sources ...vector)
	addProduct(dst, a, b vector)     // dst + a·b, fused
	scaleAndAdd(dst, a, b vector)    // dst·a + b, fused
	shift(v vector, left int) vector // a negative count shifts right, unsigned
	shiftSigned(v vector, right int) vector
	shiftWords(v vector, left int) vector    // as shift, on lanes of 64 bits
	swapWords(v vector, distance int) vector // exchanges lanes i and i^distance of 64 bits
	widen(v vector) (low, high vector)
	narrow(low, high vector) vector
	addTotal(a address, v vector) // adds all lanes to a float64

	less(a, b vector) mask
	equal(a, b vector) mask
	differ(a, b mask) mask
	choose(m mask, yes, no vector) vector
	keep(m mask, v vector) vector           // 0 where m is false
	keepIfLessDouble(a, b, v vector) vector // 0 in the float64 lanes where a < b is false
	addWhere(m mask, dst, v vector)         // integers
	loadMask(a address) mask                // from a bit for each lane
	storeMask(a address, m mask)
}

// constants is a read-only table in the assembly file.
type constants struct{ words []uint32 }

const constantsSymbol = "constants"

// offset returns the place of the words in bytes, a multiple of their size.
func (c *constants) offset(words ...uint32) int {
	n := len(words)
	for i := 0; i+n <= len(c.words); i += n {
		if slices.Equal(c.words[i:i+n], words) {
			return 4 * i
		}
	}
	for len(c.words)%n != 0 {
		c.words = append(c.words, 0)
	}
	c.words = append(c.words, words...)
	return 4 * (len(c.words) - n)
}

func (c *constants) text() string {
	var b strings.Builder
	for i, word := range c.words {
		fmt.Fprintf(&b, "DATA %s<>+%d(SB)/4, $0x%08x\n", constantsSymbol, 4*i, word)
	}
	fmt.Fprintf(&b, "GLOBL %s<>(SB), RODATA|NOPTR, $%d\n", constantsSymbol, 4*len(c.words))
	return b.String()
}

var (
	laneBit    = constant(func(l int) uint32 { return 1 << l })
	laneNumber = constant(func(l int) uint32 { return uint32(l) })
)
