package rbm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/rbm/internal/core"
	"github.com/boltzmann/boltzmann/rbm/internal/units"
)

// mixtures are visible layers of several segments.
var mixtures = map[string][]units.Description{
	"discrete": {
		{Kind: int(Categorical), Bias: []float64{0.3, 0, -0.5}, States: 3},
		{Kind: int(Binary), Bias: []float64{-1, 0.5}},
		{Kind: int(Categorical), Bias: []float64{0, 1, 0.2, -0.4}, States: 4},
	},
	"with numbers": {
		{Kind: int(Binary), Bias: []float64{-1}},
		{Kind: int(Gaussian), Bias: []float64{2, -0.5}, Scale: []float64{0.7, 1.2}},
		{Kind: int(Categorical), Bias: []float64{0.3, 0, -0.5}, States: 3},
		{Kind: int(Gaussian), Bias: []float64{0.4}, Scale: []float64{0.9}},
	},
}

// forMixtures runs a test on a model of each mixture with three binary hidden
// units, on every kernel level.
func forMixtures(t *testing.T, test func(t *testing.T, segments []units.Description, m *Model)) {
	for name, segments := range mixtures {
		t.Run(name, func(t *testing.T) {
			forLevels(t, func(t *testing.T, level isa.Level) {
				visible, rng := must(units.NewLayer(units.Visible, segments...)), rand.New(rand.NewPCG(1, 2))
				w := mat.NewDense(visible.Units(), 3, nil)
				w.Apply(func(int, int, float64) float64 { return 0.5 * rng.NormFloat64() }, w)
				c := must(core.New(visible, must(Layer{Bias: []float64{0.2, -0.3, 0}}.build(units.Hidden)), w))
				c.Level = level
				test(t, segments, newModel(c))
			})
		})
	}
}

// sumOverHidden returns log Z and the visible units' means, from the textbook
// formula of each kind.
func sumOverHidden(segments []units.Description, m *Model) (logZ float64, means []float64) {
	var z float64
	means = make([]float64, m.core.Visible.Units())
	for state := range 8 {
		h := []float64{float64(state & 1), float64(state >> 1 & 1), float64(state >> 2)}
		weight, given := math.Exp(floats.Dot(h, m.Hidden().Bias)), []float64(nil)
		for _, d := range segments {
			var odds []float64
			for i, bias := range d.Bias {
				x := bias + floats.Dot(h, m.core.Weights.RawRowView(len(given)+len(odds)))
				switch Kind(d.Kind) {
				case Binary:
					weight, given = weight*(1+math.Exp(x)), append(given, 1/(1+math.Exp(-x)))
				case Gaussian:
					s := d.Scale[i]
					weight, given = weight*math.Sqrt(2*math.Pi)*s*math.Exp(s*s*x*x/2), append(given, s*s*x)
				default:
					odds = append(odds, math.Exp(x))
				}
			}
			if odds != nil { // each categorical segment is one variable
				weight, given = weight*floats.Sum(odds), append(given, scaled(1/floats.Sum(odds), odds...)...)
			}
		}
		z += weight
		floats.AddScaled(means, weight, given)
	}
	return math.Log(z), scaled(1/z, means...)
}

func activitiesOf(m *Model, states *mat.Dense) *mat.Dense {
	n, _ := states.Dims()
	activities := mat.NewDense(n, m.core.Visible.Units(), nil)
	for row := range n {
		m.core.Visible.Activities(activities.RawRowView(row), states.RawRowView(row))
	}
	return activities
}

func TestMixedLayersMatchTheSumOverHiddenStates(t *testing.T) {
	forMixtures(t, func(t *testing.T, segments []units.Description, m *Model) {
		logZ, means := sumOverHidden(segments, m)
		exact := must(m.Exact(t.Context()))
		near(t, append(means, logZ), append(exact.Visible, exact.LogZ), exactTolerance, "exact sums")
		consistent(t, logZ, must(m.AIS(t.Context(), AISSettings{Steps: 100})).LogZ, "AIS")
		samples := must(m.Sample(t.Context(), SampleSettings{Chains: 2000, Sweeps: 40}))
		consistentColumns(t, means, activitiesOf(m, samples.Visible), "samples")
		consistentColumns(t, means, activitiesOf(m, exactSamples(m, 2000, 1)), "single draws")

		chains, energies, x := must(m.NewChains(m, ebm.Streams{N: 70})), make([]float64, 70), make([]float64, m.Dim())
		require.NoError(t, chains.Sweep(nil, slices.Repeat([]float64{0.8}, 70), 2))
		chains.Energies(energies)
		for i, energy := range energies {
			chains.State(x, i)
			near(t, []float64{m.Energy(x)}, []float64{energy}, kernelTolerance, "energy")
		}

		f := tensorfile.New(modelKind, modelVersion)
		m.core.Put(f, "")
		assert.Equal(t, segments, must(loadModel(f)).core.Visible.Describe())
	})
}

func TestMixedLayersStepAlongTheExactGradient(t *testing.T) {
	skipIfShort(t)
	forMixtures(t, func(t *testing.T, _ []units.Description, m *Model) {
		data := exactSamples(must(m.Tempered(2)), 20, 1)
		g := must(m.ExactGradient(t.Context(), data))
		steps := meanStep(t, data, TrainSettings{Start: m, Method: PCD{Sweeps: 30, Chains: 50}})
		consistentColumns(t, slices.Concat(flat(g.Weights), g.VisibleBias, g.HiddenBias), steps, "gradient")

		// Centred training, in standardised columns and with learned scales, recovers the model.
		data, start := exactSamples(m, 2000, 2), must(m.Tempered(0.3))
		trained := must(Train(t.Context(), data, TrainSettings{Start: start, Updates: 600, Rate: optim.Linear(0.1, 0)}))
		assert.InDelta(t, exactLogLikelihood(t, m, data), exactLogLikelihood(t, trained, data), 0.05)
	})
}

func TestMixedLayersComplete(t *testing.T) {
	forMixtures(t, func(t *testing.T, _ []units.Description, m *Model) {
		// Variable 3 has several states in both mixtures.
		const hole = 3
		data, missing := exactSamples(m, 1, 3), mat.NewDense(1, m.core.Visible.Variables, nil)
		missing.Set(0, hole, 1)
		c := must(m.Complete(t.Context(), data, missing, CompleteSettings{Chains: 64}))
		v, odds := slices.Clone(data.RawRowView(0)), []float64(nil)
		for _, v[hole] = range m.Values(hole) {
			odds = append(odds, math.Exp(-m.FreeEnergy(v)))
		}
		first, _ := m.core.Visible.Encode(hole, 0)
		for k, p := range scaled(1/floats.Sum(odds), odds...) {
			consistent(t, p, ebm.Estimate{Value: c.Mean.At(0, first+k), StdErr: c.StdErr.At(0, first+k)}, "probability")
		}
	})
}

func TestSpinsShareNoLayerWithBits(t *testing.T) {
	_, err := units.NewLayer(units.Visible, units.Description{Bias: []float64{0}}, units.Description{Kind: int(Spin), Bias: []float64{0}})
	assert.ErrorContains(t, err, "both binary and spin")
}
