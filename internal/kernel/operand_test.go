package kernel

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/rows"
)

func TestPacked(t *testing.T) {
	for i, p := range append(problems, problem{inputs: 128, lanes: 64}) {
		rng, n := newRand(i), rows.Words(p.inputs)
		packed := generate(n*p.lanes, func(int) uint64 { return rng.Uint64() })
		want := fill(NewBits(p.inputs, p.lanes), func(u, lane int) float64 { return float64(packed[lane*n+u/64] >> (u % 64) & 1) })
		got := randomBits(rng, p.inputs, p.lanes, 0.5)
		got.SetPacked(packed)
		require.Equal(t, want.words, got.words)

		back := slices.Clone(packed)
		got.Packed(back)
		for lane := range p.lanes {
			packed[lane*n+n-1] &= math.MaxUint64 >> (64*n - p.inputs)
		}
		require.Equal(t, packed, back)
	}
}

func TestCopyAndSelect(t *testing.T) {
	const units, lanes = 70, 131
	rng := newRand(0)
	sources, mask := randomOperands(rng, units, lanes), randomBits(rng, units, lanes, 0.5)
	for i, dst := range randomOperands(rng, units, lanes) {
		src := sources[i]
		before, from, chosen := read(dst), read(src), read(mask)
		CopyLane(dst, 130, src, 5)
		before[130] = from[5]
		require.Equal(t, before, read(dst))

		Select(dst, src, mask)
		checkOperand(t, dst, 0, func(u, lane int) float64 { return []table{before, from}[int(chosen[lane][u])][lane][u] })
		Copy(dst, src)
		require.Equal(t, from, read(dst))
	}
}

func TestFlips(t *testing.T) {
	const units, lanes = 700, 131
	rng := newRand(0)
	for _, density := range []float64{0, 0.3} {
		a, b, got := randomBits(rng, units, lanes, density), randomBits(rng, units, lanes, 1-density), make([]int, lanes)
		Flips(got, a, b)
		x, y := read(a), read(b)
		assert.Equal(t, generate(lanes, func(lane int) int { return int(floats.Distance(x[lane], y[lane], 1)) }), got)
	}
}

// The assembly checks no bounds, so Go must.
func TestWrongShapesPanic(t *testing.T) {
	m, x, b := New(isa.Best(), 1), NewFloats(6, 3), NewBits(6, 3)
	f, keys := Field{X: x, Beta: make([]float32, 3)}, make([]uint64, 3)
	w, bias := NewMatrix(m.level, 6, 4), make([]float32, 6)
	for name, call := range map[string]func(){
		"inputs":  func() { m.Mul(x, Product{W: w, In: b, Bias: bias}) },
		"outputs": func() { m.Mul(x, Product{W: w, Transposed: true, In: b, Bias: bias}) },
		"bias":    func() { m.Mul(x, Product{W: w, In: NewBits(4, 3)}) },
		"level":   func() { m.Mul(x, Product{W: NewMatrix(m.level+1, 6, 6), In: b, Bias: bias}) },
		"keys":    func() { m.Draw(b, f, keys[:2]) },
		"beta":    func() { m.Draw(b, Field{X: x}, keys) },
		"base":    func() { m.Draw(b, Field{X: x, Beta: f.Beta, Base: bias[:5]}, keys) },
		"states":  func() { m.Draw(b, Field{X: x, Beta: f.Beta, States: 4}, keys) },
		"mean":    func() { m.Mean(NewFloats(5, 3), f) },
		"gain":    func() { m.Linear(x, f, bias[:5]) },
		"norm":    func() { m.LogNorm(make([]float64, 2), f) },
		"sum":     func() { m.Sum(make([]float64, 5), b, f.Beta) },
		"outer":   func() { m.Outer([]Term{{NewBits(4, 2), x, f.Beta}}, nil) },
		"lane":    func() { b.Lane(make([]float64, 6), 3) },
		"row":     func() { w.SetRow(6, make([]float64, 4), 1) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() { assert.Contains(t, recover(), "kernel: ") }()
			call()
		})
	}
}
