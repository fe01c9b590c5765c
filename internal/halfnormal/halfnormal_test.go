package halfnormal

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/integrate/quad"
)

func TestFormulasMatchQuadrature(t *testing.T) {
	for _, z := range []float64{-1e6, -300, -30.1, -29.9, -5.01, -4.99, -1, 0, 0.5, 6, 200} {
		peak := max(z, 0)
		low, high := max(z-12, 0), peak+min(12, 60/max(-z, 1))
		integral := func(from float64, f func(u float64) float64) float64 {
			return quad.Fixed(func(u float64) float64 { return f(u) * math.Exp(z*u-u*u/2-peak*peak/2) }, from, high, 200, nil, 0)
		}
		one := func(float64) float64 { return 1 }
		mass := integral(low, one)
		logNorm, mean, variance := Moments(z)
		assert.InEpsilon(t, math.Log(mass)+peak*peak/2, logNorm, 1e-10, z)
		assert.InEpsilon(t, integral(low, func(u float64) float64 { return u })/mass, mean, 1e-10, z)
		assert.InEpsilon(t, integral(low, func(u float64) float64 { return (u - mean) * (u - mean) })/mass, variance, 1e-10, z)
		for _, p := range []float64{1e-6, 0.1, 0.5, 0.999} {
			assert.InEpsilon(t, p, integral(Exceeded(z, p), one)/mass, 1e-5, z)
		}
		assert.InDelta(t, 0, Exceeded(z, 1), 1e-7, z)
	}
}
