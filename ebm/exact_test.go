package ebm_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
)

// table is a model given by the values of each coordinate and a function.
type table struct {
	values [][]float64
	energy func(x []float64) float64
}

func (m table) Dim() int                   { return len(m.values) }
func (m table) Values(i int) []float64     { return m.values[i] }
func (m table) Energy(x []float64) float64 { return m.energy(x) }

// tilted has the base measure x[0], which excludes 0.
type tilted struct{ table }

func (tilted) LogBase(x []float64) float64 { return math.Log(x[0]) }

// opaque hides every optional method of a model.
type opaque struct{ model }

type model = ebm.Energy

func constant(v float64) func([]float64) float64 { return func([]float64) float64 { return v } }

func TestEnumerateMatchesTheOpenIsingChain(t *testing.T) {
	const bonds = 7
	for _, beta := range []float64{-0.5, 0, 0.7, 500} {
		ex, err := ebm.Enumerate(chain(bonds+1), beta)
		require.NoError(t, err)
		tanh := math.Tanh(beta)
		assert.InDelta(t, math.Ln2+bonds*(beta+math.Log1p(math.Exp(-2*beta))), ex.LogZ, 1e-9)
		assert.InDelta(t, -bonds*tanh, ex.MeanEnergy, 1e-9)
		assert.InDelta(t, bonds*(1-tanh*tanh), ex.VarEnergy, 1e-9)
		assert.InDelta(t, tanh*tanh*tanh, ex.Mean(func(x []float64) float64 { return x[1] * x[4] }), 1e-9)
	}
}

func TestStatesAreOrderedAndTheBaseIsNotTempered(t *testing.T) {
	// The energy is NaN only where the base measure is 0.
	ex, err := ebm.Enumerate(tilted{table{[][]float64{{0, 1, 3}, {0, 1}}, func(x []float64) float64 { return x[1] * x[0] / x[0] }}}, math.Log(3))
	require.NoError(t, err)
	var states [][]float64
	var sixteenths []float64
	for x, p := range ex.States() {
		states, sixteenths = append(states, slices.Clone(x)), append(sixteenths, 16*p)
	}
	assert.Equal(t, [][]float64{{1, 0}, {1, 1}, {3, 0}, {3, 1}}, states)
	assert.InDeltaSlice(t, []float64{3, 1, 9, 3}, sixteenths, 1e-12)
	assert.NotPanics(t, func() {
		for range ex.States() {
			break
		}
	})
}

func TestInfiniteEnergyCountsOnlyAtBetaZero(t *testing.T) {
	wall := table{[][]float64{{0, 1, 2}}, func(x []float64) float64 { return -math.Log(x[0]) }}
	hot, err := ebm.Enumerate(wall, 0)
	require.NoError(t, err)
	assert.InDelta(t, math.Log(3), hot.LogZ, 1e-12)
	assert.True(t, math.IsInf(hot.MeanEnergy, 1))
	assert.True(t, math.IsInf(hot.VarEnergy, 1))
	cold, err := ebm.Enumerate(wall, 2)
	require.NoError(t, err)
	assert.InDelta(t, math.Log(5), cold.LogZ, 1e-12)
	assert.InDelta(t, -0.8*math.Ln2, cold.MeanEnergy, 1e-12)
}

func TestEnumerateErrors(t *testing.T) {
	bit := [][]float64{{0, 1}}
	for _, c := range []struct {
		model       ebm.Energy
		beta        float64
		want        string
		unsupported bool
	}{
		{chain(2), math.NaN(), "β is NaN", false},
		{table{bit, constant(math.NaN())}, 1, "state [0] is NaN", false},
		{table{bit, constant(math.Inf(1))}, 1, "probability 0", false},
		{chain(27), 1, "too many", true},
		{table{[][]float64{{0}, nil}, constant(0)}, 1, "continuous coordinate 1", true},
		{opaque{chain(2)}, 1, "ebm.Discrete", true},
	} {
		_, err := ebm.Enumerate(c.model, c.beta)
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, c.unsupported, errors.Is(err, errors.ErrUnsupported), c.want)
	}
}

func TestDrawBase(t *testing.T) {
	const draws = 6000
	flat := table{[][]float64{{-1, 1}, {2, 3, 5}}, constant(0)}
	src, x, counts := rand.NewPCG(1, 2), make([]float64, 2), map[float64]int{}
	for range draws {
		logMass, err := ebm.DrawBase(flat, x, src)
		require.NoError(t, err)
		require.InDelta(t, math.Log(6), logMass, 1e-12)
		counts[x[0]*x[1]]++
	}
	require.Len(t, counts, 6)
	for _, count := range counts {
		assert.InDelta(t, draws/6, count, 4*math.Sqrt(draws*5.0/36))
	}
	for _, e := range []ebm.Energy{tilted{flat}, table{[][]float64{{0}, nil}, nil}, opaque{flat}} {
		_, err := ebm.DrawBase(e, x, src)
		require.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, "ebm.BaseDrawer")
	}
}
