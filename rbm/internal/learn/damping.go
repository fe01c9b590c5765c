package learn

import (
	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/simd"
)

// Damping shortens steps along some directions of the visible layer. It acts on the step
// taken and not on the gradient, so it works with any optimiser and moves no optimum.
type Damping struct {
	// Directions are orthonormal, and each has one of the Factors.
	Directions [][]float64
	Factors    []float64
	// Scales is the factor for the parameters of the visible potentials.
	Scales float64
}

// apply shortens the step from present to next. A nil Damping does nothing.
func (d *Damping) apply(next, present []float64) {
	if d == nil {
		return
	}
	for k, direction := range d.Directions {
		simd.AddScaled(next, next, (d.Factors[k]-1)*(floats.Dot(next, direction)-floats.Dot(present, direction)), direction)
	}
}
