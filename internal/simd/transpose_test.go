package simd

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/boltzmann/boltzmann/internal/isa"
)

func TestMirror(t *testing.T) {
	eachLevel(t, func(t *testing.T, level isa.Level) {
		rng := rand.New(rand.NewPCG(1, 2))
		for _, rows := range []int{1, 7, 8, 21, 32} {
			for _, cols := range []int{1, 3, 4, 10, 33} {
				srcStride, dstStride := cols+2, rows+3
				src, got := normals(rng, rows*srcStride), normals(rng, cols*dstStride)
				want := slices.Clone(got)
				for i := range rows * cols {
					want[i%cols*dstStride+i/cols] = src[i/cols*srcStride+i%cols]
				}
				Mirror(level, got, dstStride, src, srcStride, rows, cols)
				assert.Equal(t, want, got, "%d×%d", rows, cols)
			}
		}
		assert.Panics(t, func() { Mirror(level, make([]float32, 63), 8, make([]float32, 64), 8, 8, 8) })
	})
}
