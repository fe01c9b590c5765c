package simd

import (
	"fmt"
	"math"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// floor is the exponent below which a probability is 0. That keeps subnormal
// numbers, which many processors handle slowly, out of later products.
const floor = -80

// Softmax reads src as a run of blocks of states × lanes, lanes fastest, and
// stores in dst the softmax over the states of each lane of each block. dst
// may be src. Unless it is nil, logNorm gets the logsumexp of each block and
// lane, lanes fastest.
//
// A state more than 80 below the largest gets exactly 0. A lane that holds NaN
// or +Inf, or nothing but −Inf, becomes NaN. No lane affects another.
func Softmax(level isa.Level, dst, src, logNorm []float32, states, lanes int) {
	if len(src) == 0 {
		return
	}
	if states < 1 || lanes < 1 || len(src)%(states*lanes) != 0 || len(dst) < len(src) || logNorm != nil && len(logNorm)*states < len(src) {
		panic(fmt.Sprintf("simd: lengths %d, %d and %d do not fit a softmax of %d states × %d lanes",
			len(dst), len(src), len(logNorm), states, lanes))
	}
	softmax(level, dst, src, logNorm, states, lanes)
}

func softmaxPortable(dst, src, logNorm []float32, states, lanes int) {
	for block := range len(src) / (states * lanes) {
		end := (block + 1) * states * lanes
		for lane := range lanes {
			first := block*states*lanes + lane
			peak := src[first]
			for i := first; i < end; i += lanes {
				peak = max(peak, src[i])
			}
			var sum float32
			for i := first; i < end; i += lanes {
				dst[i] = expOrZero(src[i] - peak)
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

// Sigmoid sets dst[i] = 1/(1 + exp(−src[i])), or exactly 0 below −80. dst may
// be src.
func Sigmoid(level isa.Level, dst, src []float32) {
	if len(dst) < len(src) {
		panic(fmt.Sprintf("simd: %d sigmoids do not fit in %d elements", len(src), len(dst)))
	}
	if len(src) > 0 {
		sigmoid(level, dst, src)
	}
}

func sigmoidPortable(dst, src []float32) {
	for i, x := range src {
		odds := expOrZero(min(x, -floor))
		dst[i] = odds / (1 + odds)
	}
}

func expOrZero(x float32) float32 {
	switch {
	case x == 0:
		return 1
	case x < floor:
		return 0
	}
	return float32(math.Exp(float64(x)))
}
