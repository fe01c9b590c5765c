package trajectory

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Independent swaps at the rate A give C(t) = (1 − 2A)ᵗ.
func TestSwapHistoryTimes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, rate := range []float64{0.05, 0.3, 0.5, 1} {
		h, swapped := swapHistory{chains: 500}, make([]bool, 500)
		for range 1000 {
			for i := range swapped {
				swapped[i] = rng.Float64() < rate
			}
			h.add(swapped)
		}
		integrated, exponential := h.times()
		assert.InDelta(t, rate, h.lateRate(), 0.005)
		assert.InEpsilon(t, max(1/(2*rate)-0.5, 0.5), integrated, 0.1)
		if rate < 0.5 {
			assert.InEpsilon(t, -1/math.Log(1-2*rate), exponential, 0.1)
		} else {
			assert.Zero(t, exponential)
		}
	}
}
