//go:build !purego

package isa

import "golang.org/x/sys/cpu"

// detect honours GODEBUG=cpu.avx512f=off and cpu.avx2=off, as package cpu does.
func detect() []Level {
	x := &cpu.X86
	switch {
	case !x.HasAVX2 || !x.HasFMA || !x.HasBMI2:
		return nil
	case x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL:
		return []Level{AVX2, AVX512}
	}
	return []Level{AVX2}
}
