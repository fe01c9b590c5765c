package main

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// glass is the spin glass of Sherrington and Kirkpatrick, E = −Σ_{i<j} J_ij s_i s_j.
type glass struct{ couplings *mat.Dense }

var spins = []float64{-1, 1}

// newGlass draws J_ij with variance 1/n. Every process gets the same ones from
// the same seed.
func newGlass(n int, seed uint64) glass {
	rng := rand.New(rand.NewPCG(seed, 0))
	couplings := mat.NewDense(n, n, nil)
	for i := range n {
		for j := range i {
			coupling := rng.NormFloat64() / math.Sqrt(float64(n))
			couplings.Set(i, j, coupling)
			couplings.Set(j, i, coupling)
		}
	}
	return glass{couplings}
}

func (g glass) Dim() int             { return g.couplings.RawMatrix().Rows }
func (g glass) Values(int) []float64 { return spins }

func (g glass) Energy(s []float64) (energy float64) {
	for i := range s {
		energy -= s[i] * g.field(s, i) / 2
	}
	return energy
}

func (g glass) Delta(s []float64, i int, v float64) (energy, logBase float64) {
	return (s[i] - v) * g.field(s, i), 0
}

func (g glass) field(s []float64, i int) float64 { return floats.Dot(g.couplings.RawRowView(i), s) }
