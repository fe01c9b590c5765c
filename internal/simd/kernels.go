package simd

import (
	"math/bits"

	"github.com/boltzmann/boltzmann/internal/isa"
)

// kernelSet is the assembly of a level. Every count that it is given is at
// least 1, unless the arguments say otherwise.
type kernelSet struct {
	width         int // float32 lanes in a vector, a power of 2
	stripVectors  int // the most vectors that multiply takes
	raggedVectors int // the most of which the last may be partial

	multiply             isa.Routine[stripArgs]
	transpose            isa.Routine[transposeArgs]
	softmax, softmaxTail isa.Routine[softmaxArgs]
	sigmoid              isa.Routine[sigmoidArgs]

	addScaled   isa.Routine[addScaledArgs]
	weightedSum isa.Routine[weightedSumArgs]
	penalize    isa.Routine[penalizeArgs]
	adam        isa.Routine[adamArgs]

	combine, affine, dot, maxDistance, mulBlocks, center isa.Routine[panelArgs]
}

// The generated assembly fills in those that the build has.
var neonKernels, avx2Kernels, avx512Kernels kernelSet

// kernels is nil at the portable level.
var kernels = [...]*kernelSet{isa.NEON: &neonKernels, isa.AVX2: &avx2Kernels, isa.AVX512: &avx512Kernels}

// panelKernels returns the set whose panel routines serve a level. AVX-512 has
// none: the loops are limited by their loads, and wider vectors gain nothing.
func panelKernels(level isa.Level) *kernelSet { return kernels[min(level, isa.AVX2)] }

// split returns the whole vectors in n lanes, and the lanes left over.
func (k *kernelSet) split(n int) (vectors, rest int) {
	return n >> bits.TrailingZeros(uint(k.width)), n & (k.width - 1)
}
