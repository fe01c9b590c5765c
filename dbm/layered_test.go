package dbm

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/ebmtest"
	"github.com/boltzmann/boltzmann/internal/reference"
)

func layeredFill(r, c int, draw func() float64) *mat.Dense {
	m := mat.NewDense(r, c, nil)
	m.Apply(func(int, int, float64) float64 { return draw() }, m)
	return m
}

func layeredCoins(rng *rand.Rand, r, c int, p float64) *mat.Dense {
	return layeredFill(r, c, func() float64 { return float64(indicator(rng.Float64() < p)) })
}

func layeredRandom(t testing.TB, scale float64, label bool, sizes ...int) *Layered {
	rng := rand.New(rand.NewPCG(1, 2))
	p := LayeredParameters{Label: label}
	for l, size := range sizes {
		p.Bias = append(p.Bias, layeredFill(1, size, rng.NormFloat64).RawRowView(0)...)
		if l > 0 {
			p.Weights = append(p.Weights, layeredFill(sizes[l-1], size, func() float64 { return scale * rng.NormFloat64() }))
		}
	}
	m, err := NewLayered(p)
	require.NoError(t, err)
	return m
}

// layeredLogSum returns log Σ exp(−E) over the states that agree with row
// wherever mask is 0. Both may stop short of the last variable.
func layeredLogSum(t *testing.T, m *Layered, row, mask []float64) float64 {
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

func TestLayeredMatchesReference(t *testing.T) {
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
	}](t, "testdata/layered.json")
	p := LayeredParameters{Bias: want.B}
	for _, w := range want.W {
		p.Weights = append(p.Weights, mat.NewDense(len(w), len(w[0]), slices.Concat(w...)))
	}
	m, err := NewLayered(p)
	require.NoError(t, err)
	require.Equal(t, want.Layers, m.Sizes())

	exact, err := ebm.Enumerate(m, 1)
	require.NoError(t, err)
	assert.InDelta(t, want.LogZ, exact.LogZ, 1e-9)
	assert.InDelta(t, want.LogPStar, layeredLogSum(t, m, want.V, nil), 1e-9)
	for i, mean := range want.ModelMean {
		assert.InDelta(t, mean, exact.Mean(func(x []float64) float64 { return x[i] }), 1e-9)
	}
	for l, pairs := range want.ModelPairs {
		for i, row := range pairs {
			for j, pair := range row {
				assert.InDelta(t, pair, exact.Mean(func(x []float64) float64 { return x[m.first[l]+i] * x[m.first[l+1]+j] }), 1e-9)
			}
		}
	}
	for tolerance, delta := range map[float64]float64{1e-12: 1e-9, 1e-4: 2e-4} {
		got, err := m.Infer(t.Context(), mat.NewDense(1, len(want.V), want.V), nil, InferSettings{Tolerance: tolerance})
		require.NoError(t, err)
		assert.InDeltaSlice(t, want.MeanField, got.Marginals.RawRowView(0), delta)
		assert.InDelta(t, want.LowerBound, -got.FreeEnergies[0], delta)
	}
}

func TestLayeredConforms(t *testing.T) {
	for name, m := range map[string]*Layered{
		"plain":         layeredRandom(t, 1, false, 4, 3, 2),
		"odd label":     layeredRandom(t, 1, true, 3, 2, 2, 3),
		"even label":    layeredRandom(t, 1, true, 3, 3, 4),
		"awkward sizes": layeredRandom(t, 0.3, true, 67, 33, 17, 10),
	} {
		t.Run(name, func(t *testing.T) { ebmtest.Run(t, m, ebmtest.Settings{}) })
	}
}

func TestLayeredChainsFreezeAtHugeBeta(t *testing.T) {
	m := layeredRandom(t, 1, true, 5, 4, 3)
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
func TestLayeredMeanFieldIsAFixedPointAndABound(t *testing.T) {
	const n = 40
	m, rng := layeredRandom(t, 1, true, 4, 3, 2, 3), rand.New(rand.NewPCG(3, 4))
	data, missing := layeredCoins(rng, n, m.Dim(), 0.5), layeredCoins(rng, n, m.Dim(), 0.7)
	got, err := m.Infer(t.Context(), data, missing, InferSettings{Tolerance: 1e-6, Start: layeredFill(n, m.units(), rng.Float64)})
	require.NoError(t, err)

	phi, p := mat.NewDense(m.units(), m.units(), nil), m.Parameters()
	for l, w := range p.Weights {
		phi.Slice(m.first[l], m.first[l+1], m.first[l+1], m.first[l+2]).(*mat.Dense).Copy(w)
		phi.Slice(m.first[l+1], m.first[l+2], m.first[l], m.first[l+1]).(*mat.Dense).Copy(w.T())
	}
	var logits mat.Dense
	logits.Mul(got.Marginals, phi)
	for row := range n {
		q, z := got.Marginals.RawRowView(row), logits.RawRowView(row)
		floats.Add(z, p.Bias)
		assert.InDeltaSlice(t, z, got.Logits.RawRowView(row), 1e-12)
		var residual float64
		for unit := range q {
			i := min(unit, m.binary())
			known, target := data.At(row, i), 1/(1+math.Exp(-z[unit]))
			if i == m.binary() {
				known, target = float64(indicator(int(known) == unit-i)), math.Exp(z[unit]-floats.LogSumExp(z[i:]))
			}
			if missing.At(row, i) == 0 {
				assert.Equal(t, known, q[unit])
			} else {
				residual = max(residual, math.Abs(target-q[unit]))
			}
		}
		assert.InDelta(t, residual, got.Residuals[row], 1e-12)
		assert.LessOrEqual(t, -got.FreeEnergies[row], layeredLogSum(t, m, data.RawRowView(row), missing.RawRowView(row))+1e-12)
	}
}

// With its neighbours known a layer factorises, so mean field is exact.
func TestLayeredMeanFieldIsExactBetweenKnownLayers(t *testing.T) {
	m := layeredRandom(t, 1, true, 2, 2, 2, 3)
	row, mask := []float64{1, 0, math.NaN(), 0, 1, 1, -5}, []float64{0, 0, 1, 1, 0, 0, 1}
	got, err := m.Complete(t.Context(), mat.NewDense(1, 7, row), mat.NewDense(1, 7, mask), InferSettings{Tolerance: 1e-12})
	require.NoError(t, err)
	all := layeredLogSum(t, m, row, mask)
	field, err := m.Infer(t.Context(), mat.NewDense(1, 7, row), mat.NewDense(1, 7, mask), InferSettings{Tolerance: 1e-12})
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
			p = append(p, math.Exp(layeredLogSum(t, m, fixed, rest)-all))
		}
		assert.InDelta(t, floats.Dot(p, m.Values(i)), got.Mean.At(0, i), 1e-12)
		assert.Equal(t, float64(floats.MaxIdx(p)), got.Filled.At(0, i))
	}
}

func TestLayeredFreeEnergyFallsAndMissesAreReported(t *testing.T) {
	m, rng := layeredRandom(t, 1, true, 12, 10, 8, 3), rand.New(rand.NewPCG(5, 6))
	data, missing := layeredCoins(rng, 8, 12, 0.5), layeredCoins(rng, 1, 12, 0.6)
	last := slices.Repeat([]float64{math.Inf(1)}, 8)
	for limit := 1; limit <= 5; limit++ {
		got, err := m.Infer(t.Context(), data, missing, InferSettings{Tolerance: 1e-14, MaxIterations: limit})
		require.ErrorIs(t, err, ErrNotConverged)
		assert.False(t, got.Converged)
		assert.Equal(t, limit, slices.Max(got.Iterations))
		for row, f := range got.FreeEnergies {
			assert.Less(t, f, last[row])
		}
		last = got.FreeEnergies
	}
}

// Two units with E = −8(x − ½)(y − ½) have the fixed points 2μ − 1 = tanh(2(2μ − 1)).
func TestLayeredStartPicksTheFixedPoint(t *testing.T) {
	m, err := NewLayered(LayeredParameters{Weights: []mat.Matrix{mat.NewDense(1, 1, []float64{8})}, Bias: []float64{-4, -4}})
	require.NoError(t, err)
	start := mat.NewDense(3, 2, []float64{0.6, 0.6, 0.4, 0.4, 0.5, 0.5})
	got, err := m.Complete(t.Context(), mat.NewDense(3, 1, nil), mat.NewDense(1, 1, []float64{1}), InferSettings{Tolerance: 1e-10, Start: start})
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{0.978752, 0.021248, 0.5}, got.Mean.RawMatrix().Data, 1e-6)
}

func TestLayeredRowsAreIndependent(t *testing.T) {
	const n = 150
	m, rng := layeredRandom(t, 0.5, true, 37, 21, 9, 4), rand.New(rand.NewPCG(7, 8))
	data, missing := layeredCoins(rng, n, 37, 0.5), layeredCoins(rng, n, 37, 0.05)
	for _, tolerance := range []float64{1e-4, 1e-8} {
		var progress ebm.Progress
		all, err := m.Infer(t.Context(), data, missing, InferSettings{Tolerance: tolerance, Workers: 1})
		require.NoError(t, err)
		split, err := m.Infer(t.Context(), data, missing, InferSettings{Tolerance: tolerance, Workers: 7, Observer: func(p ebm.Progress) { progress = p }})
		require.NoError(t, err)
		assert.Equal(t, all, split)
		assert.Equal(t, ebm.Progress{Done: n, Total: n}, progress)
		for row := 0; row < n; row += 13 {
			alone, err := m.Infer(t.Context(), data.RowView(row).T(), missing.RowView(row).T(), InferSettings{Tolerance: tolerance})
			require.NoError(t, err)
			assert.Equal(t, all.Marginals.RawRowView(row), alone.Marginals.RawRowView(0))
		}
	}
}

func TestLayeredRefusesBadParameters(t *testing.T) {
	w := mat.NewDense(2, 3, nil)
	for message, p := range map[string]LayeredParameters{
		"at least 2 layers":                               {},
		"weight matrix 1 is nil":                          {Weights: []mat.Matrix{w, nil}},
		"has 2 rows, but the one before it has 3 columns": {Weights: []mat.Matrix{w, w}},
		"layer 0 has 0 units":                             {Weights: []mat.Matrix{&mat.Dense{}}},
		"5 units, but there are 1 bia":                    {Weights: []mat.Matrix{w}, Bias: []float64{0}},
		"NaN in row 1, column 0":                          {Weights: []mat.Matrix{mat.NewDense(2, 1, []float64{0, math.NaN()})}},
		"bias 4 is +Inf":                                  {Weights: []mat.Matrix{w}, Bias: []float64{4: math.Inf(1)}},
		"starting mean 4 is 2":                            {Weights: []mat.Matrix{w}, Start: []float64{4: 2}},
	} {
		m, err := NewLayered(p)
		assert.ErrorContains(t, err, message)
		assert.Nil(t, m)
	}
}

func TestLayeredRefusesBadQueries(t *testing.T) {
	m, data := layeredRandom(t, 1, false, 2, 3), mat.NewDense(1, 2, nil)
	for message, c := range map[string]struct {
		data, missing mat.Matrix
		s             InferSettings
	}{
		"has 3 columns":             {data: mat.NewDense(1, 3, nil)},
		"row 0, column 1 holds 0.5": {data: mat.NewDense(1, 2, []float64{1, 0.5})},
		"the mask is 2×2":           {data: data, missing: mat.NewDense(2, 2, nil)},
		"a layer at a time":         {data: data, s: InferSettings{Solver: Anderson}},
		"Tolerance is -1":           {data: data, s: InferSettings{Tolerance: -1}},
		"MaxIterations is -1":       {data: data, s: InferSettings{MaxIterations: -1}},
		"it must be 1×5":            {data: data, s: InferSettings{Start: data}},
		"column 4 holds 2":          {data: data, s: InferSettings{Start: mat.NewDense(1, 5, []float64{4: 2})}},
	} {
		got, err := m.Complete(t.Context(), c.data, c.missing, c.s)
		assert.ErrorContains(t, err, message)
		assert.Nil(t, got)
	}
	_, err := m.Classify(t.Context(), data, nil, InferSettings{})
	assert.ErrorIs(t, err, errors.ErrUnsupported)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = m.Infer(ctx, data, nil, InferSettings{})
	assert.ErrorIs(t, err, context.Canceled)
}

// The known unit speaks for class 1. The unknown one starts on the side of
// class 0, and a label that is free at once locks both of them there.
func TestLayeredLabelWaitsForTheGaps(t *testing.T) {
	start := []float64{0.5, 0, 0.5, 0.5, 0.5}
	m, err := NewLayered(LayeredParameters{
		Weights: []mat.Matrix{mat.NewDense(2, 1, []float64{1, 4}), mat.NewDense(1, 2, []float64{-6, 6})},
		Bias:    []float64{0, -2, -2, 3, -3}, Label: true, Start: start,
	})
	require.NoError(t, err)
	data, missing := mat.NewDense(1, 2, []float64{1, 0}), mat.NewDense(1, 2, []float64{0, 1})
	settled, err := m.Classify(t.Context(), data, missing, InferSettings{})
	require.NoError(t, err)
	hasty, err := m.Classify(t.Context(), data, missing, InferSettings{Start: mat.NewDense(1, 5, start)})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 0}, []int{settled.Labels[0], hasty.Labels[0]})
}
