//go:build purego || !amd64

package simd

import "github.com/boltzmann/boltzmann/internal/isa"

func gemm(_ isa.Level, m, n, k int, a, b *view, add bool, c *view) {
	gemmPortable(m, n, k, a, b, add, c)
}

func softmax(_ isa.Level, dst, src, logNorm []float32, states, lanes int) {
	softmaxPortable(dst, src, logNorm, states, lanes)
}

func sigmoid(_ isa.Level, dst, src []float32) { sigmoidPortable(dst, src) }
