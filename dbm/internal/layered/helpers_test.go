package layered_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm"
	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/ebm"
)

func fill(r, c int, draw func() float64) *mat.Dense {
	m := mat.NewDense(r, c, nil)
	m.Apply(func(int, int, float64) float64 { return draw() }, m)
	return m
}

func randomModel(t testing.TB, scale float64, label bool, sizes ...int) *dbm.Layered {
	rng := rand.New(rand.NewPCG(1, 2))
	p := dbm.LayeredParameters{Label: label}
	for l, size := range sizes {
		p.Bias = append(p.Bias, fill(1, size, rng.NormFloat64).RawRowView(0)...)
		if l > 0 {
			p.Weights = append(p.Weights, fill(sizes[l-1], size, func() float64 { return scale * rng.NormFloat64() }))
		}
	}
	m, err := dbm.NewLayered(p)
	require.NoError(t, err)
	return m
}

func patterns() *mat.Dense {
	return mat.NewDense(4, 6, []float64{
		1, 1, 1, 0, 0, 0,
		0, 0, 0, 1, 1, 1,
		1, 1, 0, 0, 1, 1,
		0, 0, 1, 1, 0, 0,
	})
}

func coins(rng *rand.Rand, r, c int, p float64) *mat.Dense {
	return fill(r, c, func() float64 { return float64(meanfield.Indicator(rng.Float64() < p)) })
}

// offsets returns the first unit of each layer, and then the number of units.
func offsets(m *dbm.Layered) []int {
	first := []int{0}
	for l, size := range m.Sizes() {
		first = append(first, first[l]+size)
	}
	return first
}

func units(m *dbm.Layered) int { return len(m.Parameters().Bias) }

// logSum returns log Σ exp(−E) over the states that agree with row
// wherever mask is 0. Both may stop short of the last variable.
func logSum(t *testing.T, m *dbm.Layered, row, mask []float64) float64 {
	exact, err := ebm.Enumerate(m, 1)
	require.NoError(t, err)
	return exact.LogZ + math.Log(exact.Mean(func(x []float64) float64 {
		for i, v := range row {
			if x[i] != v && (mask == nil || mask[i] == 0) {
				return 0
			}
		}
		return 1
	}))
}
