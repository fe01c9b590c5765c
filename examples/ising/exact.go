package main

import (
	"math"

	"gonum.org/v1/gonum/diff/fd"
)

// exactHeatCapacity returns β²·Var E = β²·d²log Z/dβ².
func (m ising) exactHeatCapacity(beta float64) float64 {
	return beta * beta * fd.Derivative(m.exactLogZ, beta, &fd.Settings{Formula: fd.Central2nd, Step: 1e-4})
}

// exactLogZ is Kaufman's solution for the finite periodic lattice (1949):
//
//	Z = ½ (2 sinh 2β)^(N/2) · Σ Π_k 2 f(size·γ_k/2)
//
// The sum has four terms: f is cosh or sinh, and k runs over the odd or the even
// numbers below 2·size. cosh γ_k = cosh 2β · coth 2β − cos(πk/size), and γ_0
// changes sign at the critical point.
func (m ising) exactLogZ(beta float64) float64 {
	size := float64(m.size)
	// Each product is kept as exp(scale) · factor, as it would overflow.
	var scale, factor [2]float64
	for parity := range 2 {
		cosh, sinh := 1.0, 1.0
		for k := parity; k < 2*m.size; k += 2 {
			gamma := 2*beta + math.Log(math.Tanh(beta))
			if k > 0 {
				gamma = math.Acosh(math.Cosh(2*beta)/math.Tanh(2*beta) - math.Cos(math.Pi*float64(k)/size))
			}
			scale[parity] += size * math.Abs(gamma) / 2
			tail := math.Exp(-size * math.Abs(gamma))
			cosh *= 1 + tail
			sinh *= math.Copysign(1-tail, gamma)
		}
		factor[parity] = cosh + sinh
	}
	sum := factor[1] + factor[0]*math.Exp(scale[0]-scale[1])
	return size*size/2*math.Log(2*math.Sinh(2*beta)) + scale[1] + math.Log(sum/2)
}

// exactPeak returns where the heat capacity is highest between lo and hi.
func (m ising) exactPeak(lo, hi float64) (peak float64) {
	const step = 5e-5
	var highest float64
	for beta := lo; beta <= hi; beta += step {
		if c := m.exactHeatCapacity(beta); c > highest {
			peak, highest = beta, c
		}
	}
	return peak
}
