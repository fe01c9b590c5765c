package units

import (
	"slices"

	"github.com/boltzmann/boltzmann/internal/train"
)

var reluFamily = &Family{Name: "relu", RateDivisor: 5, Unbounded: true, HiddenOnly: true, HasScale: true, build: newReLU}

// relu takes any value x ≥ 0, with the potential x²/(2·scale²). It is a [doubleReLU]
// with no negative side, and with no threshold, for which the bias serves.
type relu struct{ *doubleReLU }

func newReLU(d *Description) (Kind, error) {
	n := len(d.Bias)
	scale, err := perUnit("scale", d.Scale, slices.Repeat([]float64{1}, n), true)
	return relu{&doubleReLU{scale, make([]float64, n), make([]float64, n)}}, err
}

func (relu) Refuse(value float64) string {
	if value < 0 {
		return "ReLU units take no negative values; use rbm.DoubleReLU for both signs"
	}
	return refuseReal(value)
}

func (u relu) Tempered(beta float64) Kind { return relu{u.tempered(beta)} }

func (u relu) Describe(d *Description) { d.Scale = slices.Clone(u.positive) }

// NewLearner keeps the scales, since changing one is the same as scaling its unit's weights.
func (u relu) NewLearner(loop *train.Loop, s LearnerSettings) Learner {
	l := reluLearner{loop, relu{u.tempered(1)}}
	loop.Keep("fixed_scale."+s.Name, l.kind.positive)
	return l
}

type reluLearner struct {
	loop *train.Loop
	kind relu
}

func (l reluLearner) Step(_, chains Phase, _ StepSize) error {
	return l.kind.checkRange(l.loop, chains)
}

func (l reluLearner) Current() Kind { return l.kind }

func (reluLearner) Set(Kind) {}
