package ebm

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
)

// Energy is an unnormalised distribution over vectors of length Dim. Its
// methods, the optional ones included, must be safe for concurrent use and
// must neither keep nor modify x unless they say so.
type Energy interface {
	// Dim returns the length of a state.
	Dim() int
	// Energy returns the energy of x. +Inf marks a state that is impossible
	// at every β > 0; NaN is an error.
	Energy(x []float64) float64
}

// Based is an Energy with a base measure. Without it the base is flat: 1 for
// every state.
type Based interface {
	// LogBase returns the logarithm of the base measure at x, or −Inf.
	LogBase(x []float64) float64
}

// Discrete is an Energy with coordinates that take finitely many values.
// Without it every coordinate is continuous.
type Discrete interface {
	// Values returns the values of coordinate i, or nil if it is continuous.
	// The caller must not modify them.
	Values(i int) []float64
}

// Differ is an Energy that knows the effect of changing one coordinate, which
// makes single-site samplers fast.
type Differ interface {
	// Delta returns the changes in the energy and in the log base measure
	// that setting x[i] = v would cause.
	Delta(x []float64, i int, v float64) (energy, logBase float64)
}

// Grader is an Energy that can be differentiated with respect to the state.
type Grader interface {
	// Grad overwrites energy and logBase with the gradients at x of the energy
	// and of the log base measure. It may return errors.ErrUnsupported.
	Grad(energy, logBase, x []float64) error
}

// BaseDrawer is an Energy whose base measure can be sampled exactly.
type BaseDrawer interface {
	// DrawBase overwrites x with a draw from the normalised base measure and
	// returns the logarithm of the measure's total mass, which is log Z(0).
	// It may return errors.ErrUnsupported.
	DrawBase(x []float64, src rand.Source) (logMass float64, err error)
}

// LogDensity returns log base(x) − β·Energy(x). At β = 0 the energy is left
// out, even if it is infinite.
func LogDensity(e Energy, x []float64, beta float64) float64 {
	var logBase float64
	if b, ok := e.(Based); ok {
		logBase = b.LogBase(x)
	}
	if beta == 0 || math.IsInf(logBase, -1) {
		return logBase
	}
	return logBase - beta*e.Energy(x)
}

// DrawBase overwrites x with an exact draw from e at β = 0 and returns
// log Z(0). It needs a [BaseDrawer], or a flat base over discrete coordinates.
func DrawBase(e Energy, x []float64, src rand.Source) (logMass float64, err error) {
	if d, ok := e.(BaseDrawer); ok {
		return d.DrawBase(x, src)
	}
	d, discrete := e.(Discrete)
	if _, based := e.(Based); based || !discrete {
		return 0, fmt.Errorf("ebm: a draw at β = 0 needs %T to implement ebm.BaseDrawer: %w", e, errors.ErrUnsupported)
	}
	rng := rand.New(src)
	for i := range x {
		values := d.Values(i)
		if len(values) == 0 {
			return 0, fmt.Errorf("ebm: coordinate %d is continuous, so a draw at β = 0 needs %T to implement ebm.BaseDrawer: %w",
				i, e, errors.ErrUnsupported)
		}
		x[i] = values[rng.IntN(len(values))]
		logMass += math.Log(float64(len(values)))
	}
	return logMass, nil
}
