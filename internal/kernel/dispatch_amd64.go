//go:build !purego

package kernel

import "github.com/boltzmann/boltzmann/internal/isa"

func kernelsFor(level isa.Level) *kernelSet {
	switch level {
	case isa.AVX512:
		return &avx512Kernels
	case isa.AVX2:
		return &avx2Kernels
	}
	return &portableKernels
}

func (n *narrowing) run(level isa.Level) {
	switch level {
	case isa.AVX512:
		narrowAVX512(n)
	case isa.AVX2:
		narrowAVX2(n)
	default:
		narrowPortable(n)
	}
}
