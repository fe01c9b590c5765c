package rbm

import (
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm/internal/trajectory"
	"github.com/boltzmann/boltzmann/rbm/internal/units"
	"github.com/boltzmann/boltzmann/thermo"
)

// twoClusters draws a layer's variables in a fixed field, or in its opposite.
func twoClusters(l *units.Layer) *mat.Dense {
	rng, data := rand.New(rand.NewPCG(1, 1)), mat.NewDense(500, l.Variables, nil)
	data.Apply(func(row, i int, _ float64) float64 {
		field := make([]float64, l.Segments[0].Width)
		if field[0] = 3; row%3 == 0 {
			field[0] = -3
		}
		return l.Segments[0].Draw(i, field, rng)
	}, data)
	return data
}

func TestPTTOfEveryKind(t *testing.T) {
	skipIfShort(t)
	forPairs(t, func(t *testing.T, visible, hidden Kind) {
		shape := randomModel(visible, hidden, 6, 3, 0, 1).core.Visible
		data := twoClusters(shape)
		curve := &LikelihoodCurve{Data: []mat.Matrix{data}, Every: 250, Sweeps: 1}
		trainer := must(NewTrainer(data, TrainSettings{
			VisibleKind: visible, HiddenKind: hidden, States: describe(shape).States, Hidden: 3, Updates: 600,
			Method: PTT{SwapRate: 0.8}, Hooks: []Hook{curve}, Thermostat: thermo.Fixed(1.25),
			Optimizer: optim.Adam{}, Rate: optim.Linear(0.03, 0),
		}))
		first := exactLogLikelihood(t, trainer.Model(), data)
		require.NoError(t, trainer.Run(t.Context()))
		m, trajectory := trainer.Model(), must(trainer.Trajectory())
		logZ, likelihood := must(m.ExactLogZ(t.Context())).Value, exactLogLikelihood(t, m, data)
		assert.Greater(t, likelihood, first+0.5)
		assert.Greater(t, trajectory.Rungs(), 3)
		assert.Same(t, m, trajectory.Model())
		assert.True(t, slices.IsSorted(trajectory.Updates()))

		before := saved(t, trainer)
		consistent(t, logZ, must(trainer.bennettLogZ()), "Bennett during training")
		consistent(t, logZ, must(trainer.LogZ()), "the same, checked")
		assert.Equal(t, before, saved(t, trainer), "LogZ changes nothing")
		consistent(t, logZ, must(trajectory.Sample(t.Context(), TrajectorySettings{Warmup: 20, Scans: 20})).LogZ, "the ladder")

		points := curve.Points()
		require.Len(t, points, 4)
		last := points[3]
		assert.Equal(t, []int{1, 250, 500, 600}, []int{points[0].Update, points[1].Update, points[2].Update, last.Update})
		consistent(t, logZ, last.LogZ, "trajectory AIS")
		assert.InDelta(t, likelihood+logZ, last.LogLikelihood[0]+last.LogZ.Value, 1e-4, "the data's free energy")
	})
}

// The ladder of a run that starts from a trained model must still reach down to
// independent units.
func TestTrajectoryFromATrainedStart(t *testing.T) {
	start := randomModel(Spin, Spin, 40, 6, 0.5, 1)
	data := exactSamples(start, 200, 1)
	for name, s := range map[string]TrainSettings{"PTT": {Method: PTT{}}, "Recorder": {Method: CD{}, Hooks: []Hook{&Recorder{Chains: 500}}}} {
		t.Run(name, func(t *testing.T) {
			curve := &LikelihoodCurve{Sweeps: 1}
			s.Start, s.Updates, s.Rate, s.Hooks = start, 3, optim.Constant(1e-3), append(s.Hooks, curve)
			trainer := must(NewTrainer(data, s))
			require.NoError(t, trainer.Run(t.Context()))
			logZ := must(trainer.Model().ExactLogZ(t.Context())).Value
			got := must(must(trainer.Trajectory()).Sample(t.Context(), TrajectorySettings{Warmup: 50, Scans: 50}))
			assert.Greater(t, len(got.RungLogZ), 2)
			assert.Greater(t, floats.Min(swapRates(got.Stats)), 0.2)
			consistent(t, logZ, got.LogZ, "the ladder")
			consistent(t, logZ, curve.Points()[1].LogZ, "trajectory AIS")
		})
	}
}

func TestHooksChangeNothing(t *testing.T) {
	train := func(hooks ...Hook) *Model {
		return must(Train(t.Context(), barsAndStripes(), TrainSettings{Hidden: 4, Updates: 30, Hooks: hooks}))
	}
	assertSameModel(t, train(), train(&Recorder{SwapRate: 0.99}, new(LikelihoodCurve)))
}

// Measured on its own chains, the rate holds even where the method's are poor.
func TestRecorderMeetsItsSwapRate(t *testing.T) {
	skipIfShort(t)
	for _, target := range []float64{0.3, 0.6} {
		s := toySettings(CD{}, 600, 0)
		s.Hooks = []Hook{&Recorder{SwapRate: target, Chains: 500}}
		trainer := must(NewTrainer(toy.data, s))
		require.NoError(t, trainer.Run(t.Context()))
		rates := swapRates(must(must(trainer.Trajectory()).Sample(t.Context(), TrajectorySettings{Warmup: 100, Scans: 100})).Stats)
		require.Greater(t, len(rates), 2)
		// 500 weighted pairs give a rate to 0.04. The last rung is wherever the run ended.
		for _, rate := range rates[:len(rates)-1] {
			assert.InDelta(t, target, rate, 0.12, "%.2f", rates)
		}
	}
}

// spiked is a small rate but for one update, counted from 1.
func spiked(update int, rate float64) optim.Schedule {
	return func(done, _ int) float64 {
		if done+1 == update {
			return rate
		}
		return 0.01
	}
}

func TestPTTRejectsALargeStep(t *testing.T) {
	const spike = 10
	for _, visible := range []Kind{Binary, Gaussian} {
		t.Run(visible.String(), func(t *testing.T) {
			var rates []float64
			trainer := must(NewTrainer(toy.data, TrainSettings{
				VisibleKind: visible, Hidden: 8, Method: PTT{}, Updates: 1000, Rate: spiked(spike, 30), Optimizer: optim.SGD{Momentum: 0.5},
				Thermostat: thermo.Fixed(2), ObserveEvery: 1, Observer: func(r ebm.Report) { rates = append(rates, r.Rate) },
			}))
			for range spike - 1 {
				require.NoError(t, trainer.Step())
			}
			p, before := trainer.sampler.(*pttSampler), must(trainer.Trajectory())
			require.NotEqual(t, p.samples.Visible.State, p.reservoir.Contents().Visible.State)
			require.NoError(t, trainer.Step())

			rung, m := before.Models()[before.Rungs()-2], trainer.Model()
			assert.NotEqual(t, parametersOf(rung), parametersOf(before.Model()))
			near(t, parametersOf(rung), parametersOf(m), 1e-12, "the model is the last rung")
			near(t, rung.Visible().Scale, m.Visible().Scale, 1e-12, "scales")
			assert.Equal(t, p.samples.Visible.State, p.reservoir.Contents().Visible.State)
			samples := slices.Collect(slices.Chunk(flat(p.samples.Visible.Matrix()), 64))
			for chain := range slices.Chunk(flat(trainer.chains.Visible.Matrix()), 64) {
				assert.True(t, slices.ContainsFunc(samples, func(v []float64) bool { return slices.Equal(v, chain) }))
			}
			f := must(tensorfile.Parse(saved(t, trainer)))
			assert.Zero(t, floats.Norm(must(f.Floats("moment1.weights")), 1))
			consistent(t, must(m.ExactLogZ(t.Context())).Value, must(trainer.bennettLogZ()), "log Z")

			for range 3 {
				require.NoError(t, trainer.Step())
			}
			assert.Equal(t, []float64{0.01, 30, 0.005, 0.005}, rates[spike-2:spike+2])
		})
	}
}

func TestPTTRecoversOnlyPastTheRejection(t *testing.T) {
	const spike = 30
	settings := TrainSettings{Hidden: 8, Method: PTT{}, Rate: spiked(spike, 100)}
	trainer, path := must(NewTrainer(toy.data, settings)), filepath.Join(t.TempDir(), "checkpoint")
	p := trainer.sampler.(*pttSampler)
	for rungs := len(p.Models); len(p.Models) < rungs+2; {
		require.NoError(t, trainer.Step())
		if done := trainer.Progress().Done; done >= spike {
			require.Equal(t, 0.5, p.rateShare, "update %d", done)
		}
		if trainer.Progress().Done == spike+1 {
			require.NoError(t, trainer.Save(path))
		}
	}
	assert.Equal(t, spike+48, p.Updates[len(p.Updates)-2], "four fifths of the way, at half the rate")
	for range 300 {
		require.NoError(t, trainer.Step())
	}
	assert.Equal(t, 1.0, p.rateShare)

	resumed := must(NewTrainer(toy.data, settings))
	require.NoError(t, resumed.Restore(path))
	for resumed.Progress().Done < trainer.Progress().Done {
		require.NoError(t, resumed.Step())
	}
	assert.Equal(t, saved(t, trainer), saved(t, resumed))
}

// A fall in the swap rate that would make a rung later is rejected straight after one.
func TestPTTRejectsARungThatIsTooSoon(t *testing.T) {
	for spike, wantRejected := range map[int]bool{1: true, 2: true, 3: false} {
		trainer := must(NewTrainer(toy.data, TrainSettings{Hidden: 8, Method: PTT{SwapRate: 0.95}, Rate: spiked(spike, 1.5)}))
		p := trainer.sampler.(*pttSampler)
		rungs := len(p.Models)
		for range spike {
			require.NoError(t, trainer.Step())
		}
		assert.Equal(t, wantRejected, p.rateShare == 0.5, "spike at %d", spike)
		assert.Equal(t, wantRejected, len(p.Models) == rungs, "spike at %d", spike)
	}
}

func TestPTTRejectsAModelThatItCannotEquilibrate(t *testing.T) {
	trainer := must(NewTrainer(toy.data, TrainSettings{Hidden: 8, Method: PTT{}}))
	require.NoError(t, trainer.Step())
	require.NoError(t, trainer.params.Set(randomModel(Binary, Binary, 64, 8, 1, 1).core))
	trainer.parametersChanged()
	_, err := trainer.bennettLogZ()
	assert.ErrorIs(t, err, trajectory.ErrNoEquilibrium)
}

func TestPTTGivesUp(t *testing.T) {
	trainer := must(NewTrainer(toy.data, TrainSettings{Hidden: 8, Method: PTT{}, Rate: optim.Constant(1e15)}))
	start := trainer.Model()
	// A step may pass by chance, to be undone by the next rejection.
	assert.Regexp(t, `update 3\d: PTT has halved the learning rate 30 times`, trainer.Run(t.Context()))
	assertSameModel(t, start, trainer.Model())
}

// TestResumeAtEveryUpdate says little of these runs unless they take every branch.
func TestResumableRunsMakeRungsAndReject(t *testing.T) {
	for _, name := range []string{"ptt", "recorder"} {
		trainer, dir := newResumable(name), t.TempDir()
		require.NoError(t, trainer.Run(t.Context()))
		trajectory := must(trainer.Trajectory())
		assert.Positive(t, trajectory.Updates()[trajectory.Rungs()-2], name)
		assert.Equal(t, name == "ptt", trainer.sampler.beforeStep(trainer) < 1, name)

		resumed, path := newResumable(name), filepath.Join(dir, "checkpoint")
		require.NoError(t, errors.Join(trainer.Save(path), resumed.Restore(path)))
		assertSameTrajectory(t, trajectory, must(resumed.Trajectory()))
	}
}

func TestTrajectoryCheckpointsRefuse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "checkpoint")
	for _, c := range []struct {
		run, want string
		change    func(*TrainSettings)
		damage    func(*tensorfile.File)
	}{
		{run: "ptt", want: "swap rate", change: func(s *TrainSettings) { s.Method = PTT{Chains: 4} }},
		{run: "ptt", want: "2 times the learning rate", damage: func(f *tensorfile.File) { f.PutFloats("ptt.rate_share", []float64{2}) }},
		{run: "ptt", want: "ptt.reservoir", damage: func(f *tensorfile.File) { f.PutFloats("ptt.reservoir", nil) }},
		{run: "ptt", want: "the same layers", damage: func(f *tensorfile.File) { f.Meta["ptt.hidden"] = "spin" }},
		{run: "recorder", want: "the checkpoint has settings = SwapRate 0.97", change: func(s *TrainSettings) { s.Hooks[0] = new(Recorder) }},
		{run: "recorder", want: "1 sets of Data", change: func(s *TrainSettings) { s.Hooks[1].(*LikelihoodCurve).Data = nil }},
		{run: "recorder", want: "rbm-recorder", change: func(s *TrainSettings) { slices.Reverse(s.Hooks) }},
	} {
		f := must(tensorfile.Read("testdata/checkpoint-v1-" + c.run + ".safetensors"))
		if c.damage != nil {
			c.damage(f)
			c.change = func(*TrainSettings) {}
		}
		require.NoError(t, f.Write(path))
		trainer := newResumable(c.run, c.change)
		require.NoError(t, trainer.Step())
		before := saved(t, trainer)
		assert.ErrorContains(t, trainer.Restore(path), c.want)
		assert.Equal(t, before, saved(t, trainer), c.want)
	}
}

func TestTrajectorySettingsRefused(t *testing.T) {
	data, used := barsAndStripes(), new(Recorder)
	must(Train(t.Context(), data, TrainSettings{Hidden: 2, Updates: 2, Hooks: []Hook{used}}))
	for want, s := range map[string]TrainSettings{
		"Sweeps is -1":       {Method: PTT{Sweeps: -1}},
		"Chains is -1":       {Method: PTT{Chains: -1}},
		"SwapRate is 1":      {Method: PTT{SwapRate: 1}},
		"SwapRate is NaN":    {Hooks: []Hook{&Recorder{SwapRate: math.NaN()}}},
		"Chains is -2":       {Hooks: []Hook{&Recorder{Chains: -2}}},
		"Every is -1":        {Hooks: []Hook{&LikelihoodCurve{Every: -1}}},
		"set 1 of Data":      {Hooks: []Hook{&LikelihoodCurve{Data: []mat.Matrix{data, toy.data}}}},
		"the data are nil":   {Hooks: []Hook{&LikelihoodCurve{Data: []mat.Matrix{nil}}}},
		"served another run": {Hooks: []Hook{used}},
	} {
		s.Hidden, s.Updates = 2, 2
		_, err := Train(t.Context(), data, s)
		assert.ErrorContains(t, err, want)
	}

	plain := must(NewTrainer(data, TrainSettings{Hidden: 2}))
	_, err := plain.Trajectory()
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	_, err = plain.LogZ()
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	_, err = must(NewTrainer(data, TrainSettings{Hooks: []Hook{new(Recorder)}})).Trajectory()
	assert.ErrorContains(t, err, "no update yet")
}

// BenchmarkPTT compares the cost of a whole run, pauses included, with PCD's.
func BenchmarkPTT(b *testing.B) {
	digits, _ := mnist.Sample()
	data := must(dataset.Threshold(digits.Images, 127))
	for name, method := range map[string]Method{"PTT": PTT{Sweeps: 2}, "PCD": PCD{Sweeps: 2}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(Train(b.Context(), data, TrainSettings{Method: method, Updates: 1000, Rate: optim.Linear(0.02, 0), Workers: 1}))
			}
		})
	}
}
