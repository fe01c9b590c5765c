package dbm

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
)

func TestARowDependsOnNeitherItsNeighboursNorTheWorkers(t *testing.T) {
	const count = 37
	m := randomModel(t, seeded(1), awkwardStructure(), 0.2)
	data, missing := randomEvidence(seeded(2), m, count)
	var last ebm.Progress
	want, err := m.Infer(t.Context(), data, missing, InferSettings{Workers: 1, Observer: func(p ebm.Progress) { last = p }})
	require.NoError(t, err)
	assert.Equal(t, ebm.Progress{Done: count, Total: count}, last)
	require.NotEqual(t, slices.Min(want.Iterations), slices.Max(want.Iterations))

	got, err := m.Infer(t.Context(), data, missing, InferSettings{Workers: 3})
	require.NoError(t, err)
	assert.Equal(t, want, got)

	row := slices.Index(want.Iterations, slices.Min(want.Iterations))
	alone, err := m.Infer(t.Context(), data.RowView(row).T(), missing.RowView(row).T(), InferSettings{})
	require.NoError(t, err)
	assert.Equal(t, want.Marginals.RawRowView(row), alone.Marginals.RawRowView(0))
}

func TestPredictionsAreSharpenedLogits(t *testing.T) {
	s := Dense(3, 0, Tier{Role: Label, States: 3}, Tier{States: 2}, Tier{Role: Latent, States: 2}, Tier{States: 3})
	m, err := New(s, Parameters{Weights: normalDraws(seeded(1), 30, 1), Tau: []float64{2, 1, 1, -3}})
	require.NoError(t, err)
	data, missing := mat.NewDense(1, 2, []float64{1, math.NaN()}), mat.NewDense(1, 2, []float64{0, 1})
	f, err := m.Infer(t.Context(), data, missing, InferSettings{})
	require.NoError(t, err)
	assert.Equal(t, []float64{0, 1}, f.Marginals.RawRowView(0)[3:5])
	sharpened := func(z []float64, by float64) []float64 {
		p := floats.ScaleTo(make([]float64, 3), by, z)
		return logspace.Normalize(p, p)
	}

	classes, err := m.Classify(t.Context(), data, missing, InferSettings{})
	require.NoError(t, err)
	p := sharpened(f.Logits.RawRowView(0)[:3], 4)
	assert.InDeltaSlice(t, p, classes.Probabilities.RawRowView(0), 1e-12)
	assert.Equal(t, []int{floats.MaxIdx(p)}, classes.Labels)

	filled, err := m.Complete(t.Context(), data, missing, InferSettings{})
	require.NoError(t, err)
	p = sharpened(f.Logits.RawRowView(0)[7:], 9)
	assert.Equal(t, []float64{1, float64(floats.MaxIdx(p))}, filled.Filled.RawRowView(0))
	assert.InDeltaSlice(t, []float64{1, p[1] + 2*p[2]}, filled.Mean.RawRowView(0), 1e-12)
	assert.Equal(t, []float64{0, 1}, filled.Probabilities(0, 0))
	assert.InDeltaSlice(t, p, filled.Probabilities(0, 1), 1e-7)

	hurried := InferSettings{MaxIterations: 1}
	classes, err = m.Classify(t.Context(), data, missing, hurried)
	require.NoError(t, err)
	assert.False(t, classes.Converged)
	assert.Len(t, classes.Warnings, 1)
	filled, err = m.Complete(t.Context(), data, missing, hurried)
	require.NoError(t, err)
	assert.Greater(t, filled.Residual, meanfield.SingleTolerance)
}

func TestBadQueries(t *testing.T) {
	m := randomModel(t, seeded(1), denseOfSizes(2, 0, 2, 3), 1)
	two := func(values ...float64) *mat.Dense { return mat.NewDense(len(values)/2, 2, values) }
	good := two(0, 2, 1, 1)
	for _, c := range []struct {
		want          string
		data, missing mat.Matrix
		settings      InferSettings
	}{
		{want: "the data is nil"},
		{want: "no rows", data: &mat.Dense{}},
		{want: "has 3 columns; the model has 2 visible", data: mat.NewDense(1, 3, nil)},
		{want: "row 1, column 1 holds 3: the categories are the whole numbers from 0 to 2", data: two(0, 0, 0, 3)},
		{want: "row 0, column 0 holds -1", data: two(-1, 0)},
		{want: "row 0, column 0 holds 0.5", data: two(0.5, 0)},
		{want: "row 0, column 1 holds NaN", data: two(0, math.NaN())},
		{want: "the mask is 3×2; it must be 1×2 or 2×2", data: good, missing: mat.NewDense(3, 2, nil)},
		{want: "the mask: row 0, column 1 holds 2", data: good, missing: two(0, 2)},
		{want: "Solver is 5", data: good, settings: InferSettings{Solver: 5}},
		{want: "Step is 1.5", data: good, settings: InferSettings{Solver: Damped, Step: 1.5}},
		{want: "leave it 0", data: good, settings: InferSettings{Step: 0.5}},
		{want: "Tolerance is NaN", data: good, settings: InferSettings{Tolerance: math.NaN()}},
		{want: "Sweeps is 5, but mean field", data: good, settings: InferSettings{Sweeps: 5}},
		{want: "Start is a nil matrix", data: good, settings: InferSettings{Start: (*mat.Dense)(nil)}},
		{want: "MaxIterations is -1", data: good, settings: InferSettings{MaxIterations: -1}},
		{want: "Start is 2×2; it must be 2×5", data: good, settings: InferSettings{Start: good}},
		{want: "Start: row 0, column 4 holds -1", data: two(0, 0), settings: InferSettings{Start: mat.NewDense(1, 5, []float64{1, 1, 1, 1, -1})}},
	} {
		f, err := m.Infer(t.Context(), c.data, c.missing, c.settings)
		assert.ErrorContains(t, err, c.want)
		assert.Nil(t, f)
	}
	_, err := m.Complete(t.Context(), two(0, 3), nil, InferSettings{})
	assert.ErrorAs(t, err, new(*ebm.DataError))
	_, err = m.Classify(t.Context(), good, nil, InferSettings{})
	assert.ErrorIs(t, err, errors.ErrUnsupported)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = m.Infer(ctx, good, nil, InferSettings{})
	assert.ErrorIs(t, err, context.Canceled)
}
