package stream

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat"
)

// Saved runs resume on these streams, so they must never change.
func TestStreamsArePinned(t *testing.T) {
	assert.Equal(t, uint64(0xe220a8397b1dcdaf), mix(0), "SplitMix64's first output from seed 0")
	assert.Equal(t, uint64(0xd2566d1b84328a9d), New(1, "gibbs").At(2).At(3).Rand().Uint64())
}

func TestKeysAreDistinct(t *testing.T) {
	seen := map[Key]bool{}
	for seed := range uint64(20) {
		for _, purpose := range []string{"ab", "ba"} {
			for i := range 30 * 30 {
				seen[New(seed, purpose).At(i/30).At(i%30)] = true
			}
		}
	}
	assert.Len(t, seen, 20*2*30*30)
}

func TestNeighbouringStreamsAreUncorrelated(t *testing.T) {
	const n = 20_000
	first := make([]float64, n+1)
	for i := range first {
		first[i] = New(0, "test").At(i).Rand().Float64()
	}
	assert.InDelta(t, 0.5, stat.Mean(first, nil), 4/math.Sqrt(12*n))
	assert.InDelta(t, 0, stat.Correlation(first[:n], first[1:], nil), 4/math.Sqrt(n))
}

func TestSeedRestartsWithoutAllocating(t *testing.T) {
	k, src := New(7, "test"), rand.NewPCG(1, 2)
	assert.Zero(t, testing.AllocsPerRun(10, func() { k.Seed(src) }))
	assert.Equal(t, k.Rand().Uint64(), src.Uint64())
}

func TestEachAtIsAt(t *testing.T) {
	keys, got := []Key{New(1, "a"), New(2, "b")}, make([]uint64, 2)
	EachAt(got, keys, 7)
	assert.Equal(t, []uint64{uint64(keys[0].At(7)), uint64(keys[1].At(7))}, got)
}
