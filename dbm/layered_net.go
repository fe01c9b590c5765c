package dbm

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/simd"
)

type layeredFloat interface{ float32 | float64 }

// layeredNet is a snapshot of the parameters in one precision, with the
// kernels for it. No kernel lets one row affect another, even in rounding, so
// rows can be dealt to workers in any way.
type layeredNet[T layeredFloat] struct {
	layeredShape
	weights [][]T
	bias    []T

	// addProduct adds to the m×n matrix c the product of a, m×k, and b or its transpose.
	addProduct func(transB bool, m, n, k int, a, b, c []T)
	// sigmoid and softmax work in place; the softmax is over one row.
	sigmoid, softmax func(x []T)
}

// newNet32 returns room for parameters, to be filled by layeredNarrow.
func (s *layeredShape) newNet32() *layeredNet[float32] {
	level := isa.Best()
	net := &layeredNet[float32]{
		layeredShape: *s,
		bias:         make([]float32, s.units()),
		addProduct: func(transB bool, m, n, k int, a, b, c []float32) {
			ldb := n
			if transB {
				ldb = k
			}
			simd.Gemm(level, false, transB, m, n, k, a, k, b, ldb, true, c, n)
		},
		sigmoid: func(x []float32) { simd.Sigmoid(level, x, x) },
		softmax: func(x []float32) { simd.Softmax(level, x, x, nil, len(x), 1) },
	}
	for l := range s.top() {
		net.weights = append(net.weights, make([]float32, s.sizes[l]*s.sizes[l+1]))
	}
	return net
}

func layeredNarrow(dst []float32, scale float64, src []float64) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = float32(scale * v)
	}
}

func (m *Layered) net32() *layeredNet[float32] {
	net := m.newNet32()
	layeredNarrow(net.bias, 1, m.bias)
	for l, w := range m.weights {
		layeredNarrow(net.weights[l], 1, w)
	}
	return net
}

func (m *Layered) net64() *layeredNet[float64] {
	return &layeredNet[float64]{
		layeredShape: m.layeredShape, weights: m.weights, bias: m.bias,
		addProduct: layeredAddProduct64,
		sigmoid: func(x []float64) {
			for i, v := range x {
				x[i] = 1 / (1 + math.Exp(-v))
			}
		},
		softmax: func(x []float64) {
			peak := floats.Max(x)
			for i, v := range x {
				x[i] = math.Exp(v - peak)
			}
			floats.Scale(1/floats.Sum(x), x)
		},
	}
}

// layeredAddProduct64 stands in for gonum's product, whose order of summation
// depends on the number of rows.
func layeredAddProduct64(transB bool, m, n, k int, a, b, c []float64) {
	for i := range m {
		in, out := a[i*k:][:k], c[i*n:][:n]
		if transB {
			for j := range out {
				out[j] += floats.Dot(in, b[j*k:][:k])
			}
			continue
		}
		for p, v := range in {
			if v != 0 {
				floats.AddScaled(out, v, b[p*n:][:n])
			}
		}
	}
}

// layeredBlockRows returns how many of n rows to put in a block: enough to
// repay a pass over the weights, and few enough to give every worker a block.
func layeredBlockRows(n, workers int) int {
	const fewest, most = 16, 128
	workers = parallel.Workers(workers)
	return max(1, min(n, most, max(fewest, (n+workers-1)/workers)))
}

// layeredBlock holds the units, as states or as means, of some rows. It keeps
// the two halves of each layer's field until the neighbour behind one changes.
type layeredBlock[T layeredFloat] struct {
	*layeredNet[T]
	rows   int
	layers []layeredLayer[T]
}

// layeredLayer holds matrices with a row for each row of the block.
type layeredLayer[T layeredFloat] struct {
	x                      []T
	below, above           []T // below includes the bias
	belowValid, aboveValid bool
}

func newLayeredBlock[T layeredFloat](net *layeredNet[T], rows int) *layeredBlock[T] {
	b := &layeredBlock[T]{layeredNet: net, rows: rows}
	for _, size := range net.sizes {
		b.layers = append(b.layers, layeredLayer[T]{x: make([]T, rows*size), below: make([]T, rows*size), above: make([]T, rows*size)})
	}
	return b
}

// row returns the units of layer l in row r.
func (b *layeredBlock[T]) row(l, r int) []T { return b.layers[l].x[r*b.sizes[l]:][:b.sizes[l]] }

// changed must follow every change to the units of layer l.
func (b *layeredBlock[T]) changed(l int) {
	if l > 0 {
		b.layers[l-1].aboveValid = false
	}
	if l < b.top() {
		b.layers[l+1].belowValid = false
	}
}

// forget must follow a change to the parameters, or to whole rows.
func (b *layeredBlock[T]) forget() {
	for l := range b.layers {
		b.layers[l].belowValid, b.layers[l].aboveValid = false, false
	}
}

func (b *layeredBlock[T]) fromBelow(l int) []T {
	layer, size := &b.layers[l], b.sizes[l]
	if !layer.belowValid {
		for r := range b.rows {
			copy(layer.below[r*size:], layeredPart(&b.layeredShape, b.bias, l))
		}
		if l > 0 {
			b.addProduct(false, b.rows, size, b.sizes[l-1], b.layers[l-1].x, b.weights[l-1], layer.below)
		}
		layer.belowValid = true
	}
	return layer.below
}

func (b *layeredBlock[T]) fromAbove(l int) []T {
	layer := &b.layers[l]
	if !layer.aboveValid && l < b.top() {
		clear(layer.above[:b.rows*b.sizes[l]])
		b.addProduct(true, b.rows, b.sizes[l], b.sizes[l+1], b.layers[l+1].x, b.weights[l], layer.above)
		layer.aboveValid = true
	}
	return layer.above
}

// field returns the input to layer l in row r, which it stores in scratch.
func (b *layeredBlock[T]) field(scratch []T, l, r int) []T {
	size := b.sizes[l]
	field, below, above := scratch[:size], b.fromBelow(l)[r*size:][:size], b.fromAbove(l)[r*size:][:size]
	for i := range field {
		field[i] = below[i] + above[i]
	}
	return field
}

// activate turns the field of layer l in one row into means.
func (b *layeredBlock[T]) activate(l int, field []T) {
	if b.isLabel(l) {
		b.softmax(field)
	} else {
		b.sigmoid(field)
	}
}

func (b *layeredBlock[T]) energy(r int) float64 {
	var sum float64
	for l, size := range b.sizes {
		below := b.fromBelow(l)[r*size:][:size]
		for i, v := range b.row(l, r) {
			sum += float64(v) * float64(below[i])
		}
	}
	return -sum
}
