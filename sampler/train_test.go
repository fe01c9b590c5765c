package sampler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/thermo"
)

// glass is an Ising model of five spins: a field for each, then a coupling for each pair.
type glass []float64

var trueGlass = glass{0.3, -0.2, 0, 0.1, -0.4, 0.5, -0.6, 0.2, 0, 0.4, -0.3, 0.7, 0, -0.5, 0.25}

func (glass) Dim() int                     { return 5 }
func (glass) Values(int) []float64         { return spins }
func (m glass) Params() []float64          { return m }
func (glass) WithParams(p []float64) glass { return p }

func (m glass) Energy(x []float64) float64 {
	var grad [15]float64
	m.ParamGrad(grad[:], x)
	return dot(m, grad[:])
}

func (glass) ParamGrad(dst, x []float64) {
	k := len(x)
	for i, s := range x {
		dst[i] = -s
		for _, other := range x[:i] {
			dst[k] = -s * other
			k++
		}
	}
}

// glassData returns exact draws from trueGlass.
func glassData(n int) *mat.Dense {
	var (
		states  [][]float64
		weights []float64
	)
	for x, p := range must(ebm.Enumerate(trueGlass, 1)).States() {
		states, weights = append(states, slices.Clone(x)), append(weights, p)
	}
	data, pick := mat.NewDense(n, 5, nil), distuv.NewCategorical(weights, rand.NewPCG(1, 2))
	for i := range n {
		data.SetRow(i, states[int(pick.Rand())])
	}
	return data
}

// glassInformation returns the exact mean of ParamGrad and its covariance, the Fisher information.
func glassInformation(m glass) (mean *mat.VecDense, information *mat.SymDense) {
	mean, information = mat.NewVecDense(15, nil), mat.NewSymDense(15, nil)
	grad := mat.NewVecDense(15, nil)
	for x, p := range must(ebm.Enumerate(m, 1)).States() {
		m.ParamGrad(grad.RawVector().Data, x)
		mean.AddScaledVec(mean, p, grad)
		information.SymRankOne(information, p, grad)
	}
	information.SymRankOne(information, -1, mean)
	return mean, information
}

// exactFit maximises the likelihood, less ½·l2·‖θ‖², by damped Newton steps on enumerated moments.
func exactFit(data *mat.Dense, l2 float64) (fit glass, stdErr []float64) {
	n, _ := data.Dims()
	fit = make(glass, 15)
	theta, observed, grad := mat.NewVecDense(15, fit), mat.NewVecDense(15, nil), mat.NewVecDense(15, nil)
	for i := range n {
		fit.ParamGrad(grad.RawVector().Data, data.RawRowView(i))
		observed.AddScaledVec(observed, 1/float64(n), grad)
	}
	var inverse mat.Dense
	for range 100 {
		mean, information := glassInformation(fit)
		for i := range fit {
			information.SetSym(i, i, information.At(i, i)+l2)
		}
		must(0, inverse.Inverse(information))
		mean.SubVec(observed, mean)
		mean.AddScaledVec(mean, l2, theta)
		grad.MulVec(&inverse, mean)
		theta.AddScaledVec(theta, -0.25, grad)
	}
	for i := range fit {
		stdErr = append(stdErr, math.Sqrt(inverse.At(i, i)/float64(n)))
	}
	return fit, stdErr
}

func TestTrainRecoversIsingCouplings(t *testing.T) {
	skipIfShort(t)
	data := glassData(4000)
	for name, s := range map[string]TrainSettings{
		"defaults":  {},
		"hot":       {Thermostat: thermo.Fixed(2)},
		"set-point": {Thermostat: must(thermo.NewSetPoint(thermo.SetPointSettings{Target: 0.4, Gain: 0.01}))},
		"L2":        {L2: 0.2},
	} {
		start := make(glass, 15)
		got := must(Train(t.Context(), start, data, s))
		assert.Equal(t, make(glass, 15), start)
		want, stdErr := exactFit(data, s.L2)
		t.Logf("%s: largest error %.4f from the exact fit, %.4f from the truth; standard errors %.4f to %.4f", name,
			floats.Distance(got, want, inf), floats.Distance(got, trueGlass, inf), floats.Min(stdErr), floats.Max(stdErr))
		for i := range got {
			assert.InDelta(t, want[i], got[i], stdErr[i], "%s: the trainer's noise must be below the data's", name)
			if s.L2 == 0 {
				assertNear(t, trueGlass[i], ebm.Estimate{Value: got[i], StdErr: stdErr[i]}, name)
			}
		}
	}
}

func TestL1ZeroesWeakCouplings(t *testing.T) {
	// No moment of spins can outweigh a penalty above 1.
	got := must(Train(t.Context(), trueGlass, glassData(100), TrainSettings{L1: 3, Updates: 300, Chains: 16}))
	assert.Less(t, floats.Norm(got, inf), 0.01)
}

// bell is a normal distribution, whose energy is not linear in its mean and log standard deviation.
type bell []float64

func (bell) Dim() int                    { return 1 }
func (m bell) Params() []float64         { return m }
func (bell) WithParams(p []float64) bell { return p }
func (m bell) score(x []float64) float64 { return (x[0] - m[0]) * math.Exp(-m[1]) }

func (m bell) Energy(x []float64) float64 { return m.score(x) * m.score(x) / 2 }

func (m bell) Grad(energy, _, x []float64) error {
	energy[0] = m.score(x) * math.Exp(-m[1])
	return nil
}

func (m bell) ParamGrad(dst, x []float64) {
	dst[0], dst[1] = -m.score(x)*math.Exp(-m[1]), -2*m.Energy(x)
}

type scalableBell struct{ bell }

func (scalableBell) WithParams(p []float64) scalableBell { return scalableBell{p} }

func (m scalableBell) Tempered(factor float64) scalableBell {
	return scalableBell{bell{m.bell[0], m.bell[1] - math.Log(factor)/2}}
}

func bellData(n int) *mat.Dense {
	data, rng := mat.NewDense(n, 1, nil), rand.New(rand.NewPCG(1, 2))
	data.Apply(func(_, _ int, _ float64) float64 { return 1 + 0.05*rng.NormFloat64() }, data)
	return data
}

// The model narrows twentyfold, so a step that did not follow it would fail.
func TestTrainContinuousModel(t *testing.T) {
	skipIfShort(t)
	const n = 500
	data := bellData(n)
	mean, sd := stat.PopMeanStdDev(data.RawMatrix().Data, nil)
	for _, s := range []TrainSettings{{}, {Kernel: Metropolis{}, Sweeps: 4}, {Thermostat: thermo.Fixed(3)}} {
		s.Chains, s.Optimizer = 64, optim.Adam{Beta2: 0.99}
		got := must(Train(t.Context(), scalableBell{bell{0, 0}}, data, s))
		assert.InDelta(t, mean, got.bell[0], sd/math.Sqrt(n))
		assert.InDelta(t, math.Log(sd), got.bell[1], 1/math.Sqrt(2*n))
	}
}

func resumable(reports *[]ebm.Report, workers int) TrainSettings {
	return TrainSettings{
		Updates: 20, BatchSize: 40, Chains: 35, ThermostatEvery: 4, ObserveEvery: 1, Workers: workers,
		Thermostat: must(thermo.NewHybrid(thermo.HybridSettings{GapGain: 1e-4})),
		Observer:   func(r ebm.Report) { *reports = append(*reports, r) },
	}
}

func testResume[M Trainable[M]](t *testing.T, model M, data mat.Matrix) {
	var straight, resumed []ebm.Report
	want := must(Train(t.Context(), model, data, resumable(&straight, 1)))
	require.Len(t, straight, 20)
	assert.NotEqual(t, 1.0, straight[19].Temperature)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := resumable(&resumed, 2)
	s.Observer = func(r ebm.Report) {
		if resumed = append(resumed, r); r.Done == 7 {
			cancel()
		}
	}
	first, path := must(NewTrainer(model, data, s)), filepath.Join(t.TempDir(), "checkpoint")
	require.ErrorIs(t, first.Run(ctx), context.Canceled)
	require.NoError(t, first.Save(path))

	second := must(NewTrainer(model, data, resumable(&resumed, 7)))
	early := second.Model()
	require.NoError(t, second.Restore(path))
	require.NoError(t, second.Run(t.Context()))
	assert.Equal(t, want, second.Model())
	assert.Equal(t, straight, resumed)
	assert.Equal(t, model, early, "a model that was handed out never changes")
}

func TestResumeIsExact(t *testing.T) {
	t.Run("discrete", func(t *testing.T) { testResume(t, make(glass, 15), glassData(100)) })
	t.Run("continuous", func(t *testing.T) { testResume(t, scalableBell{bell{0, 0}}, bellData(100)) })
}

const savedCheckpoint = "testdata/checkpoint-v1.safetensors"

func savedTrainer(s TrainSettings) *Trainer[glass] {
	data := mat.NewDense(2, 5, []float64{1, 1, -1, 1, -1, 1, -1, -1, 1, 1})
	s.Chains = cmp.Or(s.Chains, 4)
	return must(NewTrainer(make(glass, 15), data, s))
}

// Every later release must open this file.
func TestSavedCheckpointOpens(t *testing.T) {
	trainer := savedTrainer(TrainSettings{})
	require.NoError(t, trainer.Restore(savedCheckpoint))
	assert.Equal(t, 10, trainer.Progress().Done)
	assert.InDelta(t, 0.2, trainer.Model()[0], 0.05, "ten steps of Adam towards a spin that is always up")
	assert.NoError(t, trainer.Step())
}

func TestForeignCheckpointIsRefused(t *testing.T) {
	for want, s := range map[string]TrainSettings{
		"Chains": {Chains: 5}, "Sweeps": {Sweeps: 2}, "Kernel": {Kernel: Metropolis{}}, "Seed": {Seed: 1}, "L2": {L2: 1},
	} {
		trainer := savedTrainer(s)
		assert.ErrorContains(t, trainer.Restore(savedCheckpoint), want)
		assert.Equal(t, make(glass, 15), trainer.Model())
	}
	cut := filepath.Join(t.TempDir(), "cut")
	require.NoError(t, os.WriteFile(cut, must(os.ReadFile(savedCheckpoint))[:900], 0o600))
	assert.Error(t, savedTrainer(TrainSettings{}).Restore(cut))
}

func TestDivergenceKeepsTheLastModel(t *testing.T) {
	got, err := Train(t.Context(), bell{1, 0}, bellData(50), TrainSettings{Optimizer: optim.SGD{}, Rate: optim.Constant(1e6), Sweeps: 20})
	divergence, ok := errors.AsType[*ebm.DivergenceError](err)
	require.True(t, ok, err)
	assert.Equal(t, 1, divergence.Update)
	assert.Equal(t, bell{1, 0}, got)
}

type wrongSign struct{ glass }

func (wrongSign) WithParams(p []float64) wrongSign { return wrongSign{p} }
func (m wrongSign) Energy(x []float64) float64     { return -m.glass.Energy(x) }

type inPlace struct{ glass }

func (m inPlace) WithParams(p []float64) inPlace { copy(m.glass, p); return m }

func TestTrainRefusesMistakes(t *testing.T) {
	data, zero := glassData(20), make(glass, 15)
	for _, v := range []float64{0, math.NaN()} {
		bad := mat.DenseCopyOf(data)
		bad.Set(7, 3, v)
		dataError, ok := errors.AsType[*ebm.DataError](errorOf(NewTrainer(zero, bad, TrainSettings{})))
		require.True(t, ok)
		assert.Equal(t, fmt.Sprint(7, 3, v), fmt.Sprint(dataError.Row, dataError.Column, dataError.Value))
	}
	for want, err := range map[string]error{
		"data are nil":       errorOf(NewTrainer(zero, nil, TrainSettings{})),
		"1 columns":          errorOf(NewTrainer(zero, bellData(5), TrainSettings{})),
		"L1 is -1":           errorOf(NewTrainer(zero, data, TrainSettings{L1: -1})),
		"ebm.Grader":         errorOf(NewTrainer(zero, data, TrainSettings{Kernel: NUTS{}})),
		"correct ParamGrad":  errorOf(NewTrainer(wrongSign{zero}, data, TrainSettings{})),
		"receiver unchanged": errorOf(NewTrainer(inPlace{make(glass, 15)}, data, TrainSettings{})),
		"sampler.Temperable": errorOf(NewTrainer(bell{0, 0}, bellData(5), TrainSettings{Thermostat: thermo.Fixed(2)})),
		"log density -Inf":   errorOf(NewTrainer(bell{0, -400}, bellData(5), TrainSettings{})),
	} {
		assert.ErrorContains(t, err, want)
	}
}
