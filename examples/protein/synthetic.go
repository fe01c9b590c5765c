package main

import (
	"math/rand/v2"

	"github.com/boltzmann/boltzmann/dataset"
)

// syntheticFamily has six stretches of five sites. Each stretch comes in three
// variants, chosen independently, and three letters in ten then mutate.
func syntheticFamily(seed uint64) *dataset.Alignment {
	const sequences, stretches, stretch, variants, aminoAcids = 3000, 6, 5, 3, 20
	rng := rand.New(rand.NewPCG(seed, 0))
	var ancestors [variants][stretches * stretch]int
	for v := range ancestors {
		for site := range ancestors[v] {
			ancestors[v][site] = rng.IntN(aminoAcids)
		}
	}
	var letters []uint8
	for range sequences {
		for s := range stretches {
			for _, letter := range ancestors[rng.IntN(variants)][s*stretch : (s+1)*stretch] {
				if rng.Float64() < 0.3 {
					letter = rng.IntN(aminoAcids)
				}
				letters = append(letters, uint8(letter))
			}
		}
	}
	return &dataset.Alignment{Data: dataset.NewBytes(sequences, stretches*stretch, letters), Alphabet: dataset.Protein}
}
