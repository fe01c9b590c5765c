//go:build purego || !(amd64 || arm64)

package isa

import "unsafe"

func detect() []Level { return nil }

func jump(unsafe.Pointer, uintptr) { panic("isa: this build has no assembly") }
