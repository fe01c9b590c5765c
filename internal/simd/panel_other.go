//go:build !amd64 || purego

package simd

// No level of these builds reaches the assembly.

const unreachable = "simd: AVX2 is not part of this build"

func combineAVX2(_, _, _, _, _ *float32, _ int) { panic(unreachable) }
func affineAVX2(_, _, _, _ *float32, _ int)     { panic(unreachable) }
func dotAVX2(_, _, _ *float32, _ int)           { panic(unreachable) }
func maxDistanceAVX2(_, _, _ *float32, _ int)   { panic(unreachable) }
func mulBlocksAVX2(_, _, _ *float32, _, _ int)  { panic(unreachable) }
func centerAVX2(_, _, _ *float32, _, _ int)     { panic(unreachable) }
