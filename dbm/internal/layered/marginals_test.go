package layered_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/boltzmann/boltzmann/dbm"
	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
)

// enumeratedMeans returns the mean of each unit given the values that mask leaves.
func enumeratedMeans(t *testing.T, m *dbm.Layered, row, mask []float64) []float64 {
	exact, err := ebm.Enumerate(m, 1)
	require.NoError(t, err)
	means, total, label := make([]float64, units(m)), 0.0, m.Parameters().Label
	for x := range exact.States() {
		agrees := true
		for i, v := range row {
			agrees = agrees && (mask[i] == 1 || x[i] == v)
		}
		if !agrees {
			continue
		}
		weight := math.Exp(-m.Energy(x))
		total += weight
		for i, v := range x {
			if label && i == len(x)-1 {
				means[i+int(v)] += weight
			} else {
				means[i] += weight * v
			}
		}
	}
	floats.Scale(1/total, means)
	return means
}

// Any variable may be known, so that whole layers drop out.
func TestProbabilitiesMatchEnumeration(t *testing.T) {
	for name, m := range map[string]*dbm.Layered{
		"plain":       randomModel(t, 2, false, 4, 3, 2),
		"odd label":   randomModel(t, 2, true, 4, 1, 3, 3),
		"even label":  randomModel(t, 2, true, 2, 5, 3),
		"label alone": randomModel(t, 2, true, 3, 4),
	} {
		const n = 12
		rng := rand.New(rand.NewPCG(3, 4))
		data, missing := coins(rng, n, m.Dim(), 0.5), coins(rng, n, m.Dim(), 0.7)
		missing.SetRow(0, make([]float64, m.Dim()))
		missing.SetRow(1, slices.Repeat([]float64{1}, m.Dim()))
		summed, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{})
		require.NoError(t, err, name)
		assert.Empty(t, summed.Warnings)
		assert.Zero(t, floats.Max(summed.StdErrs))
		sampled, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{Sweeps: 300})
		require.NoError(t, err, name)
		filled, err := m.Complete(t.Context(), data, missing, dbm.InferSettings{})
		require.NoError(t, err, name)
		for row := range n {
			want := enumeratedMeans(t, m, data.RawRowView(row), missing.RawRowView(row))
			assert.InDeltaSlice(t, want, summed.Marginals.RawRowView(row), 1e-5, "%s, row %d", name, row)
			assert.InDeltaSlice(t, want, sampled.Marginals.RawRowView(row), 4*sampled.StdErrs[row], "%s, row %d", name, row)
			assert.InDelta(t, want[0], filled.Probabilities(row, 0)[1], 1e-5)
			assert.LessOrEqual(t, -summed.FreeEnergies[row], logSum(t, m, data.RawRowView(row), missing.RawRowView(row))+1e-4)
		}
	}
}

func everythingHidden(columns int) (data, missing *mat.Dense) {
	return mat.NewDense(1, columns, nil), mat.NewDense(1, columns, slices.Repeat([]float64{1}, columns))
}

// In this model every visible unit has the same weight to every hidden one, so the
// sum goes over the number of hidden units that are on. It has two modes, which block
// Gibbs sampling never leaves, and too many states to enumerate.
func TestChainsWeighDistantModes(t *testing.T) {
	const visible, hidden, weight = 60, 40, 0.3
	for _, tilt := range []float64{0.005, 0.03, -0.05} {
		a, b := -weight*hidden/2, tilt-weight*visible/2
		m, err := dbm.NewLayered(dbm.LayeredParameters{
			Weights: []mat.Matrix{fill(visible, hidden, func() float64 { return weight })},
			Bias:    append(slices.Repeat([]float64{a}, visible), slices.Repeat([]float64{b}, hidden)...),
		})
		require.NoError(t, err)
		var logs, means []float64
		for on := 0.0; on <= hidden; on++ {
			logs = append(logs, combin.LogGeneralizedBinomial(hidden, on)+b*on+visible*logspace.Softplus(a+weight*on))
			means = append(means, logspace.Sigmoid(a+weight*on))
		}
		want := floats.Dot(logspace.Normalize(logs, logs), means)

		data, missing := everythingHidden(visible)
		got, err := m.Complete(t.Context(), data, missing, dbm.InferSettings{})
		require.NoError(t, err)
		assert.True(t, got.Converged)
		assert.InDelta(t, 0.013, got.StdErrs[0], 0.012)
		assert.InDelta(t, want, got.Mean.At(0, 0), 4*got.StdErrs[0], "tilt %g", tilt)

		field, err := m.Complete(t.Context(), data, missing, dbm.InferSettings{Solver: dbm.Sequential})
		require.NoError(t, err)
		assert.Greater(t, math.Abs(field.Mean.At(0, 0)-want), 0.1, "mean field sees one mode")
		assert.Len(t, field.Warnings, 1)
	}
}

// Each hidden unit has twelve visible units of its own, which it pins when it is on.
// Its bias leaves it on with the probability 0.3.
func TestChainsFindEveryNarrowMode(t *testing.T) {
	const hidden, own, weight, on = 24, 12, 6, 0.3
	w := mat.NewDense(hidden*own, hidden, nil)
	w.Apply(func(i, j int, _ float64) float64 { return weight * float64(meanfield.Indicator(i/own == j)) }, w)
	bias := math.Log(on/(1-on)) - own*(logspace.Softplus(weight)-math.Ln2)
	m, err := dbm.NewLayered(dbm.LayeredParameters{
		Weights: []mat.Matrix{w}, Bias: append(make([]float64, hidden*own), slices.Repeat([]float64{bias}, hidden)...),
	})
	require.NoError(t, err)
	data, missing := everythingHidden(hidden * own)
	got, err := m.Infer(t.Context(), data, missing, dbm.InferSettings{})
	require.NoError(t, err)
	assert.InDeltaSlice(t, slices.Repeat([]float64{on}, hidden), got.Marginals.RawRowView(0)[hidden*own:], 4*got.StdErrs[0])
}

func TestClassProbabilitiesOfATrainedModel(t *testing.T) {
	labels := []int{0, 1, 2, 2}
	m, err := dbm.TrainLayered(t.Context(), []int{6, 5, 3}, patterns(), labels, dbm.LayeredTrainSettings{Updates: 1000})
	require.NoError(t, err)
	mask := []float64{0, 1, 1, 1, 1, 1}
	got, err := m.Classify(t.Context(), patterns(), mat.NewDense(1, 6, mask), dbm.InferSettings{})
	require.NoError(t, err)
	for row := range labels {
		assert.InDeltaSlice(t, enumeratedMeans(t, m, patterns().RawRowView(row), mask)[11:], got.Probabilities.RawRowView(row), 1e-5)
	}
}

// Each hidden unit pins the visible ones to a pattern of its own, in a mode far
// heavier than all other states. Two searches cannot both find the heaviest of so many.
func TestTooManyModesAreRefused(t *testing.T) {
	const visible, hidden, weight = 80, 400, 8
	rng := rand.New(rand.NewPCG(1, 1))
	w, bias := fill(visible, hidden, func() float64 { return weight * float64(2*rng.IntN(2)-1) }), make([]float64, visible)
	for j := range hidden {
		var pinned float64
		for i := range visible {
			pinned += logspace.Softplus(w.At(i, j)) - math.Ln2
		}
		bias = append(bias, 10+40*rng.Float64()-pinned)
	}
	m, err := dbm.NewLayered(dbm.LayeredParameters{Weights: []mat.Matrix{w}, Bias: bias})
	require.NoError(t, err)
	data, missing := everythingHidden(visible)
	got, err := m.Complete(t.Context(), data, missing, dbm.InferSettings{})
	require.ErrorAs(t, err, new(*ebm.UnreliableError))
	assert.False(t, got.Converged)
	assert.Len(t, got.Warnings, 1)
	assert.Greater(t, got.StdErrs[0], 0.025)
}

func TestTooFewSweepsGiveAWarning(t *testing.T) {
	data, missing := everythingHidden(30)
	got, err := randomModel(t, 0.3, false, 30, 20).Complete(t.Context(), data, missing, dbm.InferSettings{Sweeps: 1})
	require.NoError(t, err)
	assert.False(t, got.Converged)
	require.Len(t, got.Warnings, 1)
	assert.Contains(t, got.Warnings[0], "Sweeps")
}

func TestSampledRowsAreAFunctionOfTheSeed(t *testing.T) {
	m, rng := randomModel(t, 0.5, true, 37, 21, 9, 4), rand.New(rand.NewPCG(7, 8))
	data, missing := coins(rng, 5, 37, 0.5), coins(rng, 5, 37, 0.6)
	infer := func(data, missing mat.Matrix, s dbm.InferSettings) *dbm.MeanField {
		got, err := m.Infer(t.Context(), data, missing, s)
		require.NoError(t, err)
		return got
	}
	all := infer(data, missing, dbm.InferSettings{Workers: 1})
	require.Positive(t, floats.Min(all.StdErrs))
	assert.Equal(t, all, infer(data, missing, dbm.InferSettings{Workers: 3}))
	assert.Equal(t, all.Marginals.RawRowView(3), infer(data.RowView(3).T(), missing.RowView(3).T(), dbm.InferSettings{}).Marginals.RawRowView(0))
	assert.NotEqual(t, all.Marginals, infer(data, missing, dbm.InferSettings{Seed: 1}).Marginals)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := m.Classify(ctx, coins(rng, 40, 37, 0.5), nil, dbm.InferSettings{Workers: 1, Observer: func(ebm.Progress) { cancel() }})
	assert.ErrorIs(t, err, context.Canceled)
}
