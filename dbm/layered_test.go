package dbm

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
)

func layeredFill(r, c int, draw func() float64) *mat.Dense {
	m := mat.NewDense(r, c, nil)
	m.Apply(func(int, int, float64) float64 { return draw() }, m)
	return m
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
