package rbm

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm/optim"
)

func TestDoubleReLUPotentialsStepAlongTheGradient(t *testing.T) {
	m := randomModel(Binary, DoubleReLU, 5, 1, 0.5, 1)
	positive, negative := exactSamples(m, 7, 1), exactSamples(m, 19, 2)
	skew := func(l Layer) float64 { return 2 * math.Log(l.Scale[0]/l.NegativeScale[0]) }
	// gap is what a step raises: the free energy of the chains less that of the batch.
	gap := func(moreSkew, moreThreshold float64) (sum float64) {
		l := m.Hidden()
		size, ratio := math.Hypot(l.Scale[0], l.NegativeScale[0]), math.Exp(skew(l)+moreSkew)
		l.Scale[0], l.NegativeScale[0] = size*math.Sqrt(ratio/(1+ratio)), size/math.Sqrt(1+ratio)
		l.Threshold[0] += moreThreshold
		for states, weight := range map[*mat.Dense]float64{positive: -1.0 / 7, negative: 1.0 / 19} {
			for _, f := range must(must(New(m.Visible(), l, m.Weights())).FreeEnergies(states)) {
				sum += weight * f
			}
		}
		return sum
	}
	trainer := must(NewTrainer(positive, TrainSettings{Start: m, Rate: optim.Constant(1)}))
	stepWith(t, trainer, positive, negative)
	const h = 1e-4
	before, after := m.Hidden(), trainer.Model().Hidden()
	assert.InDelta(t, (gap(h, 0)-gap(-h, 0))/(2*h), skew(after)-skew(before), 1e-5)
	assert.InDelta(t, (gap(0, h)-gap(0, -h))/(2*h), after.Threshold[0]-before.Threshold[0], 1e-5)
}

// Two peaks of unequal weight are beyond one Gaussian unit.
func TestRectifiedUnitsFitTwoPeaksBetter(t *testing.T) {
	skipIfShort(t)
	const columns, noise = 12, 0.25
	data := generated(2000, columns, func(rng *rand.Rand, row, _ int) float64 {
		if (row%4 == 0) != (rng.Float64() < noise) {
			return 1
		}
		return 0
	})
	fit := func(kind Kind) float64 {
		return exactLogLikelihood(t, must(Train(t.Context(), data, TrainSettings{HiddenKind: kind, Hidden: 1, Updates: 3000})), data)
	}
	gaussian := fit(Gaussian)
	assert.Greater(t, fit(ReLU), gaussian+0.01)
	assert.Greater(t, fit(DoubleReLU), gaussian+0.01)
}
