package simd

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/isa"
)

func TestSoftmaxMatchesFloat64(t *testing.T) {
	const blocks, guard = 3, 16
	eachLevel(t, func(t *testing.T, level isa.Level) {
		rng := rand.New(rand.NewPCG(1, 2))
		for _, states := range []int{1, 2, 5, 20} {
			for _, lanes := range []int{1, 7, 8, 16, 17, 43} {
				size := blocks * states * lanes
				src, dst, logNorm := normals(rng, size), make([]float32, size+guard), make([]float32, blocks*lanes+guard)
				for i := range src {
					src[i] *= float32(1 + i%lanes%7)
				}
				Softmax(level, dst, src, logNorm, states, lanes)
				require.Equal(t, make([]float32, guard), dst[size:])
				require.Equal(t, make([]float32, guard), logNorm[blocks*lanes:])

				logits, alone := make([]float64, states), make([]float32, states)
				for i := range blocks * lanes {
					first := i/lanes*states*lanes + i%lanes
					for s := range states {
						alone[s] = src[first+s*lanes]
						logits[s] = float64(alone[s])
					}
					want := floats.LogSumExp(logits)
					require.InDelta(t, want, logNorm[i], 5e-7*(1+math.Abs(want)))
					Softmax(level, alone, alone, nil, states, 1)
					for s, z := range logits {
						// The rounding of z − peak grows with its size.
						require.InEpsilon(t, math.Exp(z-want), dst[first+s*lanes], 6e-7+6e-8*(want-z))
						require.Equal(t, alone[s], dst[first+s*lanes], "a lane depends on its place")
					}
				}
			}
		}
	})
}

func TestSoftmaxExtremes(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	eachLevel(t, func(t *testing.T, level isa.Level) {
		for _, c := range []struct{ src, want [3]float32 }{ // two states and the logsumexp
			{[3]float32{-inf, 3}, [3]float32{0, 1, 3}},
			{[3]float32{1e30, -1e30}, [3]float32{1, 0, 1e30}},
			{[3]float32{-81, 0}, [3]float32{0, 1, 0}},
			{[3]float32{-1e30, -1e30}, [3]float32{0.5, 0.5, -1e30}},
			{[3]float32{nan, 0}, [3]float32{nan, nan, nan}},
			{[3]float32{0, nan}, [3]float32{nan, nan, nan}},
			{[3]float32{inf, 0}, [3]float32{nan, nan, nan}},
			{[3]float32{-inf, -inf}, [3]float32{nan, nan, nan}},
		} {
			var got [3]float32
			Softmax(level, got[:2], c.src[:2], got[2:], 2, 1)
			assert.Equal(t, fmt.Sprint(c.want), fmt.Sprint(got), "softmax of %v", c.src[:2])
		}
	})
}

func TestSigmoid(t *testing.T) {
	eachLevel(t, func(t *testing.T, level isa.Level) {
		src := make([]float32, 4001)
		for i := range src {
			src[i] = float32(i-2000) / 25
		}
		all := make([]float32, len(src))
		Sigmoid(level, all, src)
		for i, x := range src {
			require.InEpsilon(t, 1/(1+math.Exp(-float64(x))), all[i], 4e-7, "at %g", x)
		}
		for n := range 35 {
			got := slices.Clone(src[2000:2050])
			Sigmoid(level, got, got[:n])
			require.Equal(t, slices.Concat(all[2000:2000+n], src[2000+n:2050]), got)
		}
		extremes := []float32{float32(math.Inf(-1)), -81, 0, 1e30, float32(math.Inf(1)), float32(math.NaN())}
		Sigmoid(level, extremes, extremes)
		assert.Equal(t, "[0 0 0.5 1 1 NaN]", fmt.Sprint(extremes))
	})
}

func BenchmarkSoftmax(b *testing.B) {
	const lanes = 32
	for _, level := range isa.Available() {
		for _, states := range []int{2, 4, 20} {
			src := normals(rand.New(rand.NewPCG(1, 2)), 160*lanes)
			dst, logNorm := make([]float32, len(src)), make([]float32, len(src)/states)
			b.Run(fmt.Sprintf("%v/%d states", level, states), func(b *testing.B) {
				for b.Loop() {
					Softmax(level, dst, src, logNorm, states, lanes)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(len(src)), "ns/value")
			})
		}
	}
}
