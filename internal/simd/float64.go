package simd

import (
	"math"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// The elementwise float64 loops of training. Every slice of a call has the
// length of the first, and a destination may be the same slice as a source.
// Products are rounded before they are added, so that all processors give the
// same bits.

// AddScaled stores x + a·y in dst.
func AddScaled(dst, x []float64, a float64, y []float64) {
	addScaled(isa.Best(), dst, x, a, y)
}

func addScaled(level isa.Level, dst, x []float64, a float64, y []float64) {
	x, y = x[:len(dst)], y[:len(dst)]
	for i := addScaledVectors(level, dst, x, a, y); i < len(dst); i++ {
		dst[i] = x[i] + float64(a*y[i])
	}
}

// WeightedSum stores s·x + a·u + b·v in dst.
func WeightedSum(dst []float64, s float64, x []float32, a float64, u []float64, b float64, v []float64) {
	weightedSum(isa.Best(), dst, s, x, a, u, b, v)
}

func weightedSum(level isa.Level, dst []float64, s float64, x []float32, a float64, u []float64, b float64, v []float64) {
	x, u, v = x[:len(dst)], u[:len(dst)], v[:len(dst)]
	for i := weightedSumVectors(level, dst, s, x, a, u, b, v); i < len(dst); i++ {
		dst[i] = float64(s*float64(x[i])) + float64(a*u[i]) + float64(b*v[i])
	}
}

// Penalize adds l2·w + l1·sign(w) to grad, with sign(0) = 0.
func Penalize(grad, w []float64, l1, l2 float64) {
	penalize(isa.Best(), grad, w, l1, l2)
}

func penalize(level isa.Level, grad, w []float64, l1, l2 float64) {
	w = w[:len(grad)]
	for i := penalizeVectors(level, grad, w, l1, l2); i < len(grad); i++ {
		g := grad[i] + float64(l2*w[i])
		switch {
		case w[i] > 0:
			g += l1
		case w[i] < 0:
			g -= l1
		}
		grad[i] = g
	}
}

// AdamCoefficients are the constants of one call of Adam.
type AdamCoefficients struct {
	Beta1, Beta2, Rate, Epsilon float64
}

// Adam updates the moments m and v with grad, and stores
// x − Rate·m/(√v + Epsilon) in dst.
func Adam(dst, x, grad, m, v []float64, c AdamCoefficients) {
	adam(isa.Best(), dst, x, grad, m, v, c)
}

func adam(level isa.Level, dst, x, grad, m, v []float64, c AdamCoefficients) {
	x, grad, m, v = x[:len(dst)], grad[:len(dst)], m[:len(dst)], v[:len(dst)]
	for i := adamVectors(level, dst, x, grad, m, v, c); i < len(dst); i++ {
		g := grad[i]
		m[i] = float64(c.Beta1*m[i]) + float64((1-c.Beta1)*g)
		v[i] = float64(c.Beta2*v[i]) + float64((1-c.Beta2)*g*g)
		dst[i] = x[i] - c.Rate*m[i]/(math.Sqrt(v[i])+c.Epsilon)
	}
}
