package isa

import "unsafe"

// Routine is the address of an assembly function that takes a *Args. The
// assembly that internal/_asm generates fills in tables of them. Unlike a call
// of a func value, a call of a Routine lets the arguments stay on the stack.
type Routine[Args any] uintptr

// Call runs the routine, which must belong to an available level.
func (r Routine[Args]) Call(args *Args) { jump(unsafe.Pointer(args), uintptr(r)) }
