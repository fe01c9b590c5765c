package kernel

import "github.com/boltzmann/boltzmann/internal/isa"

func kernelsFor(isa.Level) *kernelSet { return &portableKernels }

func narrow(dst []float32, src []float64, scale float64) bool { return narrowPortable(dst, src, scale) }
