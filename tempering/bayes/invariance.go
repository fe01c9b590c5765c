package bayes

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats/scalar"
	"gonum.org/v1/gonum/mat"
)

const invarianceTolerance = 1e-8

// ErrNotInvariant reports an observable that a symmetry of the model changes.
var ErrNotInvariant = errors.New("bayes: the observable is not invariant")

// CheckInvariant spot-checks that f depends on the parameters only through the
// distribution that they predict. Each symmetry changes a parameter vector in
// place, and is applied to each row of draws.
//
// A symmetry that changes f by more than 10⁻⁸ (relative, or absolute below 1)
// gives an error wrapping [ErrNotInvariant]. One that changes a log-likelihood is
// no symmetry, and gives another error. Passing proves nothing about symmetries
// that were not tried.
func CheckInvariant(m Pointwise, f func(theta []float64) float64, draws mat.Matrix, symmetries ...func(theta []float64)) error {
	if f == nil || len(symmetries) == 0 {
		return errors.New("bayes: an invariance check needs an observable and at least one symmetry")
	}
	same := func(a, b float64) bool {
		return !math.IsNaN(a) && scalar.EqualWithinAbsOrRel(a, b, invarianceTolerance, invarianceTolerance)
	}
	before, after := make([]float64, m.Len()), make([]float64, m.Len())
	return eachDraw(m, draws, func(row int, theta []float64) error {
		m.LogLikelihoods(before, theta)
		for k, symmetry := range symmetries {
			image := slices.Clone(theta)
			symmetry(image)
			m.LogLikelihoods(after, image)
			for i := range before {
				if !same(before[i], after[i]) {
					return fmt.Errorf("bayes: map %d is no symmetry: at draw %d it takes the log-likelihood of datum %d from %g to %g",
						k, row, i, before[i], after[i])
				}
			}
			if a, b := f(theta), f(image); !same(a, b) {
				return fmt.Errorf("%w: at draw %d, symmetry %d takes it from %g to %g", ErrNotInvariant, row, k, a, b)
			}
		}
		return nil
	})
}
