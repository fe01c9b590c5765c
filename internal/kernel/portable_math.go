package kernel

import "math"

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// exp returns e^z for z ≤ 0, with a relative error below 2e-7. It returns 0
// below about −60, so that products of its results stay clear of the subnormal
// numbers, which are slow.
func exp(z float32) float32 {
	const (
		lowest  = -87            // in powers of 2
		lift    = 1 << 40        // 2^(127+lowest)
		rounder = 3<<22 - lowest // adding it leaves a whole number in the low bits
		ln2High = 355.0 / 512    // short enough for exact multiples
		ln2Low  = math.Ln2 - ln2High
	)
	if z < lowest*math.Ln2 {
		return 0
	}
	shifted := float32(z*math.Log2E) + rounder
	n := shifted - rounder
	r := z - n*ln2High - n*ln2Low
	r2 := r * r
	taylor := 1 + r + r2*(1.0/2+r*(1.0/6)+r2*(1.0/24+r*(1.0/120)+r2*(1.0/720+r*(1.0/5040))))
	return lift * taylor * math.Float32frombits(math.Float32bits(shifted)<<23)
}

// uniform returns a number in (0, 1] that is a hash of a key and a counter.
func uniform(keyLow, keyHigh uint32, counter int) float32 {
	x := keyLow + uint32(counter)*0x9e3779b9
	x = (x ^ x>>16) * 0x85ebca6b
	x = (x ^ x>>15 ^ keyHigh) * 0xc2b2ae35
	x = (x ^ x>>16) * 0x27d4eb2f
	return float32(int32(x>>1))*0x1p-31 + 0x1p-32
}

// normal turns two uniform numbers into a standard normal one (Box and Muller, 1958).
func normal(u, v float32) float32 {
	return float32(math.Sqrt(-2*math.Log(float64(u))) * math.Sin(math.Pi*(float64(v)-0.5)))
}
