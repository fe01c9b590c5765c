//go:build !purego

package isa

// detect has nothing to ask: every arm64 processor that Go supports has NEON.
func detect() []Level { return []Level{NEON} }
