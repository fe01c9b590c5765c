package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// operands hold multiples of ¼, on which every routine but the softmax is exact
// in either precision. Each panel runs past n, to catch writes beyond the end.
type operands[T Float] struct {
	dst, x, y []Vector[T]
	a, b      Vector[T]
	w         []T
}

const guard = 2

func newOperands[T Float](n int) *operands[T] {
	rng := rand.New(rand.NewPCG(1, uint64(n)))
	fill := func(x []T) {
		for i := range x {
			x[i] = T(rng.IntN(17)-8) / 4
		}
	}
	o := &operands[T]{dst: make([]Vector[T], n+guard), x: make([]Vector[T], n+guard), y: make([]Vector[T], n+guard),
		w: make([]T, (n+guard)*(n+Lanes))}
	for _, x := range [][]T{flat(o.dst), flat(o.x), flat(o.y), o.a[:], o.b[:], o.w} {
		fill(x)
	}
	return o
}

func (o *operands[T]) all() []float64 {
	var all []float64
	for _, v := range slices.Concat(flat(o.dst), flat(o.x), flat(o.y), o.a[:], o.b[:], o.w) {
		all = append(all, float64(v))
	}
	return all
}

// routine is a call, and its definition for entry e of lane l, which reads in and writes want.
type routine[T Float] struct {
	name   string
	call   func(level isa.Level, o *operands[T])
	define func(want, in *operands[T], e, l int)
}

func routines[T Float](n, size int) []routine[T] {
	type ops = operands[T]
	sum := func(count int, term func(k int) T) (s T) {
		for k := range count {
			s += term(k)
		}
		return s
	}
	return []routine[T]{
		{"Combine", func(level isa.Level, o *ops) { Combine(level, o.dst[:n], &o.a, o.x, &o.b, o.y) },
			func(want, in *ops, e, l int) { want.dst[e][l] = in.a[l]*in.x[e][l] + in.b[l]*in.y[e][l] }},
		{"Combine in place", func(level isa.Level, o *ops) { Combine(level, o.y[:n], &o.a, o.x, &o.b, o.y) },
			func(want, in *ops, e, l int) { want.y[e][l] = in.a[l]*in.x[e][l] + in.b[l]*in.y[e][l] }},
		{"Affine", func(level isa.Level, o *ops) { Affine(level, o.dst[:n], o.w, o.x, o.w[n:]) },
			func(want, in *ops, e, l int) { want.dst[e][l] = in.w[e]*in.x[e][l] + in.w[n+e] }},
		{"Dot", func(level isa.Level, o *ops) { Dot(level, &o.a, o.x[:n], o.y) },
			func(want, in *ops, e, l int) { want.a[l] += in.x[e][l] * in.y[e][l] }},
		{"Inner and Sum", func(_ isa.Level, o *ops) {
			for e := range n {
				o.w[e] += Inner(&o.x[e], &o.y[e]) + o.dst[e].Sum()
			}
		}, func(want, in *ops, e, l int) { want.w[e] += in.x[e][l]*in.y[e][l] + in.dst[e][l] }},
		{"MaxDistance", func(level isa.Level, o *ops) {
			clear(o.a[:min(n, 1)*Lanes])
			MaxDistance(level, &o.a, o.x[:n], o.y)
		}, func(want, in *ops, e, l int) {
			if e == 0 {
				want.a[l] = 0
			}
			want.a[l] = max(want.a[l], in.x[e][l]-in.y[e][l], in.y[e][l]-in.x[e][l])
		}},
		{"MulBlocks", func(level isa.Level, o *ops) { MulBlocks(level, o.dst[:n], o.w, o.x, size) },
			func(want, in *ops, e, l int) {
				want.dst[e][l] = sum(size, func(k int) T { return in.w[e*size+k] * in.x[e/size*size+k][l] })
			}},
		{"Center", func(level isa.Level, o *ops) { Center(level, o.dst[:n], o.x, o.y, size) },
			func(want, in *ops, e, l int) {
				want.x[e][l] -= sum(size, func(k int) T { return in.x[e/size*size+k][l] * in.y[e/size*size+k][l] })
				want.dst[e][l] = in.y[e][l] * want.x[e][l]
			}},
		{"AddMul", func(level isa.Level, o *ops) { AddMul(level, o.dst[:n], o.w, o.x[:n+1]) },
			func(want, in *ops, e, l int) {
				want.dst[e][l] += sum(n+1, func(k int) T { return in.w[e*(n+1)+k] * in.x[k][l] })
			}},
		{"AddMulTrans", func(level isa.Level, o *ops) { AddMulTrans(level, o.dst[:n+1], o.w, o.x[:n]) },
			func(want, in *ops, e, l int) {
				for k := range n + 1 {
					want.dst[k][l] += in.w[e*(n+1)+k] * in.x[e][l]
				}
			}},
		{"AddOuter", func(level isa.Level, o *ops) {
			transposed := make([]T, len(o.y)*Lanes)
			Transpose(transposed, o.y)
			AddOuter(level, o.w, n+1, o.x[:n], transposed[1:], len(o.y))
		}, func(want, in *ops, e, l int) {
			for k := range n + 1 {
				want.w[e*(n+1)+k] += in.x[e][l] * in.y[k+1][l]
			}
		}},
	}
}

func checkRoutines[T Float](t *testing.T, level isa.Level) {
	for _, shape := range []struct{ n, size int }{{0, 2}, {1, 1}, {2, 2}, {9, 3}, {40, 20}} {
		for _, r := range routines[T](shape.n, shape.size) {
			got, want, in := newOperands[T](shape.n), newOperands[T](shape.n), newOperands[T](shape.n)
			r.call(level, got)
			for i := range shape.n * Lanes {
				r.define(want, in, i/Lanes, i%Lanes)
			}
			assert.True(t, floats.Equal(want.all(), got.all()), "%s on %d entries", r.name, shape.n)
		}
	}

	o := newOperands[T](6)
	o.x[4][3] = -1e30
	SoftmaxPanel(level, o.dst[:6], o.x[:6], o.y[:2], 3)
	for i := range 6 * Lanes {
		e, l := i/Lanes, i%Lanes
		group := o.x[e/3*3:]
		logNorm := floats.LogSumExp([]float64{float64(group[0][l]), float64(group[1][l]), float64(group[2][l])})
		assert.InDelta(t, logNorm, o.y[e/3][l], 1e-6)
		assert.InDelta(t, math.Exp(float64(o.x[e][l])-logNorm), o.dst[e][l], 1e-6)
	}
	assert.Zero(t, o.dst[4][3], "clamping relies on an exact zero")

	var peak Vector[T]
	o.x[1][9] = T(math.NaN())
	MaxDistance(level, &peak, o.x, o.y)
	for l, distance := range peak {
		assert.Equal(t, l == 9, math.IsNaN(float64(distance)), "lane %d", l)
	}
	require.Panics(t, func() { Combine(level, o.dst, &o.a, o.x[:1:1], &o.b, o.y) })
}

func TestRoutinesMatchTheirDefinitions(t *testing.T) {
	for _, level := range isa.Available() {
		t.Run(fmt.Sprint(level, "/float32"), func(t *testing.T) { checkRoutines[float32](t, level) })
		t.Run(fmt.Sprint(level, "/float64"), func(t *testing.T) { checkRoutines[float64](t, level) })
	}
}

func TestRoutinesDoNotAllocate(t *testing.T) {
	eachLevel(t, func(t *testing.T, level isa.Level) {
		o := newOperands[float32](6)
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			var local Vector[float32]
			var row [24]float64
			Combine(level, o.dst, &local, o.x, &o.b, o.y)
			Dot(level, &local, o.x, o.y)
			AddMul(level, o.dst, o.w, o.x)
			SoftmaxPanel(level, o.dst, o.x, nil, 2)
			Sigmoid(level, local[:], local[:])
			addScaled(level, row[:], row[:], 2, row[:])
		}))
	})
}

func BenchmarkPanel(b *testing.B) {
	for _, level := range isa.Available() {
		for _, n := range []int{8, 200} {
			for _, r := range routines[float32](n, 4) {
				b.Run(fmt.Sprintf("%v/%s/%d", level, r.name, n), func(b *testing.B) {
					o := newOperands[float32](n)
					clear(flat(o.y)) // so that repeated calls reach no subnormal numbers
					for b.Loop() {
						r.call(level, o)
					}
				})
			}
		}
	}
}
