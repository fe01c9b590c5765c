package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/sampler"
	"github.com/boltzmann/boltzmann/tempering"
)

func TestKaufmanMatchesEnumeration(t *testing.T) {
	for size := 2; size <= 4; size++ {
		for _, beta := range []float64{0.3, 0.6} {
			model := ising{size}
			want, err := ebm.Enumerate(model, beta)
			require.NoError(t, err)
			assert.InEpsilon(t, want.LogZ, model.exactLogZ(beta), 1e-11)
			assert.InEpsilon(t, beta*beta*want.VarEnergy, model.exactHeatCapacity(beta), 1e-5)
		}
	}
	assert.InDelta(t, 0.4315, ising{16}.exactPeak(hottest, coldest), 1e-4)
}

func TestSampledPeakMatchesKaufman(t *testing.T) {
	model := ising{6}
	curves, err := tempering.Response(t.Context(), model, nil, tempering.ResponseSettings{Betas: []float64{hottest, 0.4, coldest}})
	require.NoError(t, err)
	peak, found := curves.MBAR.Peak(func(p tempering.Point) float64 { return p.HeatCapacity.Value })
	require.True(t, found)
	want := model.exactPeak(hottest, coldest)
	assert.InDelta(t, want, peak.Beta.Value, 5*peak.Beta.StdErr)
	assert.InDelta(t, model.exactHeatCapacity(want), peak.Height.Value, 5*peak.Height.StdErr)
}

// The time for each spin should not depend on the size.
func BenchmarkSweep(b *testing.B) {
	for _, size := range []int{8, 16, 32, 64} {
		b.Run(fmt.Sprintf("%dx%d", size, size), func(b *testing.B) {
			const n = 4
			model, betas := ising{size}, slices.Repeat([]float64{0.44}, n)
			chains, err := sampler.Gibbs{}.NewChains(model, ebm.Streams{N: n, Workers: 1})
			require.NoError(b, err)
			for b.Loop() {
				if err := chains.Sweep(nil, betas, 1); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n*model.Dim()), "ns/spin")
		})
	}
}
