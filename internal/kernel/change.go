package kernel

import (
	"math/bits"

	"github.com/boltzmann/boltzmann/internal/simd"
)

// Input stores in dst the weights that lead from input i of a product to its outputs.
func (p Product) Input(dst []float32, i int) {
	w := &p.W.floats
	if p.Transposed {
		checkLen("outputs", len(dst), w.cols)
		copy(dst, w.from(i, 0))
		return
	}
	checkLen("outputs", len(dst), w.rows)
	for j := range dst {
		dst[j] = w.from(j, i)[0]
	}
}

// AddChanges corrects the product x for changes in a few of its inputs. weights has a
// row for each of them, as from [Product.Input], and changes has a row of lanes.
func (m *Machine) AddChanges(x *Floats, weights, changes []float32) {
	inputs := len(weights) / x.units
	checkLen("changes", len(changes), inputs*x.lanes)
	simd.Gemm(m.level, true, false, x.units, x.lanes, inputs, weights, x.units, changes, x.lanes, true, x.data, x.stride)
}

// Unit stores in dst one unit of every lane.
func Unit(dst []float32, a Operand, unit int) {
	checkLen("lanes", len(dst), shapeOf(a).lanes)
	b, f := a.parts()
	if f != nil {
		copy(dst, f.from(unit, 0))
		return
	}
	for first := 0; first < len(dst); first += panelLanes {
		word := b.panel(first)[unit]
		for l := range min(panelLanes, len(dst)-first) {
			dst[first+l] = float32(int32(word >> l & 1))
		}
	}
}

// Add adds a number to one element. For bits it must lead from 0 to 1, or back.
func Add(a Operand, unit, lane int, change float32) {
	if b, f := a.parts(); f != nil {
		f.from(unit, lane)[0] += change
	} else {
		b.panel(lane)[unit] ^= 1 << (lane & 63)
	}
}

// Clear sets dst to 0 where mask is 1. It is quick if neighbouring lanes agree.
func Clear(dst *Floats, mask *Bits) {
	mask.checkSame(dst.shape)
	for first := 0; first < mask.lanes; first += panelLanes {
		for u, word := range mask.panel(first) {
			for row := dst.from(u, first); word != 0; {
				from := bits.TrailingZeros64(word)
				to := from + bits.TrailingZeros64(^(word >> from))
				clear(row[from:to])
				word &^= lowBits(to)
			}
		}
	}
}
