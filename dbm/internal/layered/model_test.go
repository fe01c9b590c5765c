package layered_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm"
	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/ebmtest"
	"github.com/boltzmann/boltzmann/internal/reference"
)

func TestMatchesReference(t *testing.T) {
	want := reference.Read[struct {
		Layers     []int
		W          [][][]float64
		B, V       []float64
		LogZ       float64       `json:"log_z"`
		ModelMean  []float64     `json:"model_mean"`
		ModelPairs [][][]float64 `json:"model_pairs"`
		MeanField  []float64     `json:"mean_field"`
		LogPStar   float64       `json:"log_pstar_v"`
		LowerBound float64       `json:"lower_bound"`
	}](t, "../../testdata/layered.json")
	p := dbm.LayeredParameters{Bias: want.B}
	for _, w := range want.W {
		p.Weights = append(p.Weights, mat.NewDense(len(w), len(w[0]), slices.Concat(w...)))
	}
	m, err := dbm.NewLayered(p)
	require.NoError(t, err)
	require.Equal(t, want.Layers, m.Sizes())

	exact, err := ebm.Enumerate(m, 1)
	require.NoError(t, err)
	assert.InDelta(t, want.LogZ, exact.LogZ, 1e-9)
	assert.InDelta(t, want.LogPStar, logSum(t, m, want.V, nil), 1e-9)
	for i, mean := range want.ModelMean {
		assert.InDelta(t, mean, exact.Mean(func(x []float64) float64 { return x[i] }), 1e-9)
	}
	for l, pairs := range want.ModelPairs {
		for i, row := range pairs {
			for j, pair := range row {
				assert.InDelta(t, pair, exact.Mean(func(x []float64) float64 { return x[offsets(m)[l]+i] * x[offsets(m)[l+1]+j] }), 1e-9)
			}
		}
	}
	for tolerance, delta := range map[float64]float64{1e-12: 1e-9, 1e-4: 2e-4} {
		got, err := m.Infer(t.Context(), mat.NewDense(1, len(want.V), want.V), nil, dbm.InferSettings{Tolerance: tolerance})
		require.NoError(t, err)
		assert.InDeltaSlice(t, want.MeanField, got.Marginals.RawRowView(0), delta)
		assert.InDelta(t, want.LowerBound, -got.FreeEnergies[0], delta)
	}
}

func TestConforms(t *testing.T) {
	for name, m := range map[string]*dbm.Layered{
		"plain":         randomModel(t, 1, false, 4, 3, 2),
		"odd label":     randomModel(t, 1, true, 3, 2, 2, 3),
		"even label":    randomModel(t, 1, true, 3, 3, 4),
		"awkward sizes": randomModel(t, 0.3, true, 67, 33, 17, 10),
	} {
		t.Run(name, func(t *testing.T) { ebmtest.Run(t, m, ebmtest.Settings{}) })
	}
}

func TestChainsFreezeAtHugeBeta(t *testing.T) {
	m := randomModel(t, 1, true, 5, 4, 3)
	chains, err := m.NewChains(m, ebm.Streams{N: 1})
	require.NoError(t, err)
	require.NoError(t, chains.Sweep(nil, []float64{1e300}, 20))
	x := make([]float64, m.Dim())
	chains.State(x, 0)
	for i := range x {
		for _, v := range m.Values(i) {
			change, _ := m.Delta(x, i, v)
			assert.GreaterOrEqual(t, change, 0.0, "the state %v is no local minimum", x)
		}
	}
	assert.ErrorContains(t, chains.Sweep(nil, []float64{math.NaN()}, 1), "β of chain 0 is NaN")
}

// Any variable may be known, the hidden units and the label included.
func TestMeanFieldIsAFixedPointAndABound(t *testing.T) {
	const n = 40
	m, rng := randomModel(t, 1, true, 4, 3, 2, 3), rand.New(rand.NewPCG(3, 4))
	data, missing := coins(rng, n, m.Dim(), 0.5), coins(rng, n, m.Dim(), 0.7)
	got, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{Tolerance: 1e-6, Start: fill(n, units(m), rng.Float64)})
	require.NoError(t, err)

	phi, p := mat.NewDense(units(m), units(m), nil), m.Parameters()
	for l, w := range p.Weights {
		phi.Slice(offsets(m)[l], offsets(m)[l+1], offsets(m)[l+1], offsets(m)[l+2]).(*mat.Dense).Copy(w)
		phi.Slice(offsets(m)[l+1], offsets(m)[l+2], offsets(m)[l], offsets(m)[l+1]).(*mat.Dense).Copy(w.T())
	}
	var logits mat.Dense
	logits.Mul(got.Marginals, phi)
	for row := range n {
		q, z := got.Marginals.RawRowView(row), logits.RawRowView(row)
		floats.Add(z, p.Bias)
		assert.InDeltaSlice(t, z, got.Logits.RawRowView(row), 1e-12)
		var residual float64
		for unit := range q {
			i := min(unit, m.Dim()-1)
			known, target := data.At(row, i), 1/(1+math.Exp(-z[unit]))
			if i == m.Dim()-1 {
				known, target = float64(meanfield.Indicator(int(known) == unit-i)), math.Exp(z[unit]-floats.LogSumExp(z[i:]))
			}
			if missing.At(row, i) == 0 {
				assert.Equal(t, known, q[unit])
			} else {
				residual = max(residual, math.Abs(target-q[unit]))
			}
		}
		assert.InDelta(t, residual, got.Residuals[row], 1e-12)
		assert.LessOrEqual(t, -got.FreeEnergies[row], logSum(t, m, data.RawRowView(row), missing.RawRowView(row))+1e-12)
	}
}

// With its neighbours known a layer factorises, so mean field is exact.
func TestMeanFieldIsExactBetweenKnownLayers(t *testing.T) {
	m := randomModel(t, 1, true, 2, 2, 2, 3)
	row, mask := []float64{1, 0, math.NaN(), 0, 1, 1, -5}, []float64{0, 0, 1, 1, 0, 0, 1}
	got, err := m.Complete(t.Context(), mat.NewDense(1, 7, row), mat.NewDense(1, 7, mask), dbm.InferSettings{Tolerance: 1e-12})
	require.NoError(t, err)
	all := logSum(t, m, row, mask)
	field, err := m.Infer(t.Context(), mat.NewDense(1, 7, row), mat.NewDense(1, 7, mask), dbm.InferSettings{Tolerance: 1e-12})
	require.NoError(t, err)
	assert.InDelta(t, all, -field.FreeEnergies[0], 1e-12)
	for i := range row {
		if mask[i] == 0 {
			assert.Equal(t, row[i], got.Filled.At(0, i))
			continue
		}
		var p []float64
		for _, v := range m.Values(i) {
			fixed, rest := slices.Clone(row), slices.Clone(mask)
			fixed[i], rest[i] = v, 0
			p = append(p, math.Exp(logSum(t, m, fixed, rest)-all))
		}
		assert.InDelta(t, floats.Dot(p, m.Values(i)), got.Mean.At(0, i), 1e-12)
		assert.Equal(t, float64(floats.MaxIdx(p)), got.Filled.At(0, i))
	}
}

func TestFreeEnergyFallsAndMissesAreReported(t *testing.T) {
	m, rng := randomModel(t, 1, true, 12, 10, 8, 3), rand.New(rand.NewPCG(5, 6))
	data, missing := coins(rng, 8, 12, 0.5), coins(rng, 1, 12, 0.6)
	last := slices.Repeat([]float64{math.Inf(1)}, 8)
	for limit := 1; limit <= 5; limit++ {
		got, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{Tolerance: 1e-14, MaxIterations: limit})
		require.NoError(t, err)
		assert.Contains(t, got.Warnings[0], "raise MaxIterations")
		assert.False(t, got.Converged)
		assert.Equal(t, limit, slices.Max(got.Iterations))
		for row, f := range got.FreeEnergies {
			assert.Less(t, f, last[row])
		}
		last = got.FreeEnergies
	}
}

// Two units with E = −8(x − ½)(y − ½) have the fixed points 2μ − 1 = tanh(2(2μ − 1)).
func TestStartPicksTheFixedPoint(t *testing.T) {
	m, err := dbm.NewLayered(dbm.LayeredParameters{Weights: []mat.Matrix{mat.NewDense(1, 1, []float64{8})}, Bias: []float64{-4, -4}})
	require.NoError(t, err)
	start := mat.NewDense(3, 2, []float64{0.6, 0.6, 0.4, 0.4, 0.5, 0.5})
	got, err := m.Complete(t.Context(), mat.NewDense(3, 1, nil), mat.NewDense(1, 1, []float64{1}), dbm.InferSettings{Tolerance: 1e-10, Start: start})
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{0.978752, 0.021248, 0.5}, got.Mean.RawMatrix().Data, 1e-6)
}

func TestRowsAreIndependent(t *testing.T) {
	const n = 150
	m, rng := randomModel(t, 0.5, true, 37, 21, 9, 4), rand.New(rand.NewPCG(7, 8))
	data, missing := coins(rng, n, 37, 0.5), coins(rng, n, 37, 0.05)
	for _, tolerance := range []float64{1e-4, 1e-8} {
		var progress ebm.Progress
		all, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{Tolerance: tolerance, Workers: 1})
		require.NoError(t, err)
		split, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{Tolerance: tolerance, Workers: 7, Observer: func(p ebm.Progress) { progress = p }})
		require.NoError(t, err)
		assert.Equal(t, all, split)
		assert.Equal(t, ebm.Progress{Done: n, Total: n}, progress)
		for row := 0; row < n; row += 13 {
			alone, err := m.Infer(t.Context(), data.RowView(row).T(), missing.RowView(row).T(), dbm.InferSettings{Tolerance: tolerance})
			require.NoError(t, err)
			assert.Equal(t, all.Marginals.RawRowView(row), alone.Marginals.RawRowView(0))
		}
	}
}

// The known unit speaks for class 1. The unknown one starts on the side of
// class 0, and a label that is free at once locks both of them there.
func TestLabelWaitsForTheGaps(t *testing.T) {
	start := []float64{0.5, 0, 0.5, 0.5, 0.5}
	m, err := dbm.NewLayered(dbm.LayeredParameters{
		Weights: []mat.Matrix{mat.NewDense(2, 1, []float64{1, 4}), mat.NewDense(1, 2, []float64{-6, 6})},
		Bias:    []float64{0, -2, -2, 3, -3}, Label: true, Start: start,
	})
	require.NoError(t, err)
	data, missing := mat.NewDense(1, 2, []float64{1, 0}), mat.NewDense(1, 2, []float64{0, 1})
	settled, err := m.Classify(t.Context(), data, missing, dbm.InferSettings{Solver: dbm.Sequential})
	require.NoError(t, err)
	hasty, err := m.Classify(t.Context(), data, missing, dbm.InferSettings{Start: mat.NewDense(1, 5, start)})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 0}, []int{settled.Labels[0], hasty.Labels[0]})
}
