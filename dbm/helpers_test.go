package dbm

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
)

func denseOfSizes(rank int, margin float64, sizes ...int) Structure {
	tiers := make([]Tier, len(sizes))
	for i, states := range sizes {
		tiers[i].States = states
	}
	return Dense(rank, margin, tiers...)
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

func normalDraws(rng *rand.Rand, n int, deviation float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = deviation * rng.NormFloat64()
	}
	return x
}

func randomModel(t testing.TB, rng *rand.Rand, s Structure, deviation float64) *Model {
	s, err := s.resolve()
	require.NoError(t, err)
	m, err := New(s, Parameters{Weights: normalDraws(rng, s.weights(), deviation), Bias: normalDraws(rng, s.layout().Columns(), 0.7)})
	require.NoError(t, err)
	return m
}

// randomStarts returns marginals, many of them close to a corner of the simplex.
func randomStarts(rng *rand.Rand, count, entries int) *mat.Dense {
	start := mat.NewDense(count, entries, normalDraws(rng, count*entries, 3))
	start.Apply(func(_, _ int, x float64) float64 { return math.Exp(x) }, start)
	return start
}

// randomEvidence returns values for every variable, of which 60% are missing.
func randomEvidence(rng *rand.Rand, m *Model, count int) (data, missing *mat.Dense) {
	data = mat.NewDense(count, m.Dim(), nil)
	data.Apply(func(_, i int, _ float64) float64 { return float64(rng.IntN(len(m.Values(i)))) }, data)
	return data, randomMask(rng, count, m.Dim(), 0.6)
}

func randomMask(rng *rand.Rand, count, columns int, rate float64) *mat.Dense {
	missing := mat.NewDense(count, columns, nil)
	missing.Apply(func(int, int, float64) float64 { return float64(meanfield.Indicator(rng.Float64() < rate)) }, missing)
	return missing
}

// awkwardStructure has borders, uneven strides, a tier with no link, one with
// more states than the engine takes in one pass, and sizes that fill no vector.
func awkwardStructure() Structure {
	return Structure{
		Margin: -0.5,
		Tiers: []Tier{
			{Height: 7, Width: 9, States: 3},
			{Role: Latent, Height: 3, Width: 4, Groups: 5, States: 4},
			{Role: Latent, Groups: 2, States: 2},
			{Role: Label, States: 97},
		},
		Blocks: []Block{
			{Channels: 19, Links: []Link{{Tier: 0, Height: 4, Width: 5, Stride: 2, Pad: 1}, {Tier: 1, Height: 3, Width: 3, Pad: 1}}},
			{Channels: 5, Links: []Link{{Tier: 3}, {Tier: 1}}},
		},
	}
}

// patchStructure is a small model of binarised MNIST, with 33,019 parameters.
func patchStructure(margin float64) Structure {
	return Structure{
		Margin: margin,
		Tiers: []Tier{
			{Height: 28, Width: 28, States: 2},
			{Role: Latent, Height: 7, Width: 7, Groups: 8, States: 4},
			{Role: Label, States: 10},
		},
		Blocks: []Block{
			{Channels: 24, Links: []Link{{Tier: 0, Height: 8, Width: 8, Stride: 4, Pad: 2}, {Tier: 1, Height: 1, Width: 1}}},
			{Channels: 16, Links: []Link{{Tier: 1}, {Tier: 2}}},
		},
	}
}
