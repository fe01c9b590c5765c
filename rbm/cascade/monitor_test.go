package cascade_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/rbm"
	"github.com/boltzmann/boltzmann/rbm/cascade"
)

// layer returns random biases for n variables of a kind.
func layer(kind rbm.Kind, n int, seed uint64) rbm.Layer {
	l := rbm.Layer{Kind: kind}
	switch kind {
	case rbm.Categorical:
		l.States, n = 3, 3*n
	case rbm.Gaussian:
		l.Scale = floats.Span(make([]float64, n), 0.5, 1.5)
	}
	l.Bias = normal(1, n, 0.5, seed).RawRowView(0)
	return l
}

var pairings = [][2]rbm.Kind{
	{rbm.Binary, rbm.Binary}, {rbm.Spin, rbm.Spin}, {rbm.Spin, rbm.Gaussian}, {rbm.Gaussian, rbm.Binary}, {rbm.Categorical, rbm.Spin},
}

func randomModel(kinds [2]rbm.Kind, visible, hidden int, deviation float64) *rbm.Model {
	v, h := layer(kinds[0], visible, 1), layer(kinds[1], hidden, 2)
	return must(rbm.New(v, h, normal(len(v.Bias), hidden, deviation, 3)))
}

// oneHot expands categorical data, and copies any other.
func oneHot(data *mat.Dense, states int) *mat.Dense {
	if states == 0 {
		return mat.DenseCopyOf(data)
	}
	n, columns := data.Dims()
	expanded := mat.NewDense(n, columns*states, nil)
	for i := range n {
		for j, state := range data.RawRowView(i) {
			expanded.Set(i, j*states+int(state), 1)
		}
	}
	return expanded
}

func TestMonitorAgreesWithFullDecompositions(t *testing.T) {
	const modes = 4
	for _, kinds := range pairings {
		for _, shape := range [][2]int{{60, 40}, {6, 30}} {
			t.Run(fmt.Sprint(kinds, shape), func(t *testing.T) {
				model := randomModel(kinds, shape[0], shape[1], 0.1)
				data := must(model.Sample(t.Context(), rbm.SampleSettings{Chains: 200, Sweeps: 10})).Visible
				monitor := must(cascade.NewMonitor(data, cascade.MonitorSettings{Modes: modes, NoChains: true, Tolerance: 1e-4, MaxIterations: 200}))
				got, want := must(monitor.Check(t.Context(), 0, model)), must(cascade.Analyze(model, data, modes))
				assert.True(t, got.Converged)
				assert.InEpsilonSlice(t, want.SingularValues, got.SingularValues, 1e-5)
				assert.InEpsilonSlice(t, want.Rho, got.Rho, 1e-5)

				var pca stat.PC
				require.True(t, pca.PrincipalComponents(oneHot(data, model.Visible().States), nil))
				assert.InEpsilonSlice(t, times(199.0/200, pca.VarsTo(nil)[:modes]), monitor.History().Variances, 1e-4)
				var components, overlaps mat.Dense
				pca.VectorsTo(&components)
				overlaps.Mul(want.Directions, components.Slice(0, components.RawMatrix().Rows, 0, modes))
				for k := range modes {
					assert.InDelta(t, math.Abs(overlaps.At(k, k)), got.Overlaps[k], 0.01)
				}
				assert.InDelta(t, math.Pow(overlaps.Norm(2), 2)/modes, got.SubspaceOverlap, 0.01)
			})
		}
	}
}

// Away from the transition, linear response must predict what chains measure.
func TestLinearResponseHoldsForEveryKindOfUnit(t *testing.T) {
	for _, kinds := range pairings {
		t.Run(fmt.Sprint(kinds), func(t *testing.T) {
			// Weights of full rank would add the reaction terms of a spin glass.
			sampled := func(size float64) (*rbm.Model, *mat.Dense, *cascade.Spectrum) {
				visible := layer(kinds[0], 80, 1)
				var w mat.Dense
				w.Mul(normal(len(visible.Bias), 1, size, 3), normal(1, 60, 1, 4))
				m := must(rbm.New(visible, layer(kinds[1], 60, 2), &w))
				data := must(cascade.Measure(t.Context(), m, w.ColView(0).T(), cascade.MeasureSettings{Chains: 1000, Warmup: 20, Sweeps: 1})).Visible
				return m, data, must(cascade.Analyze(m, data, 1))
			}
			_, _, weak := sampled(0.001)
			model, data, spectrum := sampled(0.001 * 0.6 / weak.Rho[0])
			result := must(cascade.Measure(t.Context(), model, spectrum.Directions, cascade.MeasureSettings{Start: data, Chains: 1000, Warmup: 5}))
			assert.Greater(t, spectrum.LinearChi[0], 1.3*spectrum.BareChi[0])
			assert.InEpsilon(t, spectrum.LinearChi[0], result.Modes[0].Chi.Value, 0.07)
		})
	}
}

func TestWarmStartSavesIterations(t *testing.T) {
	model := randomModel(pairings[0], 200, 100, 0.1)
	monitor := must(cascade.NewMonitor(withMeans(constant(200, 0.5)), cascade.MonitorSettings{NoChains: true, MaxIterations: 2}))
	first := must(monitor.Check(t.Context(), 0, model))
	assert.False(t, first.Converged, "two iterations cannot resolve a flat spectrum from a cold start")
	assert.Greater(t, first.Residual, 0.01)
	var last cascade.Record
	for update := 1; update <= 15; update++ {
		last = must(monitor.Check(t.Context(), update, model))
	}
	assert.True(t, last.Converged)
}

func TestMonitorCopesWithDegenerateModelsAndData(t *testing.T) {
	for _, size := range []float64{0, 1e-30, 1, 1e25} {
		model := must(rbm.New(rbm.Layer{Bias: make([]float64, 20)}, rbm.Layer{Bias: make([]float64, 30)}, mat.NewDense(20, 30, constant(600, size))))
		for _, data := range []mat.Matrix{mat.NewDense(1, 20, nil), withMeans(constant(20, 0.5))} {
			r := must(must(cascade.NewMonitor(data, cascade.MonitorSettings{Chains: 4})).Check(t.Context(), 0, model))
			assert.InDeltaSlice(t, []float64{size * math.Sqrt(600), 0, 0, 0, 0}, r.SingularValues, 1e-4*size)
			assert.True(t, r.Converged, size)
			assert.False(t, floats.HasNaN(r.Rho) || floats.HasNaN(r.Overlaps), size)
		}
	}
}

// smallRun passes its first transition at about update 40.
func smallRun(watching cascade.MonitorSettings) (*rbm.Trainer, *cascade.Monitor) {
	data := bits(hopfield(40, 0.2, 2).Sample(300, 1))
	watching.Modes, watching.Every, watching.Chains, watching.Warmup, watching.Sweeps = 2, 10, 32, 10, 5
	monitor := must(cascade.NewMonitor(data, watching))
	return must(rbm.NewTrainer(data, rbm.TrainSettings{
		Start: must(cascade.SmallStart(data, 20, 0.01, 1)), CenterRate: 1, Rate: optim.Constant(0.1), BatchSize: 64, Updates: 80,
		Hooks: []rbm.Hook{monitor}, Workers: watching.Workers,
	})), monitor
}

func TestResumeIsExact(t *testing.T) {
	for _, s := range []cascade.MonitorSettings{{}, {NoChains: true}, {AdaptSweeps: true}} {
		var reported []cascade.Transition
		s.Workers, s.OnTransition = 1, func(t cascade.Transition) { reported = append(reported, t) }
		whole, wholeMonitor := smallRun(s)
		require.NoError(t, whole.Run(t.Context()))
		want := wholeMonitor.History()
		require.NotEmpty(t, want.Transitions)
		assert.Equal(t, want.Transitions, reported)

		for _, stop := range []int{0, 3, 35, 60} {
			path := filepath.Join(t.TempDir(), "checkpoint")
			reported = nil
			first, _ := smallRun(s)
			for range stop {
				require.NoError(t, first.Step())
			}
			require.NoError(t, first.Save(path))
			s.Workers = 3
			second, monitor := smallRun(s)
			require.NoError(t, second.Restore(path))
			require.NoError(t, second.Run(t.Context()))
			assert.Equal(t, want, monitor.History(), "stopped at %d", stop)
			assert.Equal(t, want.Transitions, reported, "each transition is reported once")
			assert.Equal(t, must(wholeMonitor.MarshalBinary()), must(monitor.MarshalBinary()))
			assert.Equal(t, whole.Model().Weights(), second.Model().Weights())
		}
	}
}

func TestWatchingChangesNothing(t *testing.T) {
	_, data, s := binaryRun(0.1, 30)
	alone := must(rbm.Train(t.Context(), data, s))
	watched, _ := watch(t, data, s, cascade.MonitorSettings{Every: 7, Chains: 16})
	assert.Equal(t, alone.Weights(), watched.Weights())
}

func TestAdaptSweepsKeepsTheChainsUpThroughATransition(t *testing.T) {
	const n, chains = 400, 256
	xi := pattern(n)
	data := must(cascade.NewMattis(xi, 1.5)).Sample(1000, 1)
	s := gaussianRun(column(times(0.1, xi)), 0.05, rbm.PCD{Chains: chains}, 80)
	// run returns the chains' mean shortfall in ⟨m²⟩ while 1 < x² < 1.3.
	run := func(adapt bool) (*rbm.Model, *cascade.History, float64) {
		var x2 float64
		var lags []float64
		s.Hooks = []rbm.Hook{hookFunc(func(trainer *rbm.Trainer) {
			if 1 < x2 && x2 < 1.3 {
				var overlaps mat.VecDense
				overlaps.MulVec(trainer.Chains(), mat.NewVecDense(n, xi))
				lags = append(lags, 1-mat.Dot(&overlaps, &overlaps)/(n*chains)/exactChi(n, x2).Chi)
			}
			x2 = math.Pow(trainer.Model().Weights().Norm(2), 2) / n
		})}
		model, history := watch(t, data, s, cascade.MonitorSettings{Every: 1, NoChains: true, AdaptSweeps: adapt})
		return model, history, stat.Mean(lags, nil)
	}
	adapted, history, lag := run(true)
	_, _, lagOfOneSweep := run(false)
	t.Logf("the chains lag by %.3f, and by %.3f with one sweep", lag, lagOfOneSweep)
	assert.InDelta(t, 0, lag, 0.15)
	assert.Greater(t, lagOfOneSweep, 0.5)

	s.Hooks = []rbm.Hook{hookFunc(func(trainer *rbm.Trainer) {
		require.NoError(t, trainer.SetSweeps(history.Records[trainer.Progress().Done-1].Sweeps))
	})}
	assert.Equal(t, adapted.Weights(), must(rbm.Train(t.Context(), data, s)).Weights(), "the records hold what the trainer did")
}

func TestUnwatchedModesCountAsCritical(t *testing.T) {
	w := mat.NewDense(100, 2, nil)
	w.Set(0, 0, 30)
	w.Set(1, 1, 1)
	for modes, want := range map[int]int{1: 20, 2: 1} {
		monitor := must(cascade.NewMonitor(mirrored(pattern(100)), cascade.MonitorSettings{Modes: modes, NoChains: true}))
		assert.Equal(t, want, must(monitor.Check(t.Context(), 0, must(cascade.BinaryGaussian(w)))).Sweeps)
	}
}

// Without the condition on ρ, independent units alone would pass half the variance.
func TestAWeakComponentHasNoTransition(t *testing.T) {
	model := randomModel(pairings[0], 30, 10, 0.01)
	monitor := must(cascade.NewMonitor(must(model.Sample(t.Context(), rbm.SampleSettings{Chains: 2000, Sweeps: 2})).Visible, cascade.MonitorSettings{}))
	r := must(monitor.Check(t.Context(), 0, model))
	assert.Greater(t, r.Modes[0].Chi.Value, monitor.History().Variances[0]/2)
	assert.Empty(t, monitor.History().Transitions)
}

func TestHistoryFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.safetensors")
	histories := []*cascade.History{{}}
	for _, noChains := range []bool{true, false} {
		trainer, monitor := smallRun(cascade.MonitorSettings{NoChains: noChains})
		require.NoError(t, trainer.Run(t.Context()))
		histories = append(histories, monitor.History())
		monitor.History().Records[0].Rho[0] = -1
		assert.Positive(t, monitor.History().Records[0].Rho[0], "History returns a copy")
	}
	last := histories[2]
	last.Records[1].Modes[1].RelaxationTime = ebm.Estimate{Value: math.Inf(1)}
	for _, h := range histories {
		require.NoError(t, h.Save(path))
		assert.Equal(t, h, must(cascade.LoadHistory(path)))
	}

	saved := must(os.ReadFile(path))
	ragged := must(cascade.LoadHistory(path))
	ragged.Records[3].Modes = nil
	assert.ErrorContains(t, ragged.Save(path), "record 3")
	assert.Equal(t, saved, must(os.ReadFile(path)))

	require.NoError(t, os.WriteFile(path, saved[:len(saved)-8], 0o600))
	_, err := cascade.LoadHistory(path)
	assert.ErrorContains(t, err, path)
	require.NoError(t, planted(pattern(4), 1).Save(path))
	_, err = cascade.LoadHistory(path)
	assert.ErrorContains(t, err, "cascade-history")
}

// Every later release must open these files.
func TestFilesOfVersionOne(t *testing.T) {
	history, err := cascade.LoadHistory("testdata/history-v1.safetensors")
	require.NoError(t, err)
	require.Len(t, history.Records, 8)
	assert.Equal(t, "[7.4343 0.7707] 4.81 ± 0.33 [{critical 0 50} {ordered 0 60}]", fmt.Sprintf("%.4f %v %v", history.Records[7].SingularValues, history.Records[7].Modes[0].Chi, history.Transitions))

	trainer, monitor := smallRun(cascade.MonitorSettings{})
	require.NoError(t, monitor.UnmarshalBinary(must(os.ReadFile("testdata/monitor-v1.safetensors"))))
	assert.Equal(t, history, monitor.History())
	_, err = monitor.Check(t.Context(), 90, trainer.Model())
	assert.NoError(t, err)
}

func TestAFailedRestoreChangesNothing(t *testing.T) {
	trainer, monitor := smallRun(cascade.MonitorSettings{})
	require.NoError(t, trainer.Run(t.Context()))
	saved := must(monitor.MarshalBinary())
	damaged := func(damage func(*tensorfile.File)) []byte {
		f := must(tensorfile.Parse(saved))
		damage(f)
		return must(f.MarshalBinary())
	}
	for want, data := range map[string][]byte{
		"cascade: ":                       saved[:100],
		"it has no setting Seed":          damaged(func(f *tensorfile.File) { delete(f.Meta, "Seed") }),
		"Every = 25, and this run has 10": damaged(func(f *tensorfile.File) { f.Meta["Every"] = "25" }),
		"cannot serve 2 modes":            damaged(func(f *tensorfile.File) { f.PutFloats("basis.rho", []float64{1}, 1, 1) }),
		`"rho"`:                           damaged(func(f *tensorfile.File) { f.PutFloats("rho", []float64{1}, 1, 1) }),
		"in a history of 2 modes":         damaged(func(f *tensorfile.File) { f.PutInts("transitions", []int{0, 2, 10}, 1, 3) }),
		`tensor "chains" is empty`:        damaged(func(f *tensorfile.File) { f.PutFloats("chains", nil, 0, 40) }),
	} {
		assert.ErrorContains(t, monitor.UnmarshalBinary(data), want)
		assert.Equal(t, saved, must(monitor.MarshalBinary()))
	}

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := monitor.Check(cancelled, 90, trainer.Model())
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, saved, must(monitor.MarshalBinary()))
}
