package dbm

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/simd"
)

func gradientOf[T simd.Float](t *testing.T, m *Model, level isa.Level, lessons []lesson, focus []float64, tolerance float64) *gradient {
	o := objective{focus: focus, forward: InferSettings{Tolerance: tolerance, MaxIterations: 1000}, adjointTolerance: tolerance}
	g := newGradient(m.layout)
	require.NoError(t, newCrew[T](o, level, 1).differentiate(g, m, lessons))
	require.Zero(t, g.unconverged)
	return g
}

func (q referenceQuery) lessons() []lesson {
	return []lesson{{query: query{observed: q.Observed}, target: q.Target, weight: q.Weight}}
}

func TestGradientMatchesAutomaticDifferentiation(t *testing.T) {
	forEachReference(t, func(t *testing.T, r referenceModel, m *Model) {
		for _, q := range r.Queries {
			check := func(g *gradient, delta float64) {
				assert.InDelta(t, q.Loss, g.loss, delta)
				assert.InDeltaSlice(t, r.reorder(q.GradWeights), g.weights, delta)
				assert.InDeltaSlice(t, q.GradBias, g.bias, delta)
				assert.InDeltaSlice(t, q.GradTau, g.tau, delta)
			}
			check(gradientOf[float64](t, m, isa.Best(), q.lessons(), q.Gamma, 1e-13), 1e-10)
			for _, level := range isa.Available() {
				check(gradientOf[float32](t, m, level, q.lessons(), q.Gamma, 1e-5), 1e-3)
			}
		}
	})
}

func TestGradientMatchesCentralDifferences(t *testing.T) {
	const step = 1e-6
	forEachReference(t, func(t *testing.T, r referenceModel, m *Model) {
		q := r.Queries[len(r.Queries)-1]
		g := gradientOf[float64](t, m, isa.Best(), q.lessons(), q.Gamma, 1e-14)
		want := slices.Concat(g.weights, g.bias, g.tau)
		lossAt := func(j int, shift float64) float64 {
			x := slices.Concat(m.params.Weights, m.params.Bias, m.params.Tau)
			x[j] += shift
			w, b := len(g.weights), len(g.weights)+len(g.bias)
			moved := newModel(m.layout, Parameters{Weights: x[:w], Bias: x[w:b], Tau: x[b:], Center: m.params.Center}, 1)
			return gradientOf[float64](t, moved, isa.Best(), q.lessons(), q.Gamma, 1e-14).loss
		}
		stride := 1
		if testing.Short() {
			stride = 13
		}
		for j := 0; j < len(want); j += stride {
			assert.InDelta(t, want[j], (lossAt(j, step)-lossAt(j, -step))/(2*step), 1e-6, "parameter %d", j)
		}
	})
}

func TestGradientOfManyRowsIsTheSumOfTheirs(t *testing.T) {
	rng := seeded(1)
	m := randomModel(t, rng, awkwardStructure(), 0.15)
	lessons := make([]lesson, simd.Lanes+3)
	for j := range lessons {
		row := &lessons[j]
		for i := range m.Dim() {
			pair := []int{rng.IntN(len(m.Values(i))), none}
			hidden := rng.IntN(2)
			row.observed, row.target = append(row.observed, pair[hidden]), append(row.target, pair[1-hidden])
			row.weight = append(row.weight, rng.Float64()/50)
		}
	}
	focus := slices.Repeat([]float64{0.5}, m.Dim())
	flat := func(g *gradient) []float64 { return slices.Concat(g.weights, g.bias, g.tau, []float64{g.loss}) }

	want := flat(gradientOf[float64](t, m, isa.Best(), lessons[:7], focus, 1e-6))
	floats.Add(want, flat(gradientOf[float64](t, m, isa.Best(), lessons[7:], focus, 1e-6)))
	assert.InDeltaSlice(t, want, flat(gradientOf[float64](t, m, isa.Best(), lessons, focus, 1e-6)), 1e-12)
	for _, level := range isa.Available() {
		got := flat(gradientOf[float32](t, m, level, lessons, focus, singleTolerance))
		assert.InDeltaSlice(t, want, got, 1e-3, "level %v", level)
	}
}
