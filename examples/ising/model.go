package main

import "math"

// ising is the ferromagnet on a periodic square lattice of size × size spins.
type ising struct{ size int }

var spins = []float64{-1, 1}

// Dim, Values and Energy are all that a sampler needs.
func (m ising) Dim() int             { return m.size * m.size }
func (m ising) Values(int) []float64 { return spins }

func (m ising) Energy(s []float64) (energy float64) {
	for i := range s {
		energy -= s[i] * m.neighbors(s, i) / 2 // each bond is seen from both ends
	}
	return energy
}

// Delta is optional. It makes the cost of a sweep linear in the spins.
func (m ising) Delta(s []float64, i int, v float64) (energy, logBase float64) {
	return (s[i] - v) * m.neighbors(s, i), 0
}

func (m ising) neighbors(s []float64, i int) float64 {
	n, column := len(s), i%m.size
	row := s[i-column:]
	return s[(i+m.size)%n] + s[(i+n-m.size)%n] + row[(column+1)%m.size] + row[(column+m.size-1)%m.size]
}

// magnetization is the order parameter |Σs|/N.
func magnetization(s []float64) (m float64) {
	for _, spin := range s {
		m += spin
	}
	return math.Abs(m) / float64(len(s))
}
