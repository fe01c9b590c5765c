package rbm

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/dataset"
	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/thermo"
)

// settingsFor returns settings that make a new model of m's shape.
func settingsFor(m *Model) TrainSettings {
	return TrainSettings{Hidden: m.core.Hidden.Units(), VisibleKind: m.Visible().Kind, HiddenKind: m.Hidden().Kind, States: m.Visible().States}
}

// gained returns the share that a trained model closes of the gap in likelihood
// between independent units and the model behind the data.
func gained(t *testing.T, truth *Model, data mat.Matrix, s TrainSettings) float64 {
	trainer := must(NewTrainer(data, s))
	s.Method = PCD{} // which does not start from the clusters
	start := exactLogLikelihood(t, must(NewTrainer(data, s)).Model(), data)
	require.NoError(t, trainer.Run(t.Context()))
	gap := exactLogLikelihood(t, truth, data) - start
	require.Greater(t, gap, 0.1, "the data must have something to learn")
	return (exactLogLikelihood(t, trainer.Model(), data) - start) / gap
}

// clustered returns a model whose data have two clusters of equal weight.
func clustered(visible, hidden Kind) *Model {
	shape := randomModel(visible, hidden, 8, 1, 0, 1)
	v, w := shape.Visible(), shape.Weights()
	visibleGain, _ := shape.core.Visible.Coding()
	size := map[Kind]float64{Binary: 2.4, Spin: 1.2, Gaussian: 0.9, ReLU: 1.5, DoubleReLU: 0.9}[hidden] / visibleGain
	for i := range v.Bias {
		w.Set(i, 0, size*float64(1-2*(i%2)))
		if visible == Categorical {
			w.Set(i, 0, size*float64(i%3-1)*0.7)
		}
		v.Bias[i] = map[Kind]float64{Binary: -0.5, ReLU: -1.6}[hidden] * w.At(i, 0)
	}
	return must(New(v, Layer{Kind: hidden, Bias: []float64{0}}, w))
}

func TestDefaultsLearnEveryPair(t *testing.T) {
	skipIfShort(t)
	forPairs(t, func(t *testing.T, visible, hidden Kind) {
		truth := clustered(visible, hidden)
		s := settingsFor(truth)
		s.Hidden = 4
		assert.Greater(t, gained(t, truth, exactSamples(truth, 500, 1), s), 0.85)
	})
}

func TestOptionsLearn(t *testing.T) {
	skipIfShort(t)
	truth := clustered(Binary, Binary)
	data := exactSamples(truth, 257, 1)
	for name, s := range map[string]TrainSettings{
		"CD":                         {Method: CD{Sweeps: 5}},
		"exchange":                   {Method: Exchange{Chains: 32, Betas: []float64{0, 0.4, 0.7, 1}}},
		"momentum":                   {Optimizer: optim.SGD{Momentum: 0.9}},
		"Adam":                       {Optimizer: optim.Adam{}},
		"uncentred":                  {Uncentered: true, Rate: optim.Cosine(0.3, 0)},
		"fixed T":                    {Thermostat: thermo.Fixed(0.5)},
		"hybrid":                     {Thermostat: must(thermo.NewHybrid(thermo.HybridSettings{}))},
		"a last batch of one row":    {BatchSize: 256, Rate: optim.Linear(0.2, 0)},
		"CD with a short last batch": {BatchSize: 100, Method: CD{Sweeps: 5}},
		"a batch above the data":     {BatchSize: 1000},
	} {
		t.Run(name, func(t *testing.T) {
			s.Hidden, s.Updates = 4, 2500
			assert.Greater(t, gained(t, truth, data, s), 0.9)
		})
	}
}

func TestConstantColumns(t *testing.T) {
	for _, kind := range []Kind{Binary, Spin, Gaussian, Categorical} {
		truth := clustered(kind, Binary)
		data, s := exactSamples(truth, 200, 1), settingsFor(truth)
		data.SetCol(2, slices.Repeat([]float64{1}, 200))
		s.Updates = 1000
		m := must(Train(t.Context(), data, s))
		unit, _ := m.core.Visible.Encode(2, 1)
		assert.InDelta(t, 1, must(m.Exact(t.Context())).Visible[unit], 0.03, kind)
	}
}

func TestPenaltiesShrinkWeights(t *testing.T) {
	data := exactSamples(clustered(Binary, Binary), 200, 1)
	norm := func(l1, l2 float64) float64 {
		return mat.Norm(must(Train(t.Context(), data, TrainSettings{Hidden: 2, Updates: 1500, L1: l1, L2: l2, Method: PCD{}})).core.Weights, 2)
	}
	free := norm(0, 0)
	assert.Less(t, norm(0.01, 0), free/2)
	assert.Less(t, norm(0, 0.1), free/2)
}

func TestTwoStatesEqualBinary(t *testing.T) {
	binary := randomModel(Binary, Binary, 5, 3, 0.8, 1)
	visible, w := Layer{Kind: Categorical, Alphabet: "ab", Bias: make([]float64, 10)}, mat.NewDense(10, 3, nil)
	for i := range 5 {
		visible.Bias[2*i+1] = binary.core.Visible.Bias[i]
		w.SetRow(2*i+1, binary.core.Weights.RawRowView(i))
	}
	potts, data := must(New(visible, binary.Hidden(), w)), exactSamples(binary, 20, 1)
	for _, m := range []*Model{potts, potts.ZeroSum()} {
		assert.InDelta(t, exactLogLikelihood(t, binary, data), exactLogLikelihood(t, m, data), 1e-12)
		assert.InDelta(t, must(binary.PseudoLogLikelihood(data)), must(m.PseudoLogLikelihood(data)), 1e-12)
		near(t, flat(must(binary.HiddenMeans(data))), flat(must(m.HiddenMeans(data))), 1e-12, "features")
	}
	near(t, must(binary.FreeEnergies(data)), must(potts.FreeEnergies(data)), 1e-12, "free energies")
}

func TestCategoricalMatchesEnumeration(t *testing.T) {
	// Either layer can be the smaller.
	for _, hidden := range []int{2, 8} {
		m := randomModel(Categorical, Spin, 3, hidden, 0.7, 1)
		exact, moments := must(ebm.Enumerate(m, 1)), must(m.Exact(t.Context()))
		near(t, []float64{exact.LogZ, exact.MeanEnergy, exact.VarEnergy},
			[]float64{moments.LogZ, moments.MeanEnergy, moments.VarEnergy}, 1e-10, "moments")

		data := exactSamples(m, 1, 1)
		var pseudo float64
		for i := range 3 {
			v, logWeights := slices.Clone(data.RawRowView(0)), make([]float64, 3)
			for k := range logWeights {
				v[i] = float64(k)
				logWeights[k] = -m.FreeEnergy(v)
			}
			pseudo += logWeights[int(data.At(0, i))] - floats.LogSumExp(logWeights)
		}
		assert.InDelta(t, pseudo, must(m.PseudoLogLikelihood(data)), 1e-12)

		gauged := m.ZeroSum()
		assert.InDelta(t, exactLogLikelihood(t, m, data), exactLogLikelihood(t, gauged, data), 1e-12)
		assert.InDelta(t, 0, floats.Sum(gauged.core.Visible.Bias[3:6]), 1e-12)
		assert.InDelta(t, 0, mat.Sum(gauged.core.Weights.Slice(3, 6, 1, 2)), 1e-12)
	}
}

func TestWorkersAndObserversChangeNothing(t *testing.T) {
	forLevels(t, func(t *testing.T, level isa.Level) {
		for _, pair := range [][2]Kind{{Binary, Binary}, {Gaussian, Spin}, {Categorical, Gaussian}} {
			start := randomModel(pair[0], pair[1], 211, 150, 0.02, 1).at(level)
			data := must(start.Sample(t.Context(), SampleSettings{Start: mat.NewDense(1, 211, slices.Repeat([]float64{1}, 211)), Chains: 170, Sweeps: 2})).Visible
			results := func(workers int, observer func(ebm.Report)) []float64 {
				m := must(Train(t.Context(), data, TrainSettings{
					Start: start, Updates: 3, Method: PCD{Sweeps: 2}, Optimizer: optim.Adam{}, Workers: workers, Observer: observer, ObserveEvery: 1,
				}))
				ais := must(m.AIS(t.Context(), AISSettings{Data: data, Steps: 3, Chains: 150, Workers: workers}))
				return slices.Concat(parametersOf(m), ais.LogWeights)
			}
			want := results(1, nil)
			assert.True(t, slices.Equal(want, results(2, nil)), "%v with 2 workers", pair)
			assert.True(t, slices.Equal(want, results(7, func(ebm.Report) {})), "%v with 7 workers and an observer", pair)
		}
	})
}

func TestMatrixTypeChangesNothing(t *testing.T) {
	data, s := barsAndStripes(), TrainSettings{Hidden: 3, Updates: 20, BatchSize: 7}
	want := parametersOf(must(Train(t.Context(), data, s)))
	assert.Equal(t, want, parametersOf(must(Train(t.Context(), dataset.Compact(data), s))))
	assert.Equal(t, want, parametersOf(must(Train(t.Context(), mat.DenseCopyOf(data.T()).T(), s))))
	s.Seed++
	assert.NotEqual(t, want, parametersOf(must(Train(t.Context(), data, s))))
}

func TestStepOn(t *testing.T) {
	truth := clustered(Binary, Binary)
	data := exactSamples(truth, 400, 1)
	for _, method := range []Method{PCD{Sweeps: 3}, CD{Sweeps: 3}} {
		trainer := must(NewTrainer(data.Slice(0, 50, 0, 8), TrainSettings{Hidden: 3, Updates: 2000, Method: method}))
		rng := rand.New(rand.NewPCG(1, 1))
		for range 2000 {
			require.NoError(t, trainer.StepOn(dataset.Select(data, rng.Perm(400)[:30+rng.IntN(2)])))
		}
		assert.Greater(t, exactLogLikelihood(t, trainer.Model(), data), exactLogLikelihood(t, truth, data)-0.1)

		var bad *ebm.DataError
		assert.ErrorAs(t, trainer.StepOn(mat.NewDense(1, 8, slices.Repeat([]float64{2}, 8))), &bad)
		assert.ErrorContains(t, trainer.StepOn(data), "raise Updates")
		assert.Equal(t, 2000, trainer.Progress().Done)
	}
}

// recorder is a thermostat that keeps what it is told and warms each time.
type recorder struct{ seen []thermo.Observation }

func (r *recorder) Temperature() float64 { return 1 + float64(len(r.seen)) }

func (r *recorder) Update(o thermo.Observation) error {
	r.seen = append(r.seen, o)
	return nil
}

func TestReportsAndThermostatCadence(t *testing.T) {
	forPairs(t, func(t *testing.T, visible, hidden Kind) {
		truth, thermostat := clustered(visible, hidden), new(recorder)
		data, s := exactSamples(truth, 40, 1), settingsFor(truth)
		var r ebm.Report
		s.Thermostat, s.ThermostatEvery, s.Observer = thermostat, 3, func(report ebm.Report) { r = report }
		s.Uncentered = true
		trainer := must(NewTrainer(data, s))
		var mean thermo.Observation
		for update := 1; update <= 3; update++ {
			before := trainer.Chains()
			require.NoError(t, trainer.Step())
			assert.Equal(t, ebm.Progress{Done: update, Total: 5000}, r.Progress)
			assert.Equal(t, 1.0, r.Temperature)

			// The third update ends at T = 2, and reports on T = 1.
			m := must(trainer.Model().Tempered(thermostat.Temperature()))
			gap := stat.Mean(must(m.FreeEnergies(data)), nil) - stat.Mean(must(m.FreeEnergies(trainer.Chains())), nil)
			assert.InDelta(t, gap, r.Gap, 1e-4)
			assert.InDelta(t, mat.Norm(m.core.Weights, 2), r.WeightNorm, 1e-12)
			flip := r.HiddenFlip
			if visible != Gaussian {
				before.Sub(before, trainer.Chains())
				flip = float64(floats.Count(func(d float64) bool { return d != 0 }, flat(before))) / (40 * 8)
				assert.InDelta(t, flip, r.Flip, 1e-12)
			}
			assert.Equal(t, truth.core.Hidden.Discrete(), r.HiddenFlip > 0)
			mean.Flip, mean.Gap = mean.Flip+flip/3, mean.Gap+r.Gap/3
		}
		require.Len(t, thermostat.seen, 1)
		near(t, []float64{mean.Flip, mean.Gap}, []float64{thermostat.seen[0].Flip, thermostat.seen[0].Gap}, 1e-12, "observation")
	})
}

func TestBadDataIsRefused(t *testing.T) {
	for _, c := range []struct {
		s      TrainSettings
		value  float64
		remedy string
	}{
		{TrainSettings{}, 255, "binarise"},
		{TrainSettings{}, 0.5, "binarise"},
		{TrainSettings{}, -1, "rbm.Spin"},
		{TrainSettings{}, math.NaN(), "finite"},
		{TrainSettings{VisibleKind: Spin}, 0, "2x−1"},
		{TrainSettings{VisibleKind: Gaussian}, math.Inf(1), "finite"},
		{TrainSettings{VisibleKind: Gaussian}, 1e200, "unit"},
		{TrainSettings{VisibleKind: Categorical, States: 3}, 3, "0 to 2"},
		{TrainSettings{VisibleKind: Categorical, Alphabet: "ACGT"}, 1.5, "0 to 3"},
	} {
		data := mat.NewDense(100, 4, slices.Repeat([]float64{1}, 400))
		data.Set(77, 2, c.value)
		m, err := Train(t.Context(), data, c.s)
		var bad *ebm.DataError
		require.ErrorAs(t, err, &bad)
		assert.Nil(t, m)
		assert.Equal(t, []int{77, 2}, []int{bad.Row, bad.Column})
		assert.Equal(t, math.Float64bits(c.value), math.Float64bits(bad.Value))
		assert.Contains(t, bad.Remedy, c.remedy)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	start := randomModel(Binary, Binary, 5, 2, 1, 1)
	for want, s := range map[string]TrainSettings{
		"Hidden is -1":           {Hidden: -1},
		"BatchSize is -1":        {BatchSize: -1},
		"Epochs is -1":           {Epochs: -1},
		"choose one":             {Epochs: 1, Updates: 1},
		"L2 is NaN":              {L2: math.NaN()},
		"CenterRate is 2":        {CenterRate: 2},
		"Sweeps is -1":           {Method: PCD{Sweeps: -1}},
		"must start at β = 0":    {Method: Exchange{Betas: []float64{1}}},
		"Momentum is 1":          {Optimizer: optim.SGD{Momentum: 1}, Rate: optim.Constant(1)},
		"learning rate -1":       {Rate: optim.Constant(-1)},
		"temperature 0":          {Thermostat: thermo.Fixed(0)},
		"2 RowWeights for 30":    {RowWeights: []float64{1, 1}},
		"all RowWeights are 0":   {RowWeights: make([]float64, 30)},
		"has the weight -1":      {RowWeights: slices.Repeat([]float64{-1}, 30)},
		"two Gaussian layers":    {VisibleKind: Gaussian, HiddenKind: Gaussian},
		"needs at least 2":       {VisibleKind: Categorical},
		"cannot have States":     {States: 3},
		"only the visible layer": {HiddenKind: Categorical},
		"unknown kind":           {HiddenKind: 9},
		"fixes the layers":       {Start: start, Hidden: 3},
		"16 columns":             {Start: start},
		"nil pointer":            {Thermostat: (*thermo.Hybrid)(nil)},
		"hook 0 is nil":          {Hooks: []Hook{nil}},
	} {
		_, err := NewTrainer(barsAndStripes(), s)
		assert.ErrorContains(t, err, want)
	}
	for _, data := range []mat.Matrix{nil, &mat.Dense{}, (*mat.Dense)(nil)} {
		_, err := NewTrainer(data, TrainSettings{})
		assert.ErrorContains(t, err, "the data")
	}
}

func TestDivergenceKeepsTheLastModel(t *testing.T) {
	late := func(update, _ int) float64 {
		if update < 5 {
			return 0.1
		}
		return 1e300
	}
	gaussian := exactSamples(clustered(Gaussian, Binary), 50, 1)
	gaussian.Scale(100, gaussian)
	for name, c := range map[string]struct {
		data mat.Matrix
		s    TrainSettings
	}{
		"a huge rate":           {barsAndStripes(), TrainSettings{Rate: late}},
		"Gaussian hidden units": {barsAndStripes(), TrainSettings{HiddenKind: Gaussian, Rate: optim.Constant(100), L2: 1}},
		"unscaled data":         {gaussian, TrainSettings{VisibleKind: Gaussian, Uncentered: true, Rate: optim.Constant(1), Observer: func(ebm.Report) {}}},
	} {
		t.Run(name, func(t *testing.T) {
			c.s.Hidden, c.s.Updates = 4, 5000
			trainer := must(NewTrainer(c.data, c.s))
			var last *Model
			var err error
			for range 1000 {
				if last, err = trainer.Model(), trainer.Step(); err != nil {
					break
				}
			}
			var diverged *ebm.DivergenceError
			require.ErrorAs(t, err, &diverged)
			assert.Equal(t, trainer.Progress().Done+1, diverged.Update)
			trainer.current = nil
			assert.Equal(t, parametersOf(last), parametersOf(trainer.Model()))
			assert.ErrorIs(t, trainer.Step(), err)
			assert.ErrorIs(t, trainer.Save(t.TempDir()+"/checkpoint"), err)

			m, err := Train(t.Context(), c.data, c.s)
			require.ErrorAs(t, err, &diverged)
			assert.Equal(t, parametersOf(last), parametersOf(m))
		})
	}
}

type hookFunc func(*Trainer) error

func (f hookFunc) AfterUpdate(t *Trainer) error { return f(t) }

func TestStopping(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	enough := errors.New("enough")
	trainer := must(NewTrainer(barsAndStripes(), TrainSettings{Hidden: 2, Hooks: []Hook{hookFunc(func(t *Trainer) error {
		switch t.Progress().Done {
		case 3:
			cancel()
		case 5:
			return enough
		}
		return nil
	})}}))
	assert.ErrorIs(t, trainer.Run(ctx), context.Canceled)
	assert.Equal(t, 3, trainer.Progress().Done)
	assert.ErrorIs(t, trainer.Run(t.Context()), enough)
	assert.Equal(t, 5, trainer.Progress().Done)
	assert.ErrorContains(t, trainer.Save(t.TempDir()+"/checkpoint"), "BinaryMarshaler")
}

// spoiled is data whose redraws hold NaN.
type spoiled struct{ *mat.Dense }

func (s spoiled) Redraw(int) mat.Matrix {
	return mat.NewDense(30, 16, slices.Repeat([]float64{math.NaN()}, 30*16))
}

func TestRedrawnDataIsChecked(t *testing.T) {
	_, err := Train(t.Context(), spoiled{barsAndStripes()}, TrainSettings{})
	var bad *ebm.DataError
	assert.ErrorAs(t, err, &bad)
}

// cancellingRows cancels a context when a row is first read, and counts the reads.
type cancellingRows struct {
	mat.Matrix
	cancel func()
	reads  int
}

func (c *cancellingRows) At(i, j int) float64 {
	c.cancel()
	c.reads++
	return c.Matrix.At(i, j)
}

func TestCancellingStopsTheReadingOfTheData(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	data := &cancellingRows{Matrix: mat.NewDense(1000, 10, nil), cancel: cancel}
	m, err := Train(ctx, data, TrainSettings{Updates: 10})
	require.ErrorIs(t, err, context.Canceled)
	assert.NotNil(t, m)
	assert.Less(t, data.reads, 100)
}
