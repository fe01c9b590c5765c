package cluster

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/rbm/internal/units"
)

func TestGradientMatchesDifferences(t *testing.T) {
	const n = 30
	layer, err := units.NewLayer(units.Visible, units.Description{Bias: make([]float64, 2)}, units.Description{Kind: 2, Bias: make([]float64, 2)})
	require.NoError(t, err)
	rng, data, cells := rand.New(rand.NewPCG(1, 1)), mat.NewDense(n, 4, nil), []*cell{{}, {}, {}}
	for row := range n {
		data.SetRow(row, []float64{float64(rng.IntN(2)), float64(rng.IntN(2)), float64(row%3) + rng.NormFloat64(), rng.NormFloat64()})
		cells[row%3].held = append(cells[row%3].held, row)
	}
	for _, f := range newSet(layer, data, nil, rng.Perm(n), cells).guesses(3) {
		x := slices.Clone(f.x)
		for i := range x {
			x[i] += 0.3 * rng.NormFloat64()
		}
		want := fd.Gradient(nil, f.evaluate, x, &fd.Settings{Formula: fd.Central})
		f.evaluate(x)
		assert.InDeltaSlice(t, want, f.grad, 1e-6)
	}
}

func TestShortestTreeOfALineIsAChain(t *testing.T) {
	assert.Equal(t, []int{-1, 3, 0, 0, 1}, shortestTree([][]float64{{0}, {5}, {-1}, {2}, {9}}))
}
