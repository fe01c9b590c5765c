//go:build !purego

package kernel

import "github.com/boltzmann/boltzmann/internal/isa"

func kernelsFor(level isa.Level) *kernelSet {
	if level == isa.NEON {
		return &neonKernels
	}
	return &portableKernels
}

func (n *narrowing) run(level isa.Level) {
	if level == isa.NEON {
		narrowNEON(n)
	} else {
		narrowPortable(n)
	}
}
