package ebm_test

import (
	"fmt"
	"log"

	"github.com/boltzmann/boltzmann/ebm"
)

// chain is an open Ising chain of that many spins.
type chain int

func (c chain) Dim() int           { return int(c) }
func (chain) Values(int) []float64 { return []float64{-1, 1} }

func (chain) Energy(spins []float64) (energy float64) {
	for i := 1; i < len(spins); i++ {
		energy -= spins[i-1] * spins[i]
	}
	return energy
}

func ExampleEnumerate() {
	exact, err := ebm.Enumerate(chain(10), 0.5)
	if err != nil {
		log.Fatal(err)
	}
	neighbors := exact.Mean(func(spins []float64) float64 { return spins[0] * spins[1] })
	fmt.Printf("log Z = %.4f, correlation of neighbours = %.4f\n", exact.LogZ, neighbors)
	// Output: log Z = 8.0125, correlation of neighbours = 0.4621
}

func ExampleEstimate() {
	fmt.Println(ebm.Estimate{Value: -86.3472, StdErr: 0.0518, ESS: 412})
	// Output: -86.347 ± 0.052
}
