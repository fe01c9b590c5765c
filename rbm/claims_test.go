package rbm

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/mnist"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
	"github.com/boltzmann/boltzmann/tempering"
	"github.com/boltzmann/boltzmann/thermo"
)

// These are the claims of Süleymanoğlu, arXiv:2603.02525, that need a trainer,
// and ours about the set-point. Package thermo tests the others.

func median(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }

func normalWeights(n, m int, seed uint64) *mat.Dense {
	rng, w := rand.New(rand.NewPCG(seed, 0)), mat.NewDense(n, m, nil)
	w.Apply(func(int, int, float64) float64 { return 0.05 * rng.NormFloat64() }, w)
	return w
}

// smallModel is a 6 × 3 model whose visible fields are never below 0.15 in size.
func smallModel(t *testing.T, scale float64) *Model {
	return readReference[struct {
		Freezing []struct{ Model referenceModel }
	}](t).Freezing[0].Model.at(1 / scale)
}

// A frozen chain makes the weights drift linearly, but the drift thaws it.
func TestClaimDriftIsLinearUntilTheChainThaws(t *testing.T) {
	frozen := []float64{0, 1, 1, 0}
	start := must(New(Layer{Bias: []float64{-60, 60, 60, -60}}, Layer{Bias: []float64{60, 60}}, nil))
	trainer := must(NewTrainer(dense([][]float64{{1, 1, 0, 0}}), TrainSettings{Start: start, Method: PCD{}, Rate: optim.Constant(0.1), Uncentered: true}))
	firstFlip := 0
	for update := 1; update <= 2000; update++ {
		require.NoError(t, trainer.Step())
		if update <= 100 {
			assert.InDelta(t, 0.2*float64(update), trainer.params.WeightNorm(), 1e-4)
		}
		if firstFlip == 0 && !slices.Equal(frozen, flat(trainer.Chains())) {
			firstFlip = update
		}
	}
	assert.InDelta(t, 190, firstFlip, 20)
	assert.InDelta(t, 44.5, trainer.params.WeightNorm(), 2.5, "unchecked drift would give 400")
}

func TestClaimDecayBoundsWeights(t *testing.T) {
	const rate, decay = 0.5, 0.5
	for _, thermostat := range []thermo.Thermostat{nil, must(thermo.NewHybrid(thermo.HybridSettings{}))} {
		start := randomModel(Binary, Binary, 16, 8, 5, 1)
		trainer := must(NewTrainer(barsAndStripes(), TrainSettings{Start: start, Rate: optim.Constant(rate), L2: decay, Uncentered: true, Thermostat: thermostat}))
		for update := 1; update <= 200; update++ {
			require.NoError(t, trainer.Step())
			requireDecayBound(t, flat(start.core.Weights), rawParameters(trainer), rate, decay, update)
		}
	}
}

func TestClaimsOnBarsAndStripes(t *testing.T) {
	skipIfShort(t)
	type result struct{ flip, score, hottest float64 }
	data := barsAndStripes()
	run := func(rate float64, thermostat func() thermo.Thermostat) (r result) {
		var flips, scores []float64
		for seed := range uint64(5) {
			var flip, score float64
			var trainer *Trainer
			trainer = must(NewTrainer(data, TrainSettings{
				Start:  must(New(Layer{Bias: make([]float64, 16)}, Layer{Bias: make([]float64, 8)}, normalWeights(16, 8, seed))),
				Method: PCD{}, Updates: 20_000, Rate: optim.Constant(rate), Uncentered: true,
				Thermostat: thermostat(), ThermostatEvery: 50, Seed: seed, ObserveEvery: 5,
				Observer: func(report ebm.Report) {
					if r.hottest = max(r.hottest, report.Temperature); report.Done <= 15_000 {
						return
					}
					if flip += report.Flip / 1000; report.Done%500 == 0 {
						score += exactLogLikelihood(t, trainer.Model(), data) / 10
					}
				},
			}))
			require.NoError(t, trainer.Run(t.Context()))
			flips, scores = append(flips, flip), append(scores, score)
		}
		r.flip, r.score = median(flips), median(scores)
		t.Logf("%+v", r)
		return r
	}
	fixed := func() thermo.Thermostat { return thermo.Fixed(1) }
	hybrid := func() thermo.Thermostat { return must(thermo.NewHybrid(thermo.HybridSettings{})) }

	t.Run("the published constants do not prevent freezing", func(t *testing.T) {
		for _, r := range []result{run(0.1, fixed), run(0.1, hybrid)} {
			assert.Less(t, r.flip, 0.04)
			assert.Less(t, r.score, -8.0)
			assert.LessOrEqual(t, r.hottest, 1.0)
		}
	})
	t.Run("the published rule does once retuned", func(t *testing.T) {
		r := run(0.1, func() thermo.Thermostat {
			return must(thermo.NewFlipRate(thermo.FlipRateSettings{Gain: 0.5, Reference: 0.1}))
		})
		assert.Greater(t, r.flip, 0.07)
		assert.Greater(t, r.score, -5.5)
	})
	t.Run("a set-point holds the flip rate and the likelihood", func(t *testing.T) {
		for _, rate := range []float64{0.1, 0.5} {
			r := run(rate, func() thermo.Thermostat { return must(thermo.NewSetPoint(thermo.SetPointSettings{Target: 0.1})) })
			assert.InDelta(t, 0.095, r.flip, 0.005)
			assert.Greater(t, r.score, -5.2)
		}
		assert.Less(t, run(0.5, fixed).score, -25.0)
	})
}

func TestClaimSetPointOnMNIST(t *testing.T) {
	skipIfShort(t)
	trainSet, testSet := mnist.Sample()
	train, test := trainSet.Threshold(), testSet.Threshold()
	blank := newModel(must(TrainSettings{Hidden: 16}.shape(784)))
	baseRate := must(blank.baseRate(t.Context(), train))
	score := func(thermostat func() thermo.Thermostat) float64 {
		scores := make([]float64, 3)
		for seed := range uint64(3) {
			trainer := must(NewTrainer(train, TrainSettings{
				Start:  must(New(Layer{Bias: baseRate}, blank.Hidden(), normalWeights(784, 16, seed))),
				Method: PCD{}, BatchSize: 32, Rate: optim.Constant(0.3), Uncentered: true,
				Thermostat: thermostat(), ThermostatEvery: 25, Seed: seed,
			}))
			for update := 1; update <= 10_000; update++ {
				require.NoError(t, trainer.Step())
				if update >= 6250 && update%1250 == 0 {
					scores[seed] += exactLogLikelihood(t, trainer.Model(), test) / 4
				}
			}
		}
		t.Log(scores)
		return median(scores)
	}
	assert.Less(t, score(func() thermo.Thermostat { return thermo.Fixed(1) }), -172.0)
	assert.Greater(t, score(func() thermo.Thermostat { return must(thermo.NewSetPoint(thermo.SetPointSettings{Target: 0.15})) }), -158.0)
}

// The paper's likelihoods come from AIS weights of the wrong sign, which mirrors
// log Z about log Z₀.
func TestClaimReversedSignMirrorsLogZ(t *testing.T) {
	const chains = 200
	m := smallModel(t, 4)
	exact := must(m.ExactLogZ(t.Context())).Value
	assert.InDelta(t, 11.875, exact, 1e-3)
	ladder := must(tempering.NewTemperatures(m, m, gibbs.EvenBetas(500)))
	ais := must(tempering.AIS(t.Context(), ladder, tempering.AISSettings{Chains: chains}))
	assert.InDelta(t, exact, ais.LogZ.Value, 0.08)
	reversed := ais.LogZ0 + floats.LogSumExp(scaled(-1, ais.LogWeights...)) - floats.LogSumExp(make([]float64, chains))
	assert.InDelta(t, 0.65, reversed, 0.1)
}

// With learning much slower than regulation, the coupled system stays near its
// operating point: here, the set-point's target while the weights grow.
func TestClaimSlowLearningStaysNearTheOperatingPoint(t *testing.T) {
	skipIfShort(t)
	const target, window = 0.1, 200
	worst := func(rate float64, thermostat thermo.Thermostat) (deviation float64) {
		var flips []float64
		start := smallModel(t, 4)
		trainer := must(NewTrainer(dense([][]float64{{1, 1, 0, 0, 1, 0}, {0, 1, 1, 0, 0, 1}}), TrainSettings{
			Start: start, Method: PCD{Chains: 256}, Updates: 4000, Rate: optim.Constant(rate), Uncentered: true,
			Thermostat: thermostat, ThermostatEvery: 1, Observer: func(r ebm.Report) { flips = append(flips, r.Flip) },
		}))
		require.NoError(t, trainer.Run(t.Context()))
		for block := range slices.Chunk(flips[window:], window) {
			deviation = max(deviation, max(stat.Mean(block, nil)/target, target/stat.Mean(block, nil))-1)
		}
		t.Logf("rate %g: worst relative deviation %.3f, T = %.3g", rate, deviation, thermostat.Temperature())
		return deviation
	}
	setPoint := func(gain float64) thermo.Thermostat {
		return must(thermo.NewSetPoint(thermo.SetPointSettings{Target: target, Gain: gain, Min: 0.01}))
	}
	assert.Less(t, worst(0.02, setPoint(0.05)), 0.05, "fast regulation")
	assert.Greater(t, worst(0.02, setPoint(0.0001)), 0.5, "slow regulation")

	// The published rule's operating point is T = 1, at whatever flip rate.
	leaky := must(thermo.NewFlipRate(thermo.FlipRateSettings{Gain: 1, Smoothing: 0.1, Leak: 0.1}))
	assert.Greater(t, worst(0.02, leaky), 0.5)
	assert.InDelta(t, 1, leaky.Temperature(), 0.05)
}
