package dense

import (
	"math"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// Softmax reads src as a run of blocks of states × lanes, lanes fastest, and
// stores in dst the softmax over the states of each lane of each block. dst
// may be src. Unless it is nil, logNorm gets the logsumexp of each block and
// lane, lanes fastest.
func Softmax(level isa.Level, dst, src, logNorm []float32, states, lanes int) {
	for block := range len(src) / (states * lanes) {
		for lane := range lanes {
			first := block*states*lanes + lane
			end := first + states*lanes
			peak := src[first]
			for i := first; i < end; i += lanes {
				peak = max(peak, src[i])
			}
			var sum float32
			for i := first; i < end; i += lanes {
				dst[i] = float32(math.Exp(float64(src[i] - peak)))
				sum += dst[i]
			}
			for i := first; i < end; i += lanes {
				dst[i] /= sum
			}
			if logNorm != nil {
				logNorm[block*lanes+lane] = peak + float32(math.Log(float64(sum)))
			}
		}
	}
}
