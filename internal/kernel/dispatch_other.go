//go:build purego || !(amd64 || arm64)

package kernel

import "github.com/boltzmann/boltzmann/internal/isa"

func kernelsFor(isa.Level) *kernelSet { return &portableKernels }

func (n *narrowing) run(isa.Level) { narrowPortable(n) }
