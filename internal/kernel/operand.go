package kernel

import (
	"fmt"
	"unsafe"
)

const (
	lineFloats = 16  // float32 values in a cache line, and in the widest vector
	lineWords  = 8   // words in a cache line, by which panels are kept off the same sets of the cache
	panelLanes = 64  // lanes in a word of Bits
	bandLanes  = 128 // lanes that one task works on
)

// Operand is a matrix of units × lanes: a *Bits or a *Floats.
type Operand interface {
	Dims() (units, lanes int)
	// Lane stores one lane in dst, which has an element for each unit.
	Lane(dst []float64, lane int)
	// SetLane overwrites one lane with src.
	SetLane(lane int, src []float64)

	// parts returns the operand as the type that it is, and nil as the other.
	parts() (*Bits, *Floats)
}

type shape struct{ units, lanes int }

// Dims returns the numbers of units and of lanes.
func (s shape) Dims() (units, lanes int) { return s.units, s.lanes }

func (s shape) checkLane(lane int) {
	if lane < 0 || lane >= s.lanes {
		panic(fmt.Sprintf("kernel: lane %d of %d", lane, s.lanes))
	}
}

func (s shape) checkSame(other shape) {
	checkLen("units", other.units, s.units)
	checkLen("lanes", other.lanes, s.lanes)
}

func shapeOf(a Operand) shape {
	units, lanes := a.Dims()
	return shape{units, lanes}
}

func checkLen(what string, got, want int) {
	if got != want {
		panic(fmt.Sprintf("kernel: %d %s, want %d", got, what, want))
	}
}

// Floats is an Operand of float32 values.
type Floats struct {
	shape
	stride int       // lanes, rounded up to whole cache lines
	data   []float32 // [unit][lane]; the padding holds anything
}

// NewFloats returns zeros.
func NewFloats(units, lanes int) *Floats {
	f := new(Floats)
	f.resize(units, lanes)
	return f
}

// resize leaves the values undefined, unless f is new.
func (f *Floats) resize(units, lanes int) {
	f.shape, f.stride = shape{units, lanes}, paddedStride(lanes)
	f.data = sized(f.data, units*f.stride)
}

func (f *Floats) parts() (*Bits, *Floats) { return nil, f }

func (f *Floats) from(unit, lane int) []float32 { return f.data[unit*f.stride+lane:] }

// Lane implements Operand.
func (f *Floats) Lane(dst []float64, lane int) {
	f.checkLane(lane)
	checkLen("units", len(dst), f.units)
	for u := range dst {
		dst[u] = float64(f.data[u*f.stride+lane])
	}
}

// SetLane implements Operand.
func (f *Floats) SetLane(lane int, src []float64) {
	f.checkLane(lane)
	checkLen("units", len(src), f.units)
	for u, v := range src {
		f.data[u*f.stride+lane] = float32(v)
	}
}

// Copy overwrites dst with src, of the same type and shape.
func Copy(dst, src Operand) {
	shapeOf(dst).checkSame(shapeOf(src))
	switch dst := dst.(type) {
	case *Bits:
		copy(dst.words, src.(*Bits).words)
	case *Floats:
		copy(dst.data, src.(*Floats).data)
	}
}

// CopyLane overwrites a lane of dst with a lane of src, of the same type and units.
func CopyLane(dst Operand, to int, src Operand, from int) {
	d, s := shapeOf(dst), shapeOf(src)
	checkLen("units", s.units, d.units)
	d.checkLane(to)
	s.checkLane(from)
	switch dst := dst.(type) {
	case *Bits:
		dst.copyLane(to, src.(*Bits), from)
	case *Floats:
		src := src.(*Floats)
		for u := range d.units {
			dst.data[u*dst.stride+to] = src.data[u*src.stride+from]
		}
	}
}

// Select overwrites dst with src, of the same type and shape, where mask is 1.
func Select(dst, src Operand, mask *Bits) {
	mask.checkSame(shapeOf(dst))
	mask.checkSame(shapeOf(src))
	switch dst := dst.(type) {
	case *Bits:
		from := src.(*Bits).words
		for i, m := range mask.words {
			dst.words[i] = dst.words[i]&^m | from[i]&m
		}
	case *Floats:
		from := src.(*Floats).data
		for first := 0; first < mask.lanes; first += panelLanes {
			for u, word := range mask.panel(first) {
				for lane := range ones(word) {
					at := u*dst.stride + first + lane
					dst.data[at] = from[at]
				}
			}
		}
	}
}

func ceilDiv(n, d int) int { return (n + d - 1) / d }

func roundUp(n, d int) int { return ceilDiv(n, d) * d }

// paddedStride returns the room for a row of n floats: an odd number of cache
// lines, because a walk down a column then spreads over all the cache's sets.
func paddedStride(n int) int { return (ceilDiv(n, lineFloats) | 1) * lineFloats }

// sized returns s with length n. If s is too small, it returns zeros that start
// on a cache line.
func sized[T float32 | float64 | uint32 | uint64](s []T, n int) []T {
	if n <= cap(s) {
		return s[:n]
	}
	const line = 4 * lineFloats
	s = make([]T, n+lineFloats)
	skip := (-uintptr(unsafe.Pointer(&s[0])) % line) / unsafe.Sizeof(s[0])
	return s[skip:][:n:n]
}

// extended returns s with length n, keeping the elements that it ever had.
func extended[T any](s []T, n int) []T {
	if n > cap(s) {
		s = append(s[:cap(s)], make([]T, n-cap(s))...)
	}
	return s[:n]
}
