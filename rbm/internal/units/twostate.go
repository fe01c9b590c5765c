package units

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/valid"
)

var (
	binaryFamily = &Family{Name: "binary", RateDivisor: 1, build: twoStates(0)}
	// A spin has twice a bit's range, which doubles both a weight's gradient and
	// its effect.
	spinFamily = &Family{Name: "spin", RateDivisor: 2, Symmetric: true, build: twoStates(-1)}
)

// twoState takes the values low and 1.
type twoState struct {
	flat
	low float64
}

func twoStates(low float64) func(*Description) (Kind, error) {
	return func(*Description) (Kind, error) { return &twoState{flat{values: []float64{low, 1}}, low}, nil }
}

func (u *twoState) Refuse(value float64) string {
	switch {
	case value == u.low || value == 1:
		return ""
	case !valid.Finite(value):
		return missingRemedy
	case u.low == -1:
		return "spin units take −1 or +1; map 0/1 data to 2x−1 or use rbm.Binary, and binarise anything else"
	case value == -1:
		return "binary units take 0 or 1; for ±1 data use rbm.Spin, or map them to (x+1)/2"
	}
	return "binary units take 0 or 1; binarise grey levels, or use rbm.Gaussian or rbm.Categorical"
}

func (u *twoState) Coding() (gain, offset float64) { return 1 - u.low, u.low }

func (*twoState) SetBits(words []uint64, first int, x []float64) {
	for i, value := range x {
		var on uint64
		if value > 0 {
			on = 1
		}
		words[(first+i)>>6] |= on << ((first + i) & 63)
	}
}

func (u *twoState) Mode(mean []float64) float64 {
	if mean[0] > (1+u.low)/2 {
		return 1
	}
	return u.low
}

func (u *twoState) LogNorm(_ int, field []float64) float64 {
	return u.low*field[0] + logspace.Softplus((1-u.low)*field[0])
}

func (u *twoState) Mean(dst []float64, _ int, field []float64) {
	dst[0] = u.low + (1-u.low)*logspace.Sigmoid((1-u.low)*field[0])
}

func (u *twoState) Variance(_ int, mean float64) float64 { return max((mean-u.low)*(1-mean), 0) }

func (u *twoState) Energy(_ int, field []float64) (mean, variance float64) {
	logit := (1 - u.low) * field[0]
	on := logspace.Sigmoid(logit)
	return -u.low*field[0] - logit*on, logit * logit * on * logspace.Sigmoid(-logit)
}

func (u *twoState) Draw(_ int, field []float64, rng *rand.Rand) float64 {
	if rng.Float64() < logspace.Sigmoid((1-u.low)*field[0]) {
		return 1
	}
	return u.low
}

func (u *twoState) BaseRate(dst []float64, _ int, mean []float64, n float64) {
	on := n * (mean[0] - u.low) / (1 - u.low)
	dst[0] = math.Log((on+1)/(n-on+1)) / (1 - u.low)
}

// GuessBaseRates includes two for sparse data, in either coding.
func (u *twoState) GuessBaseRates(bias []float64) [][]float64 {
	uniform := func(logit float64) []float64 { return slices.Repeat([]float64{logit / (1 - u.low)}, len(bias)) }
	return [][]float64{uniform(0), bias, uniform(-2), uniform(2)}
}

func (u *twoState) Tempered(float64) Kind { return u }

func (*twoState) Describe(*Description) {}
