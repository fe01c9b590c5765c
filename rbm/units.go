package rbm

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// unitKind is all that the algorithms know of a kind of variable. Given the
// other layer, variable i has the density exp(field·activity − quadratic), with
// one element of field for each of its units.
type unitKind interface {
	// values lists a variable's values, or is nil if it is continuous.
	values() []float64
	// refuse says why a variable cannot take value and what to do, or is "".
	refuse(value float64) string
	// encode returns the one unit that can be non-zero when variable i has the
	// given value, and that unit's activity.
	encode(i int, value float64) (unit int, activity float64)
	// mode returns the likeliest value given the units' means.
	mode(mean []float64) float64
	quadratic(i int, value float64) float64
	logNorm(i int, field []float64) float64
	// mean stores the units' means in dst, which may be field.
	mean(dst []float64, i int, field []float64)
	// energy returns the mean and variance of quadratic − field·activity.
	energy(i int, field []float64) (mean, variance float64)
	draw(i int, field []float64, rng *rand.Rand) float64
	// baseRate stores in dst the field that gives the means seen in n rows,
	// with add-one smoothing.
	baseRate(dst []float64, i int, mean []float64, n float64)
	// coding relates an activity to what the kernels store: gain·stored + offset.
	coding() (gain, offset float64)
}

const missingRemedy = "a value must be finite; drop the row, or mark the value as missing and fill it in with Complete"

// twoState takes the values low and 1.
type twoState struct {
	low  float64
	both []float64
}

var (
	binaryKind = &twoState{0, []float64{0, 1}}
	spinKind   = &twoState{-1, []float64{-1, 1}}
)

func (u *twoState) values() []float64 { return u.both }

func (u *twoState) refuse(value float64) string {
	switch {
	case value == u.low || value == 1:
		return ""
	case !valid.Finite(value):
		return missingRemedy
	case u == spinKind:
		return "spin units take −1 or +1; map 0/1 data to 2x−1 or use rbm.Binary, and binarise anything else"
	case value == -1:
		return "binary units take 0 or 1; for ±1 data use rbm.Spin, or map them to (x+1)/2"
	}
	return "binary units take 0 or 1; binarise grey levels, or use rbm.Gaussian or rbm.Categorical"
}

func (u *twoState) encode(i int, value float64) (int, float64) { return i, value }

func (u *twoState) mode(mean []float64) float64 {
	if mean[0] > (1+u.low)/2 {
		return 1
	}
	return u.low
}

func (u *twoState) quadratic(int, float64) float64 { return 0 }

func (u *twoState) logNorm(_ int, field []float64) float64 {
	return u.low*field[0] + softplus((1-u.low)*field[0])
}

func (u *twoState) mean(dst []float64, _ int, field []float64) {
	dst[0] = u.low + (1-u.low)*sigmoid((1-u.low)*field[0])
}

func (u *twoState) energy(_ int, field []float64) (mean, variance float64) {
	logit := (1 - u.low) * field[0]
	return -u.low*field[0] - logit*sigmoid(logit), logit * logit * sigmoid(logit) * sigmoid(-logit)
}

func (u *twoState) draw(_ int, field []float64, rng *rand.Rand) float64 {
	if rng.Float64() < sigmoid((1-u.low)*field[0]) {
		return 1
	}
	return u.low
}

func (u *twoState) baseRate(dst []float64, _ int, mean []float64, n float64) {
	on := n * (mean[0] - u.low) / (1 - u.low)
	dst[0] = math.Log((on+1)/(n-on+1)) / (1 - u.low)
}

func (u *twoState) coding() (gain, offset float64) { return 1 - u.low, u.low }

type gaussian struct {
	scale []float64
}

func (gaussian) values() []float64 { return nil }

func (gaussian) refuse(value float64) string {
	if !valid.Finite(value) {
		return missingRemedy
	}
	if math.Abs(value) > 1e15 {
		return "its square is too large for the float32 kernels; change the column's unit"
	}
	return ""
}

func (gaussian) encode(i int, value float64) (int, float64) { return i, value }

func (gaussian) mode(mean []float64) float64 { return mean[0] }

func (u gaussian) quadratic(i int, value float64) float64 {
	z := value / u.scale[i]
	return z * z / 2
}

func (u gaussian) logNorm(i int, field []float64) float64 {
	z := u.scale[i] * field[0]
	return z*z/2 + math.Log(math.Sqrt(2*math.Pi)*u.scale[i])
}

func (u gaussian) mean(dst []float64, i int, field []float64) {
	dst[0] = u.scale[i] * u.scale[i] * field[0]
}

func (u gaussian) energy(i int, field []float64) (mean, variance float64) {
	z := u.scale[i] * field[0]
	return (1 - z*z) / 2, 0.5
}

func (u gaussian) draw(i int, field []float64, rng *rand.Rand) float64 {
	return u.scale[i] * (u.scale[i]*field[0] + rng.NormFloat64())
}

func (u gaussian) baseRate(dst []float64, i int, mean []float64, _ float64) {
	dst[0] = mean[0] / (u.scale[i] * u.scale[i])
}

func (gaussian) coding() (gain, offset float64) { return 1, 0 }

type categorical struct {
	states []float64
}

func newCategorical(states int) categorical {
	return categorical{floats.Span(make([]float64, states), 0, float64(states-1))}
}

func (u categorical) values() []float64 { return u.states }

func (u categorical) refuse(value float64) string {
	switch {
	case value >= 0 && value < float64(len(u.states)) && value == math.Trunc(value):
		return ""
	case !valid.Finite(value):
		return missingRemedy
	}
	return fmt.Sprintf("these categorical variables take the integers 0 to %d; number the states from 0, and set States to their count",
		len(u.states)-1)
}

func (u categorical) encode(i int, value float64) (int, float64) {
	return i*len(u.states) + int(value), 1
}

func (categorical) mode(mean []float64) float64 { return float64(floats.MaxIdx(mean)) }

func (categorical) quadratic(int, float64) float64 { return 0 }

func (categorical) logNorm(_ int, field []float64) float64 { return floats.LogSumExp(field) }

func (categorical) mean(dst []float64, _ int, field []float64) {
	peak := floats.Max(field)
	for k, x := range field {
		dst[k] = math.Exp(x - peak)
	}
	floats.Scale(1/floats.Sum(dst), dst)
}

func (categorical) energy(_ int, field []float64) (mean, variance float64) {
	logNorm := floats.LogSumExp(field)
	for _, x := range field {
		mean -= x * math.Exp(x-logNorm)
	}
	for _, x := range field {
		variance += (x + mean) * (x + mean) * math.Exp(x-logNorm)
	}
	return mean, variance
}

func (categorical) draw(_ int, field []float64, rng *rand.Rand) float64 {
	logNorm, u := floats.LogSumExp(field), rng.Float64()
	for k, x := range field {
		if u -= math.Exp(x - logNorm); u < 0 {
			return float64(k)
		}
	}
	return float64(floats.MaxIdx(field)) // rounding left a sliver
}

func (categorical) baseRate(dst []float64, _ int, mean []float64, n float64) {
	for k, p := range mean {
		dst[k] = math.Log((n*p + 1) / (n + float64(len(mean))))
	}
}

func (categorical) coding() (gain, offset float64) { return 1, 0 }

func softplus(x float64) float64 {
	return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x)))
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
