package singular

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
)

func BenchmarkGibbsSweep(b *testing.B) {
	for _, size := range []int{3, 6} {
		b.Run(fmt.Sprint("size=", size), func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 2))
			m := must(NewReducedRank(random(rng, 500, size), random(rng, 500, size), size, Settings{}))
			chains := must(m.NewChains(m, ebm.Streams{N: 1}))
			for b.Loop() {
				require.NoError(b, chains.Sweep(nil, []float64{1}, 1))
			}
		})
	}
}
