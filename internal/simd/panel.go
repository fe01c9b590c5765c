package simd

import (
	"math"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// A panel is a slice of vectors: one vector for each entry of a sample, one
// lane for each sample. No routine mixes lanes unless it says so, and so a
// sample's result does not depend on its neighbours. Panels of float32 use
// vector instructions where the level has them; the loops here are their
// specification, and serve float64.

// Lanes is the number of samples in a panel.
const Lanes = 16

// Float is the element type of a panel.
type Float interface{ float32 | float64 }

// Vector holds one number for each sample.
type Vector[T Float] [Lanes]T

// panelArgs are the arguments of a routine on n entries, or on n groups of size entries.
type panelArgs struct {
	dst, x, y *float32
	a, b      *float32 // coefficients
	n, size   int
}

// Fill returns the vector with x in every lane.
func Fill[T Float](x T) Vector[T] {
	var v Vector[T]
	for l := range v {
		v[l] = x
	}
	return v
}

// Sum adds up the lanes.
func (v *Vector[T]) Sum() T {
	var s0, s1 T
	for l := 0; l < Lanes; l += 2 {
		s0 += v[l]
		s1 += v[l+1]
	}
	return s0 + s1
}

// Combine sets dst[e] = a·x[e] + b·y[e]. dst may be x or y.
func Combine[T Float](level isa.Level, dst []Vector[T], a *Vector[T], x []Vector[T], b *Vector[T], y []Vector[T]) {
	x, y = x[:len(dst)], y[:len(dst)]
	if vectorized(level, dst) {
		panelKernels(level).combine.Call(&panelArgs{dst: first(dst), a: lanes(a), x: first(x), b: lanes(b), y: first(y), n: len(dst)})
		return
	}
	for e := range dst {
		d, x, y := &dst[e], &x[e], &y[e]
		for l := range d {
			d[l] = a[l]*x[l] + b[l]*y[l]
		}
	}
}

// Affine sets dst[e] = scale[e]·x[e] + shift[e]. dst may be x.
func Affine[T Float](level isa.Level, dst []Vector[T], scale []T, x []Vector[T], shift []T) {
	scale, x, shift = scale[:len(dst)], x[:len(dst)], shift[:len(dst)]
	if vectorized(level, dst) {
		panelKernels(level).affine.Call(&panelArgs{dst: first(dst), a: &single(scale)[0], x: first(x), b: &single(shift)[0], n: len(dst)})
		return
	}
	for e := range dst {
		d, x, a, b := &dst[e], &x[e], scale[e], shift[e]
		for l := range d {
			d[l] = a*x[l] + b
		}
	}
}

// Dot adds Σ x[e]·y[e] to sum.
func Dot[T Float](level isa.Level, sum *Vector[T], x, y []Vector[T]) {
	y = y[:len(x)]
	if vectorized(level, x) {
		panelKernels(level).dot.Call(&panelArgs{dst: lanes(sum), x: first(x), y: first(y), n: len(x)})
		return
	}
	var part Vector[T]
	for e := range x {
		x, y := &x[e], &y[e]
		for l := range part {
			part[l] += x[l] * y[l]
		}
	}
	for l := range part {
		sum[l] += part[l]
	}
}

// MaxDistance raises peak to the largest |x[e] − y[e]|. A NaN stays.
func MaxDistance[T Float](level isa.Level, peak *Vector[T], x, y []Vector[T]) {
	y = y[:len(x)]
	if vectorized(level, x) {
		panelKernels(level).maxDistance.Call(&panelArgs{dst: lanes(peak), x: first(x), y: first(y), n: len(x)})
		return
	}
	for e := range x {
		x, y := &x[e], &y[e]
		for l := range peak {
			peak[l] = max(peak[l], T(math.Abs(float64(x[l]-y[l]))))
		}
	}
}

// MulBlocks multiplies x by a block-diagonal matrix, whose size × size blocks
// follow one another in blocks. dst must not overlap x.
func MulBlocks[T Float](level isa.Level, dst []Vector[T], blocks []T, x []Vector[T], size int) {
	dst = dst[:len(dst)/size*size]
	blocks, x = blocks[:len(dst)*size], x[:len(dst)]
	if vectorized(level, dst) {
		panelKernels(level).mulBlocks.Call(&panelArgs{dst: first(dst), a: &single(blocks)[0], x: first(x), n: len(dst) / size, size: size})
		return
	}
	for e := range dst {
		var sum Vector[T]
		group := x[e-e%size:][:size]
		for k, w := range blocks[e*size:][:size] {
			x := &group[k]
			for l := range sum {
				sum[l] += w * x[l]
			}
		}
		dst[e] = sum
	}
}

// Center subtracts from each group of states entries of r its mean under the
// distribution q, and sets dst = q·r. That is the product of r with the
// Jacobian of the softmax that gave q.
func Center[T Float](level isa.Level, dst, r, q []Vector[T], states int) {
	dst = dst[:len(dst)/states*states]
	r, q = r[:len(dst)], q[:len(dst)]
	if vectorized(level, dst) {
		panelKernels(level).center.Call(&panelArgs{dst: first(dst), x: first(r), y: first(q), n: len(dst) / states, size: states})
		return
	}
	for start := 0; start < len(dst); start += states {
		var mean Vector[T]
		Dot(level, &mean, q[start:start+states], r[start:])
		for e := start; e < start+states; e++ {
			d, r, q := &dst[e], &r[e], &q[e]
			for l := range d {
				r[l] -= mean[l]
				d[l] = q[l] * r[l]
			}
		}
	}
}

// Inner returns the sum over the lanes of x·y.
func Inner[T Float](x, y *Vector[T]) T {
	var s0, s1, s2, s3 T
	for l := 0; l < Lanes; l += 4 {
		s0 += x[l] * y[l]
		s1 += x[l+1] * y[l+1]
		s2 += x[l+2] * y[l+2]
		s3 += x[l+3] * y[l+3]
	}
	return (s0 + s1) + (s2 + s3)
}
