//go:build !purego

package simd

import "github.com/boltzmann/boltzmann/internal/isa"

func softmax(level isa.Level, dst, src, logNorm []float32, states, lanes int) {
	whole, tail, width := softmaxAVX2, softmaxTailAVX2, 8
	switch level {
	case isa.AVX2:
	case isa.AVX512:
		whole, tail, width = softmaxAVX512, softmaxTailAVX512, 16
	default:
		softmaxPortable(dst, src, logNorm, states, lanes)
		return
	}
	logNormAt := func(lane int) *float32 {
		if logNorm == nil {
			return nil
		}
		return &logNorm[lane]
	}
	blocks, vectors := len(src)/(states*lanes), lanes/width
	if vectors > 0 {
		whole(&dst[0], &src[0], logNormAt(0), blocks, states, lanes, vectors, width)
	}
	if done := vectors * width; done < lanes {
		tail(&dst[done], &src[done], logNormAt(done), blocks, states, lanes, 1, lanes-done)
	}
}

func sigmoid(level isa.Level, dst, src []float32) {
	last := len(src) - 1
	switch level {
	case isa.AVX2:
		sigmoidAVX2(&dst[0], &src[0], last/8, last%8+1)
	case isa.AVX512:
		sigmoidAVX512(&dst[0], &src[0], last/16, last%16+1)
	default:
		sigmoidPortable(dst, src)
	}
}
