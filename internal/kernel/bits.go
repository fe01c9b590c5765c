package kernel

import (
	"iter"
	"math/bits"

	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/rows"
)

// Bits is an Operand of zeros and ones.
type Bits struct {
	shape
	pitch int      // words in a panel of 64 lanes
	first int      // the unit of words at which a view starts
	words []uint64 // [lane/64][unit], with a bit for each lane; the padding is 0
}

// NewBits returns zeros.
func NewBits(units, lanes int) *Bits {
	b := new(Bits)
	b.resize(units, lanes)
	return b
}

// resize leaves the values and the padding undefined, unless b is new.
func (b *Bits) resize(units, lanes int) {
	b.shape, b.pitch = shape{units, lanes}, roundUp(units, panelLanes)+lineWords
	b.words = sized(b.words, ceilDiv(lanes, panelLanes)*b.pitch)
}

func (b *Bits) parts() (*Bits, *Floats) { return b, nil }

// from returns the words of the lane's panel, from the given unit into the padding.
func (b *Bits) from(unit, lane int) []uint64 {
	return b.words[lane/panelLanes*b.pitch:][b.first+unit : b.pitch]
}

// panel returns a word for each unit, of which the lane is bit lane%64.
func (b *Bits) panel(lane int) []uint64 { return b.from(0, lane)[:b.units] }

// tile returns 64 units of a panel.
func (b *Bits) tile(unit, lane int) *bitTile { return (*bitTile)(b.from(unit, lane)) }

// Lane implements Operand.
func (b *Bits) Lane(dst []float64, lane int) {
	b.checkLane(lane)
	checkLen("units", len(dst), b.units)
	for u, word := range b.panel(lane) {
		dst[u] = float64(int(word >> (lane & 63) & 1))
	}
}

// SetLane implements Operand. Any value but 0 is stored as 1.
func (b *Bits) SetLane(lane int, src []float64) {
	b.checkLane(lane)
	checkLen("units", len(src), b.units)
	words := b.panel(lane)
	for u, v := range src {
		words[u] = withBit(words[u], lane, bit(v != 0))
	}
}

func (b *Bits) copyLane(to int, src *Bits, from int) {
	words := b.panel(to)
	for u, word := range src.panel(from) {
		words[u] = withBit(words[u], to, word>>(from&63)&1)
	}
}

// SetPacked overwrites all lanes. They follow one another in packed, each as
// the rows.Words(units) words of a rows.Packer.
func (b *Bits) SetPacked(packed []uint64) {
	n := rows.Words(b.units)
	checkLen("words", len(packed), n*b.lanes)
	for first := 0; first < b.lanes; first += panelLanes {
		lanes := min(panelLanes, b.lanes-first)
		for w := range n {
			tile := b.tile(64*w, first)
			for l := range lanes {
				tile[l] = packed[(first+l)*n+w]
			}
			clear(tile[lanes:])
			transpose(tile)
		}
		clear(b.from(b.units, first))
	}
}

// Packed is the inverse of SetPacked.
func (b *Bits) Packed(dst []uint64) {
	n := rows.Words(b.units)
	checkLen("words", len(dst), n*b.lanes)
	for first := 0; first < b.lanes; first += panelLanes {
		for w := range n {
			tile := *b.tile(64*w, first)
			transpose(&tile)
			for l, word := range tile[:min(panelLanes, b.lanes-first)] {
				dst[(first+l)*n+w] = word
			}
		}
	}
}

// clearPadding zeroes the bits after the last lane, in the given units.
func (b *Bits) clearPadding(units span) {
	if used := b.lanes % panelLanes; used > 0 {
		words := b.panel(b.lanes - 1)[units.from:units.to]
		for u := range words {
			words[u] &= lowBits(used)
		}
	}
}

// count returns the number of ones.
func (b *Bits) count() int {
	n := 0
	for _, word := range b.words {
		n += bits.OnesCount64(word)
	}
	return n
}

// Flips stores for each lane the number of units in which a and b differ.
func Flips(dst []int, a, b *Bits) {
	a.checkSame(b.shape)
	checkLen("lanes", len(dst), a.lanes)
	clear(dst)
	for first := 0; first < a.lanes; first += panelLanes {
		counts := dst[first:min(first+panelLanes, a.lanes)]
		x, y := a.panel(first), b.panel(first)
		for u := 0; u < a.units; u += 255 { // what a byte can count
			addFlips(counts, x[u:min(u+255, a.units)], y[u:])
		}
	}
}

// addFlips counts in the bytes of eight words, a byte for each lane.
func addFlips(counts []int, x, y []uint64) {
	const lowBits = 0x0101010101010101
	var c0, c1, c2, c3, c4, c5, c6, c7 uint64
	for u, word := range x {
		d := word ^ y[u]
		c0 += d & lowBits
		c1 += d >> 1 & lowBits
		c2 += d >> 2 & lowBits
		c3 += d >> 3 & lowBits
		c4 += d >> 4 & lowBits
		c5 += d >> 5 & lowBits
		c6 += d >> 6 & lowBits
		c7 += d >> 7 & lowBits
	}
	counters := [8]uint64{c0, c1, c2, c3, c4, c5, c6, c7}
	for lane := range counts {
		counts[lane] += int(uint8(counters[lane&7] >> (lane &^ 7)))
	}
}

// bitTile is 64 × 64 bits.
type bitTile = [64]uint64

// transpose mirrors a tile. Every level gives the same result.
func transpose(a *bitTile) { kernels[isa.Best()].transpose(a) }

// transpose exchanges the off-diagonal quarters of ever smaller blocks. A pass of the
// portable form does two sizes of block, to halve the loads and stores.
func (k *kernelSet) transpose(a *bitTile) {
	if k != &portableKernels {
		k.transposeBits.Call(a)
		return
	}
	for i := range 16 {
		exchange(a, i, 16, 0x00000000ffffffff, 0x0000ffff0000ffff)
	}
	for i := range 16 {
		exchange(a, i&3|i&12<<2, 4, 0x00ff00ff00ff00ff, 0x0f0f0f0f0f0f0f0f)
	}
	for i := range 16 {
		exchange(a, 4*i, 1, 0x3333333333333333, 0x5555555555555555)
	}
}

// exchange works on the four rows i, i+step, …; the masks mark the low halves
// of blocks 4·step and 2·step wide.
func exchange(a *bitTile, i, step int, wide, narrow uint64) {
	p, q, r, s := &a[i&63], &a[(i+step)&63], &a[(i+2*step)&63], &a[(i+3*step)&63]
	w, y := swapHalves(*p, *r, 2*step, wide)
	x, z := swapHalves(*q, *s, 2*step, wide)
	*p, *q = swapHalves(w, x, step, narrow)
	*r, *s = swapHalves(y, z, step, narrow)
}

func swapHalves(upper, lower uint64, half int, low uint64) (uint64, uint64) {
	d := (upper>>(half&63) ^ lower) & low
	return upper ^ d<<(half&63), lower ^ d
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// lowBits returns a word whose lowest n bits are set, for n from 1 to 64.
func lowBits(n int) uint64 { return ^uint64(0) >> ((64 - n) & 63) }

// withBit returns word with bit lane%64 set to value, which is 0 or 1.
func withBit(word uint64, lane int, value uint64) uint64 {
	return word&^(1<<(lane&63)) | value<<(lane&63)
}

// ones yields the positions of the set bits, lowest first.
func ones(word uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for word != 0 && yield(bits.TrailingZeros64(word)) {
			word &= word - 1
		}
	}
}
