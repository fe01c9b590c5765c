// Package isa tells which vector instructions the kernels may use.
package isa

// Level is a set of kernels. Results are bit-identical within a level, and
// may differ in rounding between levels.
type Level int

// The levels. Portable is plain Go and runs everywhere.
const (
	Portable Level = iota
	NEON
	AVX2
	AVX512
)

func (l Level) String() string {
	return [...]string{"portable", "neon", "avx2", "avx512"}[l]
}

var available = append([]Level{Portable}, detect()...)

// Available returns the levels that this machine can run, slowest first.
// The caller must not modify them.
func Available() []Level { return available }

// Best returns the fastest available level.
func Best() Level { return available[len(available)-1] }
