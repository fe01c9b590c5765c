package rbm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/logspace"
)

// pairs are all normalisable pairs of kinds, visible first.
var pairs = [][2]Kind{
	{Binary, Binary}, {Binary, Spin}, {Binary, Gaussian},
	{Spin, Binary}, {Spin, Spin}, {Spin, Gaussian},
	{Gaussian, Binary}, {Gaussian, Spin},
	{Categorical, Binary}, {Categorical, Spin}, {Categorical, Gaussian},
	{Binary, ReLU}, {Spin, DoubleReLU}, {Categorical, DoubleReLU},
}

func forPairs(t *testing.T, test func(t *testing.T, visible, hidden Kind)) {
	for _, pair := range pairs {
		t.Run(fmt.Sprintf("%v-%v", pair[0], pair[1]), func(t *testing.T) { test(t, pair[0], pair[1]) })
	}
}

func forLevels(t *testing.T, test func(t *testing.T, level isa.Level)) {
	for _, level := range isa.Available() {
		t.Run(level.String(), func(t *testing.T) { test(t, level) })
	}
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// randomModel has n visible variables, with 3 states if categorical, and m hidden.
func randomModel(visible, hidden Kind, n, m int, size float64, seed uint64) *Model {
	rng := rand.New(rand.NewPCG(seed, 0))
	normals := func(n int) []float64 {
		x := make([]float64, n)
		for i := range x {
			x[i] = size * rng.NormFloat64()
		}
		return x
	}
	newLayer := func(kind Kind, n int) Layer {
		l := Layer{Kind: kind}
		switch kind {
		case Categorical:
			l.States, n = 3, 3*n
		case DoubleReLU:
			for range n {
				l.NegativeScale, l.Threshold = append(l.NegativeScale, 0.5+0.7*rng.Float64()), append(l.Threshold, rng.Float64()-0.3)
			}
			fallthrough
		case Gaussian, ReLU:
			for range n {
				l.Scale = append(l.Scale, 0.5+0.7*rng.Float64())
			}
		}
		l.Bias = normals(n)
		return l
	}
	v, h := newLayer(visible, n), newLayer(hidden, m)
	return must(New(v, h, mat.NewDense(len(v.Bias), m, normals(len(v.Bias)*m))))
}

// at returns a copy of m that runs on a kernel level.
func (m *Model) at(level isa.Level) *Model {
	c := must(New(m.Visible(), m.Hidden(), m.core.Weights))
	c.core.Level = level
	return c
}

// exactSamples draws visible states of a small model without a Markov chain.
func exactSamples(m *Model, n int, seed uint64) *mat.Dense {
	src := rand.NewPCG(seed, 1)
	s, states, err := m.core.SmallerSide(30)
	if err != nil {
		panic(err)
	}
	x, field := make([]float64, s.Own.Variables), make([]float64, s.Other.Units())
	cumulative, total := make([]float64, states), 0.0
	for k := range states {
		total += math.Exp(-s.FreeEnergy(field, s.NthState(x, 0, k)))
		cumulative[k] = total
	}
	samples := mat.NewDense(n, m.core.Visible.Variables, nil)
	for row := range n {
		k, _ := slices.BinarySearch(cumulative, total*rand.New(src).Float64())
		if s.NthState(x, 0, k); s.Own == m.core.Visible {
			samples.SetRow(row, x)
		} else {
			samples.SetRow(row, m.DrawVisible(x, src))
		}
	}
	return samples
}

func exactLogLikelihood(t testing.TB, m *Model, data mat.Matrix) float64 {
	logZ, err := m.ExactLogZ(t.Context())
	require.NoError(t, err)
	ll, err := m.LogLikelihood(data, logZ)
	require.NoError(t, err)
	return ll.Value
}

func dense(rows [][]float64) *mat.Dense {
	return mat.NewDense(len(rows), len(rows[0]), slices.Concat(rows...))
}

func flat(m mat.Matrix) []float64 { return mat.DenseCopyOf(m).RawMatrix().Data }

// parametersOf lists W, a and b.
func parametersOf(m *Model) []float64 {
	return slices.Concat(flat(m.core.Weights), m.core.Visible.Bias, m.core.Hidden.Bias)
}

// near compares to a tolerance that is relative, or absolute below 1.
func near(t *testing.T, want, got []float64, tolerance float64, what string) {
	t.Helper()
	require.Len(t, got, len(want), what)
	for i := range want {
		assert.InDelta(t, want[i], got[i], tolerance*max(1, math.Abs(want[i])), "%s[%d]", what, i)
	}
}

// consistent asserts that an estimate is within five standard errors.
func consistent(t *testing.T, want float64, got ebm.Estimate, what string) {
	t.Helper()
	const rounding = 1e-5
	assert.InDelta(t, want, got.Value, 5*got.StdErr+rounding*max(1, math.Abs(want)), "%s: %v", what, got)
}

// consistentColumns compares the mean of each column of independent rows.
func consistentColumns(t *testing.T, want []float64, samples mat.Matrix, what string) {
	t.Helper()
	for i := range want {
		consistent(t, want[i], logspace.Mean(mat.Col(nil, i, samples)), fmt.Sprintf("%s[%d]", what, i))
	}
}

// barsAndStripes returns the 30 distinct 4 × 4 patterns.
func barsAndStripes() *mat.Dense {
	var patterns [][]float64
	for lines := range 16 {
		bars, stripes := make([]float64, 16), make([]float64, 16)
		for i := range 16 {
			bars[i], stripes[i] = float64(lines>>(i%4)&1), float64(lines>>(i/4)&1)
		}
		if patterns = append(patterns, bars); lines != 0 && lines != 15 {
			patterns = append(patterns, stripes)
		}
	}
	return dense(patterns)
}
