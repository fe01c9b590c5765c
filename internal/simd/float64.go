package simd

import (
	"math"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// The elementwise float64 loops of training. Every slice of a call has the
// length of the first, and a destination may be the same slice as a source.
// Products are rounded before they are added, so that all processors give the
// same bits. The plain loops take whatever elements the assembly leaves.

// wholeVectors returns how many vectors the level's assembly takes of n
// elements, and how many elements they hold.
func wholeVectors(level isa.Level, n int) (vectors, done int) {
	k := kernels[level]
	if k == nil {
		return 0, 0
	}
	vectors, rest := k.split(2 * n)
	return vectors, n - rest/2
}

// AddScaled stores x + a·y in dst.
func AddScaled(dst, x []float64, a float64, y []float64) {
	addScaled(isa.Best(), dst, x, a, y)
}

type addScaledArgs struct {
	dst, x, y *float64
	a         float64
	vectors   int
}

func addScaled(level isa.Level, dst, x []float64, a float64, y []float64) {
	x, y = x[:len(dst)], y[:len(dst)]
	vectors, done := wholeVectors(level, len(dst))
	if vectors > 0 {
		kernels[level].addScaled.Call(&addScaledArgs{&dst[0], &x[0], &y[0], a, vectors})
	}
	for i := done; i < len(dst); i++ {
		dst[i] = x[i] + float64(a*y[i])
	}
}

// WeightedSum stores s·x + a·u + b·v in dst.
func WeightedSum(dst []float64, s float64, x []float32, a float64, u []float64, b float64, v []float64) {
	weightedSum(isa.Best(), dst, s, x, a, u, b, v)
}

type weightedSumArgs struct {
	dst, u, v *float64
	x         *float32
	s, a, b   float64
	vectors   int
}

func weightedSum(level isa.Level, dst []float64, s float64, x []float32, a float64, u []float64, b float64, v []float64) {
	x, u, v = x[:len(dst)], u[:len(dst)], v[:len(dst)]
	vectors, done := wholeVectors(level, len(dst))
	if vectors > 0 {
		kernels[level].weightedSum.Call(&weightedSumArgs{&dst[0], &u[0], &v[0], &x[0], s, a, b, vectors})
	}
	for i := done; i < len(dst); i++ {
		dst[i] = float64(s*float64(x[i])) + float64(a*u[i]) + float64(b*v[i])
	}
}

// Penalize adds l2·w + l1·sign(w) to grad, with sign(0) = 0.
func Penalize(grad, w []float64, l1, l2 float64) {
	penalize(isa.Best(), grad, w, l1, l2)
}

type penalizeArgs struct {
	grad, w         *float64
	l1, minusL1, l2 float64
	vectors         int
}

func penalize(level isa.Level, grad, w []float64, l1, l2 float64) {
	w = w[:len(grad)]
	vectors, done := wholeVectors(level, len(grad))
	if vectors > 0 {
		kernels[level].penalize.Call(&penalizeArgs{&grad[0], &w[0], l1, -l1, l2, vectors})
	}
	for i := done; i < len(grad); i++ {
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

type adamArgs struct {
	dst, x, grad, m, v                        *float64
	beta1, rest1, beta2, rest2, rate, epsilon float64
	vectors                                   int
}

func adam(level isa.Level, dst, x, grad, m, v []float64, c AdamCoefficients) {
	x, grad, m, v = x[:len(dst)], grad[:len(dst)], m[:len(dst)], v[:len(dst)]
	vectors, done := wholeVectors(level, len(dst))
	if vectors > 0 {
		kernels[level].adam.Call(&adamArgs{&dst[0], &x[0], &grad[0], &m[0], &v[0],
			c.Beta1, 1 - c.Beta1, c.Beta2, 1 - c.Beta2, c.Rate, c.Epsilon, vectors})
	}
	for i := done; i < len(dst); i++ {
		g := grad[i]
		m[i] = float64(c.Beta1*m[i]) + float64((1-c.Beta1)*g)
		v[i] = float64(c.Beta2*v[i]) + float64((1-c.Beta2)*g*g)
		dst[i] = x[i] - c.Rate*m[i]/(math.Sqrt(v[i])+c.Epsilon)
	}
}
