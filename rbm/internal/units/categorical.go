package units

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"unicode/utf8"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/valid"
)

var categoricalFamily = &Family{Name: "categorical", RateDivisor: 1, VisibleOnly: true, HasStates: true, build: newCategorical}

// categorical takes the values 0 to states−1, and has a one-hot unit for each.
type categorical struct {
	flat
	alphabet string
}

func newCategorical(d *Description) (Kind, error) {
	letters := utf8.RuneCountInString(d.Alphabet)
	switch d.States = cmp.Or(d.States, letters); {
	case d.States < 2:
		return nil, fmt.Errorf("has %d States; a categorical variable needs at least 2", d.States)
	case !utf8.ValidString(d.Alphabet):
		return nil, fmt.Errorf("has the alphabet %q, which is not UTF-8", d.Alphabet)
	case letters != 0 && letters != d.States:
		return nil, fmt.Errorf("has %d States, but %d letters in its alphabet", d.States, letters)
	case len(d.Bias)%d.States != 0:
		return nil, fmt.Errorf("has %d units, which is no multiple of its %d States", len(d.Bias), d.States)
	}
	values := floats.Span(make([]float64, d.States), 0, float64(d.States-1))
	return &categorical{flat{values, d.States}, d.Alphabet}, nil
}

func (u *categorical) Refuse(value float64) string {
	switch {
	case value >= 0 && value < float64(u.states) && value == math.Trunc(value):
		return ""
	case !valid.Finite(value):
		return missingRemedy
	}
	return fmt.Sprintf("these categorical variables take the integers 0 to %d; number the states from 0, and set States to their count", u.states-1)
}

func (*categorical) Coding() (gain, offset float64) { return 1, 0 }

func (u *categorical) SetBits(words []uint64, first int, x []float64) {
	for i, value := range x {
		unit := first + i*u.states + int(value)
		words[unit>>6] |= 1 << (unit & 63)
	}
}

func (*categorical) Mode(mean []float64) float64 { return float64(floats.MaxIdx(mean)) }

func (*categorical) LogNorm(_ int, field []float64) float64 { return floats.LogSumExp(field) }

func (*categorical) Mean(dst []float64, _ int, field []float64) { logspace.Normalize(dst, field) }

func (*categorical) Variance(_ int, mean float64) float64 { return max(mean*(1-mean), 0) }

func (*categorical) Energy(_ int, field []float64) (mean, variance float64) {
	logNorm := floats.LogSumExp(field)
	for _, x := range field {
		mean -= x * math.Exp(x-logNorm)
	}
	for _, x := range field {
		variance += (x + mean) * (x + mean) * math.Exp(x-logNorm)
	}
	return mean, variance
}

func (*categorical) Draw(_ int, field []float64, rng *rand.Rand) float64 {
	return float64(logspace.Draw(field, rng))
}

func (*categorical) BaseRate(dst []float64, _ int, mean []float64, n float64) {
	for k, p := range mean {
		dst[k] = math.Log((n*p + 1) / (n + float64(len(mean))))
	}
}

func (*categorical) GuessBaseRates(bias []float64) [][]float64 {
	return [][]float64{make([]float64, len(bias)), bias}
}

func (u *categorical) Tempered(float64) Kind { return u }

func (u *categorical) Describe(d *Description) { d.States, d.Alphabet = u.states, u.alphabet }
