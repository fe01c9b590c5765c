package bayes

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats/scalar"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/gradcheck"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/valid"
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

// CheckGradient compares the gradients of e with central finite differences at
// each row of points, and describes the first that differs by more than 10⁻⁵
// (relative, or absolute below 1). A wrong gradient makes HMC slow, and SGLD wrong.
func CheckGradient(e ebm.Energy, points mat.Matrix) error {
	m, ok := e.(gradcheck.Model)
	if !ok {
		return fmt.Errorf("bayes: a gradient check needs %T to implement ebm.Grader: %w", e, errors.ErrUnsupported)
	}
	return eachDraw(e, points, func(row int, theta []float64) error {
		if density := ebm.LogDensity(e, theta, 1); !valid.Finite(density) {
			return fmt.Errorf("bayes: the log density of point %d is %g; check gradients where it is finite", row, density)
		}
		if err := gradcheck.At(m, theta, rows.Range(e.Dim())); err != nil {
			return fmt.Errorf("bayes: point %d: %w", row, err)
		}
		return nil
	})
}

var errNilModel = errors.New("bayes: the model is nil")

// eachDraw visits the rows of draws, which must be parameters of e.
func eachDraw(e ebm.Energy, draws mat.Matrix, visit func(row int, theta []float64) error) error {
	if valid.IsNil(e) {
		return errNilModel
	}
	if valid.IsNil(draws) {
		return errors.New("bayes: there are no draws")
	}
	n, dim := draws.Dims()
	if n == 0 || dim != e.Dim() {
		return fmt.Errorf("bayes: the draws are %d × %d; give at least one row, with a column for each of the %d parameters", n, dim, e.Dim())
	}
	return eachRow(draws, "parameters", visit)
}

// eachRow visits the rows of m, whose values must be finite.
func eachRow(m mat.Matrix, what string, visit func(row int, values []float64) error) error {
	n, columns := m.Dims()
	values := make([]float64, columns)
	for row := range n {
		rows.Copy(values, m, row)
		if err := checkFinite(values, row, what); err != nil {
			return err
		}
		if err := visit(row, values); err != nil {
			return err
		}
	}
	return nil
}

func checkFinite(values []float64, row int, what string) error {
	return valid.Wrap("bayes", valid.FiniteRow(values, row, what+" must be finite"))
}
