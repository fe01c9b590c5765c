package diagnose_test

import (
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/boltzmann/boltzmann/sampler/diagnose"
)

// walk makes a chain that forgets half its distance from centre at every step.
func walk(seed uint64, centre float64) []float64 {
	rng := rand.New(rand.NewPCG(seed, 0))
	chain := make([]float64, 2000)
	x := centre
	for i := range chain {
		x = (x+centre)/2 + rng.NormFloat64()
		chain[i] = x
	}
	return chain
}

func ExampleMean() {
	mean, err := diagnose.Mean([][]float64{walk(1, 5), walk(2, 5)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v from %.0f effective draws\n", mean, mean.ESS)
	// Output:
	// 4.965 ± 0.031 from 1351 effective draws
}

func ExampleSummarize() {
	// The last chain has found a mode that the others have missed.
	s, err := diagnose.Summarize([][]float64{walk(1, 0), walk(2, 0), walk(3, 0), walk(4, 3)})
	if err != nil {
		log.Fatal(err)
	}
	for _, warning := range s.Warnings {
		fmt.Println(warning)
	}
	// Output:
	// R-hat is 1.434, above 1.01: the chains disagree; warm up for longer, or temper
	// the bulk or tail ESS is 8, below 400: run for longer
}
