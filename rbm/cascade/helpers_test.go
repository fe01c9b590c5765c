package cascade_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/reference"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/rbm/cascade"
)

// cases returns a group of the reference values.
func cases[T any](t *testing.T, group string) []T {
	t.Helper()
	groups := reference.Read[map[string]struct{ Cases json.RawMessage }](t, "testdata/reference.json")
	var all []T
	require.NoError(t, json.Unmarshal(groups[group].Cases, &all))
	require.NotEmpty(t, all)
	return all
}

// must unwraps a result that cannot fail unless the test is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func long(t *testing.T) {
	if testing.Short() {
		t.Skip("a long run")
	}
}

// within asserts agreement to 4.5 standard errors.
func within(t *testing.T, want float64, got ebm.Estimate, msgAndArgs ...any) {
	t.Helper()
	assert.InDelta(t, want, got.Value, 4.5*got.StdErr, msgAndArgs...)
}

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func constant(n int, value float64) []float64 { return slices.Repeat([]float64{value}, n) }

func times(factor float64, x []float64) []float64 {
	return floats.ScaleTo(make([]float64, len(x)), factor, x)
}

func row(x []float64) *mat.Dense { return mat.NewDense(1, len(x), x) }

func column(x []float64) *mat.Dense { return mat.NewDense(len(x), 1, x) }

func normal(rows, columns int, deviation float64, seed uint64) *mat.Dense {
	x, rng := mat.NewDense(rows, columns, nil), newRand(seed)
	x.Apply(func(int, int, float64) float64 { return deviation * rng.NormFloat64() }, x)
	return x
}

func cosine(a, b []float64) float64 {
	return math.Abs(floats.Dot(a, b)) / (floats.Norm(a, 2) * floats.Norm(b, 2))
}

func logit(p float64) float64 { return math.Log(p / (1 - p)) }

func pattern(n int) []float64 {
	xi, rng := make([]float64, n), newRand(7)
	for i := range xi {
		xi[i] = float64(2*rng.IntN(2) - 1)
	}
	return xi
}

// mirrored is the smallest data set about xi whose means are 0.
func mirrored(xi []float64) *mat.Dense {
	return mat.NewDense(2, len(xi), slices.Concat(xi, times(-1, xi)))
}

func hopfield(n int, kappa, beta float64) *cascade.Hopfield {
	first, second := pattern(n), pattern(n)
	floats.Scale(-1, second[:int(math.Round(float64(n)*(1-kappa)/2))])
	return must(cascade.NewHopfield(first, second, beta))
}

func bits(spins mat.Matrix) *dataset.Bits { return must(dataset.Threshold(spins, 0)) }

// planted returns the binary-Gaussian model with the weights x·ξ.
func planted(xi []float64, x2 float64) *rbm.Model {
	return must(cascade.BinaryGaussian(column(times(math.Sqrt(x2), xi))))
}

// flat returns the model of cascade.RankOne, as spins or as neutral bits.
func flat(kind rbm.Kind, r cascade.RankOne) *rbm.Model {
	w, shift := r.W/math.Sqrt(float64(r.Visible*r.Hidden)), 0.0
	if kind == rbm.Binary {
		w, shift = 4*w, -2*w
	}
	return must(rbm.New(
		rbm.Layer{Kind: kind, Bias: constant(r.Visible, shift*float64(r.Hidden))},
		rbm.Layer{Kind: kind, Bias: constant(r.Hidden, shift*float64(r.Visible))},
		mat.NewDense(r.Visible, r.Hidden, constant(r.Visible*r.Hidden, w))))
}

// withMeans returns 100 rows of bits with the given means, in hundredths.
func withMeans(means []float64) *mat.Dense {
	data := mat.NewDense(100, len(means), nil)
	data.Apply(func(i, j int, _ float64) float64 {
		if float64(i) < math.Round(100*means[j]) {
			return 1
		}
		return 0
	}, data)
	return data
}

func measure(t *testing.T, m *rbm.Model, direction []float64, s cascade.MeasureSettings) cascade.Fluctuation {
	t.Helper()
	result, err := cascade.Measure(t.Context(), m, row(direction), s)
	require.NoError(t, err)
	return result.Modes[0]
}

// watch trains under a monitor.
func watch(t *testing.T, data mat.Matrix, s rbm.TrainSettings, watching cascade.MonitorSettings) (*rbm.Model, *cascade.History) {
	t.Helper()
	monitor, err := cascade.NewMonitor(data, watching)
	require.NoError(t, err)
	s.Hooks = append([]rbm.Hook{monitor}, s.Hooks...)
	model, err := rbm.Train(t.Context(), data, s)
	require.NoError(t, err)
	return model, monitor.History()
}

type hookFunc func(*rbm.Trainer)

func (f hookFunc) AfterUpdate(t *rbm.Trainer) error {
	f(t)
	return nil
}
