//go:build !purego

package simd

import "github.com/boltzmann/boltzmann/internal/isa"

// span returns how many of n elements the level's kernels take. Each function
// below works on that many, and returns the number.
func span(level isa.Level, n int) int {
	if level < isa.AVX2 {
		return 0
	}
	return n &^ 7
}

func addScaledVectors(level isa.Level, dst, x []float64, a float64, y []float64) int {
	n := span(level, len(dst))
	switch {
	case n == 0:
	case level == isa.AVX512:
		addScaledAVX512(dst[:n], x, a, y)
	default:
		addScaledAVX2(dst[:n], x, a, y)
	}
	return n
}

func weightedSumVectors(level isa.Level, dst []float64, s float64, x []float32, a float64, u []float64, b float64, v []float64) int {
	n := span(level, len(dst))
	switch {
	case n == 0:
	case level == isa.AVX512:
		weightedSumAVX512(dst[:n], s, x, a, u, b, v)
	default:
		weightedSumAVX2(dst[:n], s, x, a, u, b, v)
	}
	return n
}

func penalizeVectors(level isa.Level, grad, w []float64, l1, l2 float64) int {
	n := span(level, len(grad))
	switch {
	case n == 0:
	case level == isa.AVX512:
		penalizeAVX512(grad[:n], w, l1, -l1, l2)
	default:
		penalizeAVX2(grad[:n], w, l1, -l1, l2)
	}
	return n
}

func adamVectors(level isa.Level, dst, x, grad, m, v []float64, c AdamCoefficients) int {
	n := span(level, len(dst))
	switch {
	case n == 0:
	case level == isa.AVX512:
		adamAVX512(dst[:n], x, grad, m, v, c.Beta1, 1-c.Beta1, c.Beta2, 1-c.Beta2, c.Rate, c.Epsilon)
	default:
		adamAVX2(dst[:n], x, grad, m, v, c.Beta1, 1-c.Beta1, c.Beta2, 1-c.Beta2, c.Rate, c.Epsilon)
	}
	return n
}
