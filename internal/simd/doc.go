// Package simd holds vectorised arithmetic on real numbers: a float32 matrix
// product, softmax and sigmoid, the elementwise float64 loops of training, and
// arithmetic on panels of sixteen samples.
//
// The routines run on the calling goroutine, do not allocate in steady use, and
// are safe for concurrent calls. A slice that is too short for its shape panics
// before any assembly runs. A level must be one that isa.Available lists.
//
// The plain loops are the specification; internal/_asm generates the assembly.
package simd
