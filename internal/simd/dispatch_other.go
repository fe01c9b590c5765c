//go:build purego || !amd64

package simd

import "github.com/boltzmann/boltzmann/internal/isa"

func addScaledVectors(isa.Level, []float64, []float64, float64, []float64) int { return 0 }

func weightedSumVectors(isa.Level, []float64, float64, []float32, float64, []float64, float64, []float64) int {
	return 0
}

func penalizeVectors(isa.Level, []float64, []float64, float64, float64) int { return 0 }

func adamVectors(_ isa.Level, _, _, _, _, _ []float64, _ AdamCoefficients) int { return 0 }
