package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/stream"
)

// table is the plain form of an operand: [lane][unit].
type table [][]float64

func forLevels(t *testing.T, test func(t *testing.T, level isa.Level)) {
	for _, level := range isa.Available() {
		t.Run(level.String(), func(t *testing.T) { test(t, level) })
	}
}

// problem is the shape of a product.
type problem struct{ inputs, outputs, lanes int }

// problems straddle the widths of groups, tiles, vectors, panels and bands.
var problems = []problem{
	{1, 1, 1}, {16, 8, 30}, {7, 26, 65}, {67, 5, 17}, {33, 131, 3}, {301, 50, 129}, {45, 163, 300}, {20, 13, 81}, {9, 3, 100},
}

func forProblems(t *testing.T, test func(t *testing.T, m *Machine, p problem, rng *rand.Rand)) {
	forLevels(t, func(t *testing.T, level isa.Level) {
		m := New(level, 2) // shared, so that its scratch space is stale
		for i, p := range problems {
			if testing.Short() && p.outputs*p.lanes > 1e4 {
				continue // most of the time, under emulation or the race detector
			}
			t.Run(fmt.Sprint(p), func(t *testing.T) { test(t, m, p, newRand(i)) })
		}
	})
}

func newRand(i int) *rand.Rand { return stream.New(1, "kernel test").At(i).Rand() }

func generate[T any](n int, value func(i int) T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = value(i)
	}
	return s
}

func repeated(n int, v float32) []float32 { return generate(n, func(int) float32 { return v }) }

func normals(rng *rand.Rand, n int, sd float64) []float32 {
	return generate(n, func(int) float32 { return float32(sd * rng.NormFloat64()) })
}

func freshKeys(step, lanes int) []uint64 {
	root := stream.New(1, "kernel keys")
	return generate(lanes, func(lane int) uint64 { return uint64(root.At(lane).At(step)) })
}

func fill[T Operand](a T, value func(unit, lane int) float64) T {
	units, lanes := a.Dims()
	for lane := range lanes {
		a.SetLane(lane, generate(units, func(unit int) float64 { return value(unit, lane) }))
	}
	return a
}

func randomBits(rng *rand.Rand, units, lanes int, density float64) *Bits {
	return fill(NewBits(units, lanes), func(int, int) float64 { return float64(bit(rng.Float64() < density)) })
}

// randomFloats poisons the padding, which must never reach a result.
func randomFloats(rng *rand.Rand, units, lanes int, sd float64) *Floats {
	f := NewFloats(units, lanes)
	copy(f.data, repeated(len(f.data), float32(math.NaN())))
	return fill(f, func(int, int) float64 { return sd * rng.NormFloat64() })
}

func randomOperands(rng *rand.Rand, units, lanes int) []Operand {
	return []Operand{
		NewBits(units, lanes), randomBits(rng, units, lanes, 0.002), randomBits(rng, units, lanes, 0.1),
		randomBits(rng, units, lanes, 0.6), randomFloats(rng, units, lanes, 1),
	}
}

// randomProduct also returns the weights, as [output][input].
func randomProduct(level isa.Level, rng *rand.Rand, in Operand, outputs int, transposed bool) (Product, [][]float32) {
	inputs, _ := in.Dims()
	w := generate(outputs, func(int) []float32 { return normals(rng, inputs, 0.3) })
	p := Product{W: NewMatrix(level, outputs, inputs), Transposed: transposed, In: in, Bias: normals(rng, outputs, 1)}
	at := func(j, i int) float32 { return w[j][i] }
	if transposed {
		p.W, at = NewMatrix(level, inputs, outputs), func(j, i int) float32 { return w[i][j] }
	}
	for j := range p.W.floats.rows {
		p.W.SetRow(j, generate(p.W.floats.cols, func(i int) float64 { return float64(at(j, i)) }), 1)
	}
	return p, w
}

func read(a Operand) table {
	units, lanes := a.Dims()
	return generate(lanes, func(lane int) []float64 {
		values := make([]float64, units)
		a.Lane(values, lane)
		return values
	})
}

// checkClose fails unless got is want to within tolerance·(1 + |want|).
func checkClose(t *testing.T, got []float64, tolerance float64, want func(i int) float64) {
	t.Helper()
	for i, g := range got {
		if w := want(i); math.IsNaN(g-w) || math.Abs(g-w) > tolerance*(1+math.Abs(w)) {
			t.Fatalf("element %d is %g, want %g", i, g, w)
		}
	}
}

func checkOperand(t *testing.T, got Operand, tolerance float64, want func(unit, lane int) float64) {
	t.Helper()
	for lane, values := range read(got) {
		checkClose(t, values, tolerance, func(unit int) float64 { return want(unit, lane) })
	}
}

func sumOf(n int, term func(i int) float64) (sum float64) {
	for i := range n {
		sum += term(i)
	}
	return sum
}
