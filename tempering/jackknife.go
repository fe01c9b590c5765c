package tempering

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/internal/valid"
)

const maxBlocks = 20

// blockCount returns the number of jackknife blocks for rungs of at least the
// given length. With few chains it is a multiple of their number, so that no
// block spans two of them.
func blockCount(chains, draws int) int {
	blocks := maxBlocks
	if chains > 0 && chains < maxBlocks {
		blocks -= maxBlocks % chains
	}
	return min(blocks, draws)
}

// blockRange returns the draws lo … hi−1 that make up block b of n draws.
func blockRange(b, blocks, n int) (lo, hi int) {
	edge := func(b int) int { return int(int64(b) * int64(n) / int64(blocks)) }
	return edge(b), edge(b + 1)
}

// without overwrites dst with x less one block.
func without(dst, x []float64, b, blocks int) []float64 {
	lo, hi := blockRange(b, blocks, len(x))
	return append(append(dst[:0], x[:lo]...), x[hi:]...)
}

// jackknifeError returns √((B − 1)/B · Σ (q_b − q̄)²) of the B values that a
// statistic takes when one block is deleted, or +Inf if one is not finite.
func jackknifeError(deleted []float64) float64 {
	if !valid.Finite(floats.Sum(deleted)) {
		return math.Inf(1)
	}
	return math.Sqrt(float64(len(deleted)-1) * max(stat.PopVariance(deleted, nil), 0))
}

// effectiveSize returns how many independent draws of the given variance would
// have a mean with this standard error, up to limit. Constant draws count for
// nothing.
func effectiveSize(variance, stdErr, limit float64) float64 {
	if !(variance > 0) || !valid.Finite(variance) {
		return 0
	}
	return min(variance/(stdErr*stdErr), limit)
}

// blockESS returns the effective size of a series, from the means of its blocks.
func blockESS(x []float64, blocks int) float64 {
	means := make([]float64, blocks)
	for b := range means {
		lo, hi := blockRange(b, blocks, len(x))
		means[b] = stat.Mean(x[lo:hi], nil)
	}
	stdErr := stat.StdErr(stat.StdDev(means, nil), float64(blocks))
	return effectiveSize(stat.Variance(x, nil), stdErr, float64(len(x)))
}
