package ebm

import (
	"errors"
	"fmt"
	"iter"
	"math"
)

// maxStates bounds enumeration, which evaluates the energy of every state.
const maxStates = 1 << 26

// Exact is the thermodynamics of a small discrete model at one β, found by
// visiting every state.
type Exact struct {
	Beta float64
	LogZ float64
	// MeanEnergy and VarEnergy are the moments of the energy. The physicist's
	// heat capacity is β²·VarEnergy.
	MeanEnergy, VarEnergy float64

	model  Energy
	values [][]float64
}

// Enumerate sums over all states of e at inverse temperature beta. Every
// coordinate must be [Discrete], and there may be at most 2²⁶ states.
func Enumerate(e Energy, beta float64) (*Exact, error) {
	if math.IsNaN(beta) || math.IsInf(beta, 0) {
		return nil, fmt.Errorf("ebm: β is %g; it must be finite", beta)
	}
	if isNil(e) {
		return nil, errors.New("ebm: the model is nil")
	}
	values, err := coordinateValues(e)
	if err != nil {
		return nil, err
	}
	ex := &Exact{Beta: beta, model: e, values: values}
	peak, sum := math.Inf(-1), 0.0
	for x := range ex.product() {
		switch l := LogDensity(e, x, beta); {
		case math.IsNaN(l) || math.IsInf(l, 1):
			return nil, fmt.Errorf("ebm: the log density of state %v is %g", x, l)
		case l > peak:
			peak, sum = l, sum*math.Exp(peak-l)+1
		case !math.IsInf(l, -1):
			sum += math.Exp(l - peak)
		}
	}
	if sum == 0 {
		return nil, errors.New("ebm: every state has probability 0")
	}
	ex.LogZ = peak + math.Log(sum)
	ex.MeanEnergy = ex.Mean(e.Energy)
	if math.IsInf(ex.MeanEnergy, 1) { // β = 0 reaches states of infinite energy
		ex.VarEnergy = ex.MeanEnergy
		return ex, nil
	}
	ex.VarEnergy = ex.Mean(func(x []float64) float64 {
		d := e.Energy(x) - ex.MeanEnergy
		return d * d
	})
	return ex, nil
}

// States yields every state of positive probability, with that probability.
// The last coordinate changes fastest, and the slice is reused.
func (ex *Exact) States() iter.Seq2[[]float64, float64] {
	return func(yield func([]float64, float64) bool) {
		for x := range ex.product() {
			p := math.Exp(LogDensity(ex.model, x, ex.Beta) - ex.LogZ)
			if p > 0 && !yield(x, p) {
				return
			}
		}
	}
}

// Mean returns the expectation of f.
func (ex *Exact) Mean(f func(x []float64) float64) float64 {
	var mean float64
	for x, p := range ex.States() {
		mean += p * f(x)
	}
	return mean
}

func coordinateValues(e Energy) ([][]float64, error) {
	d, ok := e.(Discrete)
	if !ok {
		return nil, fmt.Errorf("ebm: enumeration needs %T to implement ebm.Discrete: %w", e, errors.ErrUnsupported)
	}
	values := make([][]float64, e.Dim())
	var bits float64
	for i := range values {
		if values[i] = d.Values(i); len(values[i]) == 0 {
			return nil, fmt.Errorf("ebm: cannot enumerate the continuous coordinate %d: %w", i, errors.ErrUnsupported)
		}
		bits += math.Log2(float64(len(values[i])))
	}
	if limit := math.Log2(maxStates); bits > limit {
		return nil, fmt.Errorf("ebm: 2^%.1f states are too many to enumerate (the limit is 2^%g); sample instead: %w",
			bits, limit, errors.ErrUnsupported)
	}
	return values, nil
}

// product counts through the states like an odometer.
func (ex *Exact) product() iter.Seq[[]float64] {
	return func(yield func([]float64) bool) {
		x := make([]float64, len(ex.values))
		digit := make([]int, len(x))
		for i := range x {
			x[i] = ex.values[i][0]
		}
		for yield(x) {
			i := len(x) - 1
			for ; i >= 0; i-- {
				digit[i] = (digit[i] + 1) % len(ex.values[i])
				x[i] = ex.values[i][digit[i]]
				if digit[i] != 0 {
					break
				}
			}
			if i < 0 {
				return
			}
		}
	}
}
