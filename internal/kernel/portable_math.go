package kernel

import (
	"math"

	"github.com/boltzmann/boltzmann/internal/simd"
)

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// exp returns 0 below about −60, so that even products of its results stay
// clear of the subnormal numbers.
func exp(z float32) float32 { return simd.Exp(z, -87) }

// random returns 31 bits that are a hash of a key and a counter.
func random(keyLow, keyHigh uint32, counter int) uint32 {
	x := keyLow + uint32(counter)*0x9e3779b9
	x = (x ^ x>>16) * 0x85ebca6b
	x = (x ^ x>>15 ^ keyHigh) * 0xc2b2ae35
	x = (x ^ x>>16) * 0x27d4eb2f
	return x >> 1
}

// uniform returns a random number in (0, 1].
func uniform(keyLow, keyHigh uint32, counter int) float32 {
	return float32(int32(random(keyLow, keyHigh, counter)))*0x1p-31 + 0x1p-32
}

// roughLogisticError bounds the difference between roughLogistic and logistic.
const roughLogisticError = 0.06

// roughLogistic takes the bits of a float32 for its logarithm.
func roughLogistic(k uint32) float32 {
	above, below := float32(int32(k))+0.5, float32(int32(k^math.MaxInt32))+0.5
	return float32(int32(math.Float32bits(above)-math.Float32bits(below))) * (math.Ln2 / (1 << 23))
}

// normal turns two uniform numbers into a standard normal one (Box and Muller, 1958).
func normal(u, v float32) float32 {
	return float32(math.Sqrt(-2*math.Log(float64(u))) * math.Sin(math.Pi*(float64(v)-0.5)))
}
