// Package optim holds the optimisers and learning-rate schedules that every
// trainer of this module accepts.
//
// An [Optimizer] is a rule and holds no state, so one value can serve many
// runs; the trainer owns the state and saves it in its checkpoints. With g the
// gradient of the loss and ε the rate that the [Schedule] gives for update t,
//
//	SGD     m ← μm + g                                 θ ← θ − εm
//	Adam    m ← β₁m + (1−β₁)g,  v ← β₂v + (1−β₂)g²     θ ← θ − ε m̂/(√v̂ + δ)
//
// where m̂ = m/(1−β₁ᵗ) and v̂ = v/(1−β₂ᵗ). Adam is from Kingma and Ba, "Adam: A
// Method for Stochastic Optimization", arXiv:1412.6980.
package optim

import (
	"cmp"
	"fmt"
	"math"

	"github.com/boltzmann/boltzmann/internal/simd"
)

// Optimizer turns gradients into steps, one parameter at a time.
type Optimizer interface {
	// Moments returns how many numbers the rule keeps for each parameter, 0, 1
	// or 2, or an error if its settings are unusable.
	Moments() (int, error)
	// Step stores in dst, which may be params, the parameters after one step
	// against grad. It is called concurrently on parts of the parameters.
	Step(dst, params, grad []float64, s State, rate float64)
}

// State is an optimiser's memory of some parameters.
type State struct {
	// First and Second have one element a parameter, and start at 0. Those
	// beyond the optimiser's Moments are nil.
	First, Second []float64
	// Steps counts the steps, the present one included.
	Steps int
}

// SGD is stochastic gradient descent.
type SGD struct {
	// Momentum is μ, in [0, 1). It multiplies the effective rate by 1/(1−μ).
	Momentum float64
}

// Moments implements [Optimizer].
func (o SGD) Moments() (int, error) {
	if o.Momentum == 0 {
		return 0, nil
	}
	return 1, checkDecay("SGD.Momentum", o.Momentum)
}

// Step implements [Optimizer].
func (o SGD) Step(dst, params, grad []float64, s State, rate float64) {
	if o.Momentum != 0 {
		simd.AddScaled(s.First, grad, o.Momentum, s.First)
		grad = s.First
	}
	simd.AddScaled(dst, params, -rate, grad)
}

// Adam scales each parameter's step by the size of its recent gradients.
type Adam struct {
	// Beta1 and Beta2 are in (0, 1); 0 means 0.9 and 0.999.
	Beta1, Beta2 float64
	// Epsilon is δ; 0 means 1e-8.
	Epsilon float64
}

// Moments implements [Optimizer].
func (o Adam) Moments() (int, error) {
	if !(o.Epsilon >= 0) || math.IsInf(o.Epsilon, 1) {
		return 0, fmt.Errorf("optim: Adam.Epsilon is %g; it must be positive and finite", o.Epsilon)
	}
	return 2, cmp.Or(checkDecay("Adam.Beta1", o.Beta1), checkDecay("Adam.Beta2", o.Beta2))
}

// Step implements [Optimizer].
func (o Adam) Step(dst, params, grad []float64, s State, rate float64) {
	beta1, beta2 := cmp.Or(o.Beta1, 0.9), cmp.Or(o.Beta2, 0.999)
	// Both bias corrections fold into the rate and δ.
	root := math.Sqrt(1 - power(beta2, s.Steps))
	simd.Adam(dst, params, grad, s.First, s.Second, simd.AdamCoefficients{
		Beta1:   beta1,
		Beta2:   beta2,
		Rate:    rate * root / (1 - power(beta1, s.Steps)),
		Epsilon: cmp.Or(o.Epsilon, 1e-8) * root,
	})
}

// power is xⁿ by squaring; math.Pow would cost as much as a short row's step.
func power(x float64, n int) float64 {
	p := 1.0
	for ; n > 0; n >>= 1 {
		if n&1 == 1 {
			p *= x
		}
		x *= x
	}
	return p
}

func checkDecay(name string, v float64) error {
	if v >= 0 && v < 1 {
		return nil
	}
	return fmt.Errorf("optim: %s is %g; it must lie in [0, 1)", name, v)
}
