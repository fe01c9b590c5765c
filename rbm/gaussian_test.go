package rbm

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/mnist"
)

func TestGaussianDataInAnyUnits(t *testing.T) {
	truth := clustered(Gaussian, Binary)
	data, s := exactSamples(truth, 300, 1), TrainSettings{Hidden: 2, VisibleKind: Gaussian, Updates: 300}
	var moved mat.Dense
	moved.Apply(func(_, i int, x float64) float64 { return 1000 + x*math.Pow(10, float64(i-3)) }, data)
	jacobian := math.Ln10 * (-3 - 2 - 1 + 1 + 2 + 3 + 4)
	assert.InDelta(t, exactLogLikelihood(t, must(Train(t.Context(), data, s)), data),
		exactLogLikelihood(t, must(Train(t.Context(), &moved, s)), &moved)+jacobian, 0.01)
}

func TestAnOffsetDoesNotChangeTheFit(t *testing.T) {
	fit := func(offset float64) float64 {
		data := generated(500, 12, func(rng *rand.Rand, row, column int) float64 {
			if (row%10 < 7) != (column%3 == 0) {
				return offset + 3 + rng.NormFloat64()
			}
			return offset + rng.NormFloat64()
		})
		return exactLogLikelihood(t, must(Train(t.Context(), data, TrainSettings{VisibleKind: Gaussian, Hidden: 8, Updates: 1000})), data)
	}
	assert.InDelta(t, fit(0), fit(1e6), 0.2)
}

func TestScalesAreLearned(t *testing.T) {
	skipIfShort(t)
	truth := clustered(Gaussian, Binary)
	const n = 2000
	data, s := exactSamples(truth, n, 1), TrainSettings{Hidden: 2, VisibleKind: Gaussian, Updates: 20_000, Method: PCD{}}
	for i, scale := range must(Train(t.Context(), data, s)).Visible().Scale {
		assert.InEpsilon(t, truth.Visible().Scale[i], scale, 5/math.Sqrt(2*n))
	}
	s.FixedScales, s.Updates = true, 10
	for i, scale := range must(Train(t.Context(), data, s)).Visible().Scale {
		assert.InEpsilon(t, stat.PopStdDev(mat.Col(nil, i, data), nil), scale, 1e-12)
	}
}

func generated(rows, columns int, value func(rng *rand.Rand, row, column int) float64) *mat.Dense {
	rng, data := rand.New(rand.NewPCG(1, 1)), mat.NewDense(rows, columns, nil)
	data.Apply(func(row, column int, _ float64) float64 { return value(rng, row, column) }, data)
	return data
}

// Independent normal units are the start, and within the family.
func TestHeavyTailsDoNotRuinTheScales(t *testing.T) {
	skipIfShort(t)
	digits, _ := mnist.Sample()
	for name, data := range map[string]mat.Matrix{
		"log-normal": generated(500, 3, func(rng *rand.Rand, _, _ int) float64 { return math.Exp(1.5 * rng.NormFloat64()) }),
		"one outlier": generated(500, 3, func(_ *rand.Rand, row, column int) float64 {
			return max(0, 1-math.Abs(float64(row-column)))
		}),
		"pixels": dataset.Slice(digits.Threshold(), 0, 500),
	} {
		trainer := must(NewTrainer(data, TrainSettings{VisibleKind: Gaussian, Hidden: 4, Updates: 1500, Method: PCD{}}))
		start := exactLogLikelihood(t, trainer.Model(), data)
		require.NoError(t, trainer.Run(t.Context()))
		assert.Greater(t, exactLogLikelihood(t, trainer.Model(), data), start-0.1, name)
	}
}

func TestDataFarFromZeroKeepTheirPrecision(t *testing.T) {
	data := generated(200, 3, func(rng *rand.Rand, row, column int) float64 {
		return []float64{1e5 + float64(4*(row%2)) + rng.NormFloat64(), 1000, float64(row%2) + rng.NormFloat64()/3}[column]
	})
	trainer := must(NewTrainer(data, TrainSettings{VisibleKind: Gaussian, Hidden: 2, Updates: 1000, Hooks: []Hook{new(Recorder)}}))
	require.NoError(t, trainer.Run(t.Context()))
	m := trainer.Model()
	exact := must(m.Exact(t.Context()))
	const rounding = 1e-3 // log Z is about 10¹⁰
	for _, base := range []mat.Matrix{data, nil} {
		logZ := must(m.AIS(t.Context(), AISSettings{Data: base, Steps: 500})).LogZ
		assert.InDelta(t, exact.LogZ, logZ.Value, 5*logZ.StdErr+rounding)
	}
	constant := mat.Col(nil, 1, must(m.Sample(t.Context(), SampleSettings{Chains: 500, Sweeps: 50})).Visible)
	assert.InDelta(t, exact.Visible[1], stat.Mean(constant, nil), 5*logspace.Mean(constant).StdErr)

	r, ratio := must(must(trainer.Trajectory()).NewReplicas(ebm.Streams{N: 1})), []float64{0}
	path, v := must(trainer.Trajectory()).models, data.RawRowView(1)
	require.NoError(t, r.SetState(0, v))
	require.NoError(t, r.LogRatio(ratio, []int{0}, []int{len(path) - 1}))
	assert.InDelta(t, path[0].FreeEnergy(v)-m.FreeEnergy(v), ratio[0], rounding)
}

func TestGaussianHiddenDefaultsSurviveAStrongFactor(t *testing.T) {
	skipIfShort(t)
	data := generated(256, 400, func(rng *rand.Rand, row, _ int) float64 {
		if rng.Float64() < 0.1 {
			row++
		}
		return float64(row % 2)
	})
	var gap float64
	_, err := Train(t.Context(), data, TrainSettings{HiddenKind: Gaussian, Updates: 1000, Observer: func(r ebm.Report) { gap = r.Gap }})
	require.NoError(t, err)
	assert.Less(t, math.Abs(gap), 400*math.Ln2, "the entropy of uniform noise")
}

func TestGaussianLimits(t *testing.T) {
	data := exactSamples(clustered(Gaussian, Binary), 100, 1)
	_, err := Train(t.Context(), data, TrainSettings{VisibleKind: Gaussian, Method: PCD{Sweeps: 5}, Updates: 200, Rate: optim.Constant(10)})
	var diverged *ebm.DivergenceError
	assert.ErrorAs(t, err, &diverged)

	data.Scale(1e-19, data)
	_, err = NewTrainer(data, TrainSettings{VisibleKind: Gaussian})
	assert.ErrorContains(t, err, "change the column's unit")
}
