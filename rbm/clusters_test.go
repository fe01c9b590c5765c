package rbm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
	"github.com/boltzmann/boltzmann/rbm/internal/modes"
)

// scattered has 1,000 rows about random centres. value draws an element of a centre, and noisy one of a row.
func scattered(columns int, shares []float64, value func(*rand.Rand) float64, noisy func(float64, *rand.Rand) float64) clusters {
	rng, c := rand.New(rand.NewPCG(uint64(columns), 1)), clusters{data: mat.NewDense(1000, columns, nil)}
	for range shares {
		center := make([]float64, columns)
		for i := range center {
			center[i] = value(rng)
		}
		c.centers = append(c.centers, center)
	}
	for row := range 1000 {
		for i, x := range c.centers[logspace.Pick(shares, rng.Float64())] {
			c.data.Set(row, i, noisy(x, rng))
		}
	}
	return c
}

// scatteredOver replaces a tenth of the elements with any of the values.
func scatteredOver(shares []float64, values ...float64) clusters {
	value := func(rng *rand.Rand) float64 { return values[rng.IntN(len(values))] }
	return scattered(60, shares, value, func(x float64, rng *rand.Rand) float64 {
		if rng.Float64() < 0.1 {
			return value(rng)
		}
		return x
	})
}

var threeShares, fiveShares = []float64{0.6, 0.3, 0.1}, []float64{0.4, 0.25, 0.2, 0.1, 0.05}

func sampledVariation(t *testing.T, c clusters, m *Model, n int) float64 {
	return variation(c.weights(c.data), c.weights(must(m.Sample(t.Context(), SampleSettings{Chains: n})).Visible))
}

func TestDefaultsGiveClustersTheirShares(t *testing.T) {
	three := scatteredOver(threeShares, 0, 1)
	for name, c := range map[string]struct {
		clusters
		TrainSettings
	}{
		"two hidden units":  {three, TrainSettings{Hidden: 2, Updates: 1000}},
		"a tuned run":       {three, TrainSettings{Hidden: 10, MaxUpdates: 3000}},
		"five clusters":     {scatteredOver(fiveShares, 0, 1), TrainSettings{Hidden: 16, Updates: 1000}},
		"spins":             {scatteredOver(threeShares, -1, 1), TrainSettings{Hidden: 8, Updates: 1000, VisibleKind: Spin, HiddenKind: Spin}},
		"categorical units": {scatteredOver(threeShares, 0, 1, 2, 3), TrainSettings{Hidden: 8, Updates: 1000, VisibleKind: Categorical, States: 4}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Less(t, sampledVariation(t, c.clusters, must(Train(t.Context(), c.data, c.TrainSettings)), 10_000), 0.03)
		})
	}
}

// Among few rows many bits never change within a cluster, and the smallest has about eight rows.
func TestClustersOfFewRowsAreNotOverfitted(t *testing.T) {
	for seed := range uint64(6) {
		c := scattered(40+int(seed), threeShares, func(rng *rand.Rand) float64 { return float64(rng.IntN(2)) }, func(x float64, rng *rand.Rand) float64 {
			if rng.Float64() < 0.03 {
				return 1 - x
			}
			return x
		})
		train, test := c.data.Slice(0, 80, 0, 40+int(seed)).(*mat.Dense), c.data.Slice(80, 1000, 0, 40+int(seed))
		m := must(Train(t.Context(), train, TrainSettings{Hidden: 8, MaxUpdates: 3000, Seed: seed}))
		truth := -stat.Entropy(threeShares) - float64(40+seed)*stat.Entropy([]float64{0.03, 0.97})
		got, moved := exactLogLikelihood(t, m, test), variation(c.weights(train), c.weights(exactSamples(m, 10_000, 1)))
		// Each of the 120 or so fields costs about half a nat over the 80 rows.
		assert.Greater(t, got, truth-1.5, seed)
		assert.Less(t, moved, 2*math.Sqrt(0.6*0.4/80), "two standard errors of the largest share, at seed %d", seed)
	}
}

func TestBalanceRestoresTheShares(t *testing.T) {
	for kind, c := range map[Kind]clusters{Binary: scatteredOver(threeShares, 0, 1), Spin: scatteredOver(threeShares, -1, 1)} {
		trainer := must(NewTrainer(c.data, TrainSettings{VisibleKind: kind, Hidden: 3}))
		m := trainer.Model()
		hidden := m.Hidden()
		hidden.Bias[0] -= 3
		spoiled := must(New(m.Visible(), hidden, m.Weights()))
		require.Greater(t, sampledVariation(t, c, spoiled, 10_000), 0.08, kind)
		assert.Less(t, sampledVariation(t, c, must(trainer.balance(t.Context(), spoiled)), 10_000), 0.04, kind)
	}
}

func TestClustersFollowRowWeightsAndSurviveMoreTraining(t *testing.T) {
	c, weights := scatteredOver(threeShares, 0, 1), make([]float64, 1000)
	shares := c.weights(c.data)
	for row := range weights {
		weights[row] = 1 / shares[c.nearest(c.data.RawRowView(row))]
	}
	even := must(Train(t.Context(), c.data, TrainSettings{Hidden: 6, Updates: 1000, RowWeights: weights}))
	assert.Less(t, variation(slices.Repeat([]float64{1.0 / 3}, 3), c.weights(exactSamples(even, 10_000, 1))), 0.03)
	assert.Less(t, sampledVariation(t, c, must(Train(t.Context(), c.data, TrainSettings{Start: even, Updates: 1000})), 10_000), 0.03)
}

func TestDefaultsGiveGenomesTheirShares(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some seconds")
	}
	c := genomes(t)
	assert.Less(t, sampledVariation(t, c, must(Train(t.Context(), c.data, TrainSettings{Hidden: 16, Updates: 1500})), 4000), 0.06)
}

func TestGaussianClustersAreFittedAtAnyPlaceAndScale(t *testing.T) {
	for _, c := range []struct {
		columns             int
		shares              []float64
		place, spread, unit float64
	}{{1, fiveShares, 0, 100, 1}, {2, threeShares, 1e6, 20, 1}, {10, threeShares, -5, 3, 1e-4}, {30, fiveShares, 0, 5, 1e3}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			points := scattered(c.columns, c.shares, func(rng *rand.Rand) float64 { return c.place + c.spread*c.unit*rng.NormFloat64() },
				func(x float64, rng *rand.Rand) float64 { return x + c.unit*rng.NormFloat64() })
			want, logs := -float64(c.columns)*math.Log(c.unit*math.Sqrt(2*math.Pi)), make([]float64, len(c.shares))
			for row := range 1000 {
				for k, center := range points.centers {
					logs[k] = math.Log(c.shares[k]) - math.Pow(floats.Distance(center, points.data.RawRowView(row), 2)/c.unit, 2)/2
				}
				want += floats.LogSumExp(logs) / 1000
			}
			m := must(Train(t.Context(), points.data, TrainSettings{VisibleKind: Gaussian, Hidden: 8, Updates: 1000}))
			assert.Greater(t, must(m.LogLikelihood(points.data, must(m.ExactLogZ(t.Context())))).Value, want-0.25)
		})
	}
}

func TestDataWithoutClustersAreTrainedByPlainPCD(t *testing.T) {
	digits, _ := mnist.Sample()
	for name, data := range map[string]mat.Matrix{"digits": digits.Threshold(), "one cluster": scatteredOver([]float64{1}, 0, 1).data} {
		plain := must(Train(t.Context(), data, TrainSettings{Hidden: 8, Updates: 5, Method: PCD{Sweeps: 5}}))
		assert.Equal(t, plain.Weights(), must(Train(t.Context(), data, TrainSettings{Hidden: 8, Updates: 5})).Weights(), name)
	}
}

func TestARunOnClustersResumesExactly(t *testing.T) {
	path, s := filepath.Join(t.TempDir(), "checkpoint"), TrainSettings{Hidden: 8, Updates: 40, Workers: 1}
	whole := must(NewTrainer(toy.data, s))
	require.NotNil(t, whole.clusters)
	for range 20 {
		require.NoError(t, whole.Step())
	}
	require.NoError(t, whole.Save(path))
	s.Workers = 2
	resumed := must(NewTrainer(toy.data, s))
	require.NoError(t, resumed.Restore(path))
	require.NoError(t, whole.Run(t.Context()))
	require.NoError(t, resumed.Run(t.Context()))
	assert.Equal(t, whole.Model().Weights(), resumed.Model().Weights())
}

// The descriptions are arbitrary, and jumps are the only moves of the hidden layer.
func TestJumpsAloneSampleTheModel(t *testing.T) {
	const chains = 4000
	for _, kind := range []Kind{Binary, Spin} {
		w := normalWeights(6, 3, 1)
		w.Scale(12, w)
		m := must(New(Layer{Bias: make([]float64, 6)}, Layer{Kind: kind, Bias: []float64{0.5, -1, 0}}, w))
		p, rng := gibbs.NewPopulation(kernel.New(m.core.Level, 1), must(m.packed()), chains), stream.New(1, "jumps").Rand()
		var jumper modes.Jumper
		jumper.Describe([][]float64{{0.9, 0.2, 0.6}, {0.1, 0.7, 0.3}})
		for range 100 {
			jumper.Jump(p, rng)
		}
		gain, _ := m.core.Hidden.Coding()
		for j, want := range must(m.Exact(t.Context())).Hidden {
			assert.InDelta(t, want, floats.Sum(mat.Col(nil, j, p.Hidden.Matrix()))/chains, 4*gain/2/math.Sqrt(chains), "%s unit %d", kind, j)
		}
	}
}
