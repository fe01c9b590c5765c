package trajectory

import (
	"math"
	"math/bits"

	"github.com/boltzmann/boltzmann/internal/rows"
)

// swapHistory has a sign for each round and chain, which flips at every swap. Its
// correlation decays only as fast as the slowest chains exchange their states.
type swapHistory struct {
	chains int
	signs  [][]uint64
}

func (h *swapHistory) add(swapped []bool) {
	signs := make([]uint64, rows.Words(h.chains))
	if len(h.signs) > 0 {
		copy(signs, h.signs[len(h.signs)-1])
	}
	for i, flip := range swapped {
		if flip {
			signs[i/64] ^= 1 << (i % 64)
		}
	}
	h.signs = append(h.signs, signs)
}

// correlation returns the mean product of signs lag rounds apart, from round first on.
func (h *swapHistory) correlation(first, lag int) float64 {
	var differing int
	for round := first; round+lag < len(h.signs); round++ {
		for k, word := range h.signs[round] {
			differing += bits.OnesCount64(word ^ h.signs[round+lag][k])
		}
	}
	return 1 - 2*float64(differing)/float64((len(h.signs)-first-lag)*h.chains)
}

// lateRate returns the swap rate in the second half of the rounds.
func (h *swapHistory) lateRate() float64 { return (1 - h.correlation(len(h.signs)/2, 1)) / 2 }

// times returns the integrated and the exponential correlation time, in rounds.
// Both look at lags up to six integrated times (Sokal's window).
func (h *swapHistory) times() (integrated, exponential float64) {
	const window, noise = 6, 0.05
	integrated = 0.5
	for lag := 1; lag <= len(h.signs)/2; lag++ {
		c := h.correlation(0, lag)
		if integrated += c; c > noise {
			exponential = max(exponential, min(float64(lag)/math.Log(1/c), mostRounds))
		}
		if float64(lag) >= window*integrated {
			break
		}
	}
	return max(integrated, 0.5), exponential
}
