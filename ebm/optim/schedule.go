package optim

import "math"

// Schedule gives the learning rate of an update, counted from 0, in a run
// planned to have total updates. The rate must be finite and not negative.
// The schedules of this package hold their last value past the planned end.
type Schedule func(update, total int) float64

// Constant keeps one rate.
func Constant(rate float64) Schedule {
	return func(int, int) float64 { return rate }
}

// Linear moves the rate from one value to another in equal steps.
func Linear(from, to float64) Schedule {
	return func(update, total int) float64 {
		return from + (to-from)*elapsed(update, total)
	}
}

// Cosine moves the rate from one value to another along half a cosine wave.
func Cosine(from, to float64) Schedule {
	return func(update, total int) float64 {
		return to + (from-to)*(1+math.Cos(math.Pi*elapsed(update, total)))/2
	}
}

// Geometric moves the rate from one positive value to another in equal ratios.
func Geometric(from, to float64) Schedule {
	return func(update, total int) float64 {
		return from * math.Exp(math.Log(to/from)*elapsed(update, total))
	}
}

func elapsed(update, total int) float64 {
	return min(float64(update)/float64(max(total, 1)), 1)
}
