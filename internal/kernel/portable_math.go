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

// roughGumbelError bounds the difference between roughGumbel and gumbel.
const roughGumbelError = 0.008

func roughGumbel(k uint32) float32 {
	v := belowOne(k)
	e := -roughLog(1 - v)
	if v < 0.125 { // where 1−v has lost digits
		e = v + v*v*(0.5+v/3)
	}
	return -roughLog(e)
}

// roughLog returns ln x to within 0.0005. Read as a whole number, the bits of
// x = 2^n·m are linear in n and m, and a polynomial in m makes up the rest.
func roughLog(x float32) float32 {
	bits := math.Float32bits(x)
	m := math.Float32frombits(bits&(1<<23-1) | 127<<23)
	return float32(int32(bits-127<<23))*(math.Ln2/(1<<23)) + (((0.1096892*m-0.7290992)*m+1.419473)*m - 0.7996209)
}

// normal turns two uniform numbers into a standard normal one (Box and Muller, 1958).
func normal(u, v float32) float32 {
	return float32(math.Sqrt(-2*math.Log(float64(u))) * math.Sin(math.Pi*(float64(v)-0.5)))
}
