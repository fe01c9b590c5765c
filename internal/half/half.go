// Package half reads the 16-bit floats of NumPy and safetensors files.
package half

import "math"

// Float64 converts an IEEE 754 binary16 number.
func Float64(h uint16) float64 {
	sign := 1 - 2*float64(h>>15)
	switch exponent, fraction := int(h>>10&31), float64(h&1023); {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}
