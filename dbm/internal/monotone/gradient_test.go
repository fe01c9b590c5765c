package monotone

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/dbm/internal/meanfield"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/simd"
)

func gradientOf[T simd.Float](t *testing.T, m *Model, level isa.Level, examples []example, focus []float64, tolerance float64) *gradient {
	limits := meanfield.Limits{Tolerance: tolerance, MaxIterations: 1000}
	g := newGradient(m.Layout)
	require.NoError(t, newObjective[T](level, limits, focus, 1).differentiate(t.Context(), g, m, examples))
	require.Zero(t, g.unconverged)
	return g
}

func (q ReferenceQuery) examples() []example {
	return []example{{Query: meanfield.Query{Observed: q.Observed}, target: q.Target, weight: q.Weight}}
}

func TestGradientMatchesAutomaticDifferentiation(t *testing.T) {
	forEachReference(t, func(t *testing.T, r ReferenceModel, m *Model) {
		for _, q := range r.Queries {
			check := func(g *gradient, delta float64) {
				assert.InDelta(t, q.Loss, g.loss, delta)
				assert.InDeltaSlice(t, r.reorder(q.GradWeights), g.weights, delta)
				assert.InDeltaSlice(t, q.GradBias, g.bias, delta)
				assert.InDeltaSlice(t, q.GradTau, g.tau, delta)
			}
			check(gradientOf[float64](t, m, isa.Best(), q.examples(), q.Gamma, 1e-13), 1e-10)
			for _, level := range isa.Available() {
				check(gradientOf[float32](t, m, level, q.examples(), q.Gamma, 1e-5), 1e-3)
			}
		}
	})
}

func TestGradientMatchesCentralDifferences(t *testing.T) {
	const step = 1e-6
	forEachReference(t, func(t *testing.T, r ReferenceModel, m *Model) {
		q := r.Queries[len(r.Queries)-1]
		g := gradientOf[float64](t, m, isa.Best(), q.examples(), q.Gamma, 1e-14)
		want := slices.Concat(g.weights, g.bias, g.tau)
		lossAt := func(j int, shift float64) float64 {
			x := slices.Concat(m.Params.Weights, m.Params.Bias, m.Params.Tau)
			x[j] += shift
			w, b := len(g.weights), len(g.weights)+len(g.bias)
			moved := NewModel(m.Layout, Parameters{Weights: x[:w], Bias: x[w:b], Tau: x[b:], Center: m.Params.Center}, 1)
			return gradientOf[float64](t, moved, isa.Best(), q.examples(), q.Gamma, 1e-14).loss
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
	rng := Seeded(1)
	m := randomModel(t, rng, awkwardLayout(), 0.15)
	examples := make([]example, simd.Lanes+3)
	for j := range examples {
		row := &examples[j]
		for i := range m.Dim() {
			pair := []int{rng.IntN(len(m.Values(i))), meanfield.None}
			hidden := rng.IntN(2)
			row.Observed, row.target = append(row.Observed, pair[hidden]), append(row.target, pair[1-hidden])
			row.weight = append(row.weight, rng.Float64()/50)
		}
	}
	focus := slices.Repeat([]float64{0.5}, m.Dim())
	flat := func(g *gradient) []float64 { return slices.Concat(g.weights, g.bias, g.tau, []float64{g.loss}) }

	want := flat(gradientOf[float64](t, m, isa.Best(), examples[:7], focus, 1e-6))
	floats.Add(want, flat(gradientOf[float64](t, m, isa.Best(), examples[7:], focus, 1e-6)))
	assert.InDeltaSlice(t, want, flat(gradientOf[float64](t, m, isa.Best(), examples, focus, 1e-6)), 1e-12)
	for _, level := range isa.Available() {
		got := flat(gradientOf[float32](t, m, level, examples, focus, meanfield.SingleTolerance))
		assert.InDeltaSlice(t, want, got, 1e-3, "level %v", level)
	}
}

// The model has grey pixels, some of whose means are clipped, and an untied link.
func TestGreyGradientMatchesCentralDifferences(t *testing.T) {
	const step = 1e-6
	rng := Seeded(1)
	l := NewLayout(-0.9, []Tier{
		{Height: 3, Width: 2, Groups: 2, States: 2, Grey: true},
		{Role: meanfield.Label, Height: 1, Width: 1, Groups: 1, States: 3},
	}, []Block{
		{Height: 2, Width: 1, Channels: 2, Links: []Link{{Tier: 0, Height: 2, Width: 2, Stride: 1, Untied: true}}},
		{Height: 1, Width: 1, Channels: 2, Links: []Link{{Tier: 0, Height: 3, Width: 2, Stride: 1}, {Tier: 1, Height: 1, Width: 1, Stride: 1}}},
	})
	x := slices.Concat(NormalDraws(rng, l.weights, 0.5), NormalDraws(rng, l.entries, 0.7), NormalDraws(rng, l.Dim(), 2))
	examples := make([]example, 3)
	for j := range examples {
		row := &examples[j]
		for range l.Dim() {
			pair, hidden := []int{0, meanfield.None}, rng.IntN(2)
			row.Observed, row.target = append(row.Observed, pair[hidden]), append(row.target, pair[1-hidden])
			row.Levels, row.weight = append(row.Levels, rng.Float64()), append(row.weight, rng.Float64()/10)
		}
	}
	center := NormalDraws(rng, l.entries, 0.3)
	at := func(j int, shift float64) *gradient {
		x := slices.Clone(x)
		x[j] += shift
		m := NewModel(l, Parameters{Weights: x[:l.weights], Bias: x[l.weights:][:l.entries], Tau: x[l.weights+l.entries:], Center: center}, 1)
		return gradientOf[float64](t, m, isa.Best(), examples, make([]float64, l.Dim()), 1e-13)
	}
	g := at(0, 0)
	for j, want := range slices.Concat(g.weights, g.bias, g.tau) {
		assert.InDelta(t, want, (at(j, step).loss-at(j, -step).loss)/(2*step), 1e-6, "parameter %d", j)
	}
}
