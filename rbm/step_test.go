package rbm

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/rbm/internal/learn"
	"github.com/boltzmann/boltzmann/thermo"
)

// stepWith makes one step of t with the given rows as its two phases.
func stepWith(t *testing.T, trainer *Trainer, positive, negative mat.Matrix) {
	load := func(states mat.Matrix) learn.Phase {
		n, _ := states.Dims()
		p := trainer.newPhase(n)
		p.Visible.SetRows(states, rows.Range(n))
		return p
	}
	trainer.batch, trainer.chains = load(positive), load(negative)
	require.NoError(t, trainer.params.Step(trainer.batch, trainer.chains, trainer.settings.Rate(0, 1), 1))
	trainer.parametersChanged()
}

// rawParameters lists W, a and b before division by the temperature.
func rawParameters(t *Trainer) []float64 {
	return scaled(t.params.Temperature, parametersOf(t.Model())...)
}

func TestReferenceCentredStep(t *testing.T) {
	cases := readReference[struct {
		Centred []struct {
			Model              referenceModel
			T                  float64
			Positive, Negative [][]float64
			Mu, Nu             []float64
			Plain, Centred     referenceParameters
		}
	}](t).Centred
	require.NotEmpty(t, cases)
	forLevels(t, func(t *testing.T, level isa.Level) {
		for _, c := range cases {
			for uncentered, want := range map[bool]referenceParameters{true: c.Plain, false: c.Centred} {
				trainer := must(NewTrainer(dense(c.Positive), TrainSettings{
					Start: c.Model.at(c.T).at(level), Thermostat: thermo.Fixed(c.T), Rate: optim.Constant(1),
					Uncentered: uncentered, CenterRate: 1e-300, FixedScales: true,
				}))
				if !uncentered {
					trainer.params.Visible.Center, trainer.params.Hidden.Center = c.Mu, c.Nu
				}
				stepWith(t, trainer, dense(c.Positive), dense(c.Negative))
				step := rawParameters(trainer)
				floats.Sub(step, c.Model.flat())
				near(t, want.flat(), step, kernelTolerance, "step")
			}
		}
	})
}

// The centred step of every pair of kinds, against the textbook formula in float64.
func TestStepOfEveryPair(t *testing.T) {
	forPairs(t, func(t *testing.T, visible, hidden Kind) {
		const rate, l1, l2 = 0.5, 0.01, 0.1
		m := randomModel(visible, hidden, 5, 3, 0.5, 1)
		positive, negative := exactSamples(m, 7, 1), exactSamples(m, 19, 2)
		data, model := must(m.core.DataAverages(positive)), must(m.core.DataAverages(negative))
		vector := func(x []float64) *mat.VecDense { return mat.NewVecDense(len(x), slices.Clone(x)) }
		mu, nu := vector(data.Visible.Activity), vector(data.Hidden.Activity)
		da, db := vector(floats.SubTo(model.Visible.Activity, data.Visible.Activity, model.Visible.Activity)), vector(floats.SubTo(model.Hidden.Activity, data.Hidden.Activity, model.Hidden.Activity))
		var dw mat.Dense
		dw.Sub(data.Pairs, model.Pairs)
		dw.RankOne(&dw, -1, da, nu)
		dw.RankOne(&dw, -1, mu, db)
		dw.Apply(func(i, j int, g float64) float64 {
			return g - l2*m.core.Weights.At(i, j) - math.Copysign(l1, m.core.Weights.At(i, j))
		}, &dw)
		var wNu, wMu mat.VecDense
		wNu.MulVec(&dw, nu)
		wMu.MulVec(dw.T(), mu)
		da.SubVec(da, &wNu)
		db.SubVec(db, &wMu)
		want := parametersOf(m)
		floats.AddScaled(want, rate, slices.Concat(flat(&dw), flat(da), flat(db)))

		// Data of mean 0 and deviation 1 leave a Gaussian layer's frame alone.
		first := positive
		if visible == Gaussian {
			first = dense([][]float64{{1, 1, 1, 1, 1}, {-1, -1, -1, -1, -1}})
		}
		trainer := must(NewTrainer(first, TrainSettings{Start: m, Rate: optim.Constant(rate), CenterRate: 1, L1: l1, L2: l2, FixedScales: true}))
		stepWith(t, trainer, positive, negative)
		near(t, want, parametersOf(trainer.Model()), 5*kernelTolerance, "parameters")

		if visible == Gaussian || hidden == Gaussian {
			seen, expected := data.Visible.Potential, model.Visible.Potential
			if hidden == Gaussian {
				seen, expected = data.Hidden.Potential, model.Hidden.Potential
			}
			trainer = must(NewTrainer(first, TrainSettings{Start: m, Rate: optim.Constant(rate), Uncentered: true}))
			stepWith(t, trainer, positive, negative)
			scales := slices.Concat(m.Visible().Scale, m.Hidden().Scale)
			for i := range scales {
				scales[i] *= math.Exp(2 * rate * (seen[i] - expected[i]))
			}
			near(t, scales, slices.Concat(trainer.Model().Visible().Scale, trainer.Model().Hidden().Scale), 5*kernelTolerance, "scales")
		}
	})
}

// meanStep returns independent first updates, at rate 1, one a row.
func meanStep(t *testing.T, data mat.Matrix, s TrainSettings) *mat.Dense {
	const runs = 100
	var steps [][]float64
	s.Rate, s.Uncentered, s.FixedScales = optim.Constant(1), true, true
	for seed := range uint64(runs) {
		s.Seed = seed
		trainer := must(NewTrainer(data, s))
		before := rawParameters(trainer)
		require.NoError(t, trainer.Step())
		steps = append(steps, floats.SubTo(before, rawParameters(trainer), before))
	}
	return dense(steps)
}

func TestReferenceCD(t *testing.T) {
	cases := readReference[struct {
		CD []struct {
			Model    referenceModel
			T        float64
			Data     [][]float64
			Expected []struct {
				referenceParameters
				K int
			} `json:"expected_statistics_difference"`
		}
	}](t).CD
	require.NotEmpty(t, cases)
	for _, c := range cases {
		for _, want := range c.Expected {
			steps := meanStep(t, dense(slices.Repeat(c.Data, 100)), TrainSettings{
				Start: c.Model.at(c.T), Thermostat: thermo.Fixed(c.T), Method: CD{Sweeps: want.K}, BatchSize: 400,
			})
			consistentColumns(t, want.flat(), steps, "CD")
		}
	}
}

func TestExpectedStepIsTheExactGradient(t *testing.T) {
	skipIfShort(t)
	forPairs(t, func(t *testing.T, visible, hidden Kind) {
		m := randomModel(visible, hidden, 3, 2, 0.4, 2)
		data := exactSamples(randomModel(visible, hidden, 3, 2, 0.8, 3), 5, 1)
		// Weights of 3, 0, 1, 1, 1 are the first row three times, without the second.
		repeated := dense([][]float64{data.RawRowView(0), data.RawRowView(0), data.RawRowView(0), data.RawRowView(2), data.RawRowView(3), data.RawRowView(4)})
		g := must(m.ExactGradient(t.Context(), repeated))
		for _, method := range []Method{PCD{Sweeps: 30, Chains: 100}, Exchange{Sweeps: 30, Chains: 20, Betas: []float64{0, 0.5, 1}}} {
			for _, batch := range []int{5, 2} {
				steps := meanStep(t, data, TrainSettings{Start: m, Method: method, BatchSize: batch, RowWeights: []float64{3, 0, 1, 1, 1}})
				consistentColumns(t, slices.Concat(flat(g.Weights), g.VisibleBias, g.HiddenBias), steps, "gradient")
			}
		}
	})
}

func TestReferenceObservations(t *testing.T) {
	cases := readReference[struct {
		Observations []struct {
			Model                      referenceModel
			T, Gap                     float64
			Before, Negative, Positive [][]float64
			FlipRate                   float64 `json:"flip_rate"`
		}
	}](t).Observations
	require.NotEmpty(t, cases)
	for _, c := range cases {
		trainer := must(NewTrainer(dense(c.Positive), TrainSettings{
			Start: c.Model.at(c.T), Thermostat: thermo.Fixed(c.T), Method: PCD{Chains: len(c.Before)},
		}))
		batch, chains := trainer.batch, trainer.chains
		batch.Visible.SetRows(dense(c.Positive), rows.Range(len(c.Positive)))
		chains.Visible.SetRows(dense(c.Before), rows.Range(len(c.Before)))
		chains.Visible.Mark()
		chains.Visible.SetRows(dense(c.Negative), rows.Range(len(c.Negative)))
		assert.InDelta(t, c.FlipRate, chains.Mean(chains.Visible.FlipRates()), exactTolerance)
		assert.InDelta(t, c.Gap, batch.Mean(batch.FreeEnergies())-chains.Mean(chains.FreeEnergies()), kernelTolerance)
	}
}

// With the chain clamped, the biases drift linearly for ever, and so do the
// weights unless they decay.
func TestReferenceClampedChain(t *testing.T) {
	cases := readReference[struct {
		Cases []struct {
			Model              referenceModel
			Positive, Negative []float64
			LR, T              float64
			Decay              float64 `json:"weight_decay"`
			After              []struct {
				referenceParameters
				Step int
			}
		} `json:"clamped_chain"`
	}](t).Cases
	require.NotEmpty(t, cases)
	for _, c := range cases {
		positive, negative := dense([][]float64{c.Positive}), dense([][]float64{c.Negative})
		trainer := must(NewTrainer(positive, TrainSettings{
			Start: c.Model.at(c.T), Thermostat: thermo.Fixed(c.T), Rate: optim.Constant(c.LR), L2: c.Decay, Uncentered: true,
		}))
		start, done := slices.Concat(c.Model.W...), 0
		for _, want := range c.After {
			for done < want.Step {
				stepWith(t, trainer, positive, negative)
				if done++; c.Decay > 0 {
					requireDecayBound(t, start, rawParameters(trainer), c.LR, c.Decay, done)
				}
			}
			near(t, want.flat(), rawParameters(trainer), 5*kernelTolerance, "parameters")
		}
		if c.Decay > 0 {
			assert.InDelta(t, 1/c.Decay, floats.Max(rawParameters(trainer)[:len(start)]), 1e-6)
		}
	}
}

// requireDecayBound checks |W(t)| ≤ ρᵗ|W(0)| + (1−ρᵗ)/decay, with ρ = 1 − rate·decay.
func requireDecayBound(t *testing.T, start, weights []float64, rate, decay float64, updates int) {
	kept := math.Pow(1-rate*decay, float64(updates))
	for i, w := range start {
		if bound := kept*math.Abs(w) + (1-kept)/decay; math.Abs(weights[i]) > bound+1e-9 {
			require.Failf(t, "bound broken", "weight %d is %g after %d updates, above %g", i, weights[i], updates, bound)
		}
	}
}

func TestSquaredL1IsAnL1ForEachUnit(t *testing.T) {
	const rate, penalty = 0.1, 0.7
	m := must(New(Layer{Bias: make([]float64, 64)}, Layer{Bias: make([]float64, 3)}, normalWeights(64, 3, 1)))
	stepped := func(squaredL1 float64) *mat.Dense {
		return must(Train(t.Context(), toy.data, TrainSettings{Start: m, Updates: 1, Rate: optim.Constant(rate), Uncentered: true, SquaredL1: squaredL1})).Weights()
	}
	want, w := stepped(0), m.Weights()
	want.Apply(func(i, j int, x float64) float64 {
		return x - math.Copysign(rate*penalty*floats.Norm(mat.Col(nil, j, w), 1)/64, w.At(i, j))
	}, want)
	near(t, flat(want), flat(stepped(penalty)), 1e-12, "weights")
}
