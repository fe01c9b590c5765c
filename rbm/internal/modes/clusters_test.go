package modes

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/rbm/internal/core"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
	"github.com/boltzmann/boltzmann/rbm/internal/units"
)

// One hidden unit turns 40 bits from mostly off to mostly on, so its bias gives the odds of
// the two clusters. The chains start half in each.
func TestFrozenChainsAreDrawnByCluster(t *testing.T) {
	const bits, draws = 40, 2000
	for _, share := range []float64{0.1, 0.7} {
		a, w := make([]float64, bits), mat.NewDense(bits, 1, nil)
		for i := range a {
			a[i] = -2.5
			w.Set(i, 0, 5)
		}
		visible, err := units.NewLayer(units.Visible, units.Description{Bias: a})
		require.NoError(t, err)
		hidden, err := units.NewLayer(units.Hidden, units.Description{Bias: []float64{math.Log(share/(1-share)) - 2.5*bits}})
		require.NoError(t, err)
		m, err := core.New(visible, hidden, w)
		require.NoError(t, err)
		packed, err := gibbs.Pack(m, nil)
		require.NoError(t, err)
		annealer, err := NewAnnealer(t.Context(), Problem{Model: m, Packed: packed, BaseRate: make([]float64, bits)})
		require.NoError(t, err)

		start, rng := mat.NewDense(128, bits, nil), rand.New(rand.NewPCG(1, 1))
		start.Apply(func(row, _ int, _ float64) float64 {
			return math.Floor(rng.Float64() + logspace.Sigmoid(5*float64(row%2)-2.5))
		}, start)
		chains, _, err := annealer.startChains(t.Context(), 128, start)
		require.NoError(t, err)
		mixed := mat.DenseCopyOf(start)
		mixed.Apply(func(row, i int, _ float64) float64 { return start.At(row/2, i) }, mixed)
		assert.Nil(t, annealer.frozenClusters(chains, mixed), "half of the chains have changed clusters")
		set := annealer.frozenClusters(chains, start)
		require.NotNil(t, set)

		samples := mat.NewDense(draws, bits, nil)
		drawn, err := annealer.drawByCluster(t.Context(), samples, set, chains, nil)
		require.NoError(t, err)
		require.True(t, drawn)
		var on float64
		for row := range draws {
			on += math.Round(mat.Sum(samples.RowView(row)) / bits)
		}
		// The estimate of the share has about as much error again as the draws.
		assert.InDelta(t, share, on/draws, 4*math.Sqrt(2*share*(1-share)/draws))
	}
}
