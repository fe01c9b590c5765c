//go:build !purego && (amd64 || arm64)

package isa

import "unsafe"

// jump goes on to the code at an address, which finds args as its own argument.
//
//go:noescape
func jump(args unsafe.Pointer, code uintptr)
