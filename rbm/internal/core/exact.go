package core

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/simd"
	"github.com/boltzmann/boltzmann/rbm/internal/units"
)

// Limits on log₂ of the states enumerated times the other layer's units.
const (
	maxLogZWork    = 34
	maxMomentsWork = 30
)

// LogZ sums over all states of the smaller discrete layer, on all cores.
func (m *Model) LogZ(ctx context.Context) (float64, error) {
	s, states, err := m.SmallerSide(maxLogZWork)
	if err != nil {
		return 0, err
	}
	// A state is a head and a tail; the tails' fields are prepared once.
	tailLength, tailCount := 0, 1
	for tailCount*tailCount < states && tailCount*s.Other.Units() < 1<<15 {
		tailLength, tailCount = tailLength+1, tailCount*len(s.Own.Values(tailLength))
	}
	part := func(first, length, index int, field []float64) (units.FieldPart, float64) {
		var logWeight float64
		for i, value := range s.NthState(make([]float64, length), first, index) {
			unit, activity := s.Own.Encode(first+i, value)
			simd.AddScaled(field, field, activity, s.Weights.RawRowView(unit))
			logWeight += s.Own.Bias[unit] * activity
		}
		return s.Other.NewFieldPart(field), logWeight
	}
	tails, tailWeights := make([]units.FieldPart, tailCount), make([]float64, tailCount)
	for k := range tails {
		tails[k], tailWeights[k] = part(0, tailLength, k, slices.Clone(s.Other.Bias))
	}
	sums := make([]float64, states/tailCount)
	err = parallel.For(0, len(sums), func(_, index int) error {
		head, headWeight := part(tailLength, s.Own.Variables-tailLength, index, make([]float64, s.Other.Units()))
		terms := make([]float64, tailCount)
		for k, tail := range tails {
			terms[k] = tailWeights[k] + s.Other.LogNormOfParts(head, tail)
		}
		sums[index] = headWeight + floats.LogSumExp(terms)
		return ctx.Err()
	})
	return floats.LogSumExp(sums), err
}

// SmallerSide returns the discrete layer with the fewer states, and their number.
// maxWork bounds log₂ of that number times the other layer's units.
func (m *Model) SmallerSide(maxWork float64) (Side, int, error) {
	bits := func(l *units.Layer) (sum float64) {
		if !l.Discrete() {
			return math.Inf(1)
		}
		for _, s := range l.Segments {
			sum += float64(s.Variables) * math.Log2(float64(len(s.Values())))
		}
		return sum
	}
	s := m.VisibleSide()
	if bits(m.Hidden) < bits(m.Visible) {
		s = m.HiddenSide()
	}
	// Each state costs a logarithm or two, however few the other layer's units.
	if work := bits(s.Own) + math.Log2(float64(max(s.Other.Units(), 64))); work > maxWork {
		return Side{}, 0, fmt.Errorf("rbm: the smaller layer has 2^%.4g states, too many for an exact sum; use AIS: %w",
			bits(s.Own), errors.ErrUnsupported)
	}
	return s, int(math.Round(math.Exp2(bits(s.Own)))), nil
}

// NthState stores in x the digits of index, as values of the variables from first
// on, and returns x.
func (s Side) NthState(x []float64, first, index int) []float64 {
	for i := range x {
		values := s.Own.Values(first + i)
		x[i], index = values[index%len(values)], index/len(values)
	}
	return x
}

// Averages are taken over states of one layer, with the other summed out.
type Averages struct {
	Visible, Hidden LayerAverages
	// Pairs holds the mean of v hᵀ.
	Pairs *mat.Dense
	// Energy and EnergyVariance are those of the joint energy.
	Energy, EnergyVariance float64
}

// LayerAverages holds the mean activity of each unit, and the mean potential of
// each variable.
type LayerAverages struct{ Activity, Potential []float64 }

// DataAverages returns the averages over the rows of data, which it checks.
func (m *Model) DataAverages(data mat.Matrix) (*Averages, error) {
	a := newAccumulator(m.VisibleSide())
	err := m.Visible.EachRow(data, 1, m.Hidden.Units(), func(_ int, v, field []float64) {
		a.side.Field(field, v)
		a.add(1, v, field)
	})
	return a.averages(), err
}

// ModelAverages returns the averages over the model, and log Z.
func (m *Model) ModelAverages(ctx context.Context) (*Averages, float64, error) {
	s, states, err := m.SmallerSide(maxMomentsWork)
	if err != nil {
		return nil, 0, err
	}
	logZ, err := m.LogZ(ctx)
	if err != nil {
		return nil, 0, err
	}
	sums := newAccumulator(s)
	x, field := make([]float64, s.Own.Variables), make([]float64, s.Other.Units())
	for index := range states {
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		if p := math.Exp(-s.FreeEnergy(field, s.NthState(x, 0, index)) - logZ); p > 0 {
			sums.add(p, x, field)
		}
	}
	a := sums.averages()
	if s.Own != m.Visible {
		a.Visible, a.Hidden, a.Pairs = a.Hidden, a.Visible, mat.DenseCopyOf(a.Pairs.T())
	}
	return a, logZ, nil
}

// accumulator holds weighted sums over states of a side's own layer.
type accumulator struct {
	side       Side
	weight     float64
	own, other LayerAverages
	pairs      *mat.Dense
	means      []float64
	// energy is a running mean, and energySpread the weighted squares about it.
	energy, energySpread float64
}

func newAccumulator(s Side) *accumulator {
	zeros := func(l *units.Layer) LayerAverages {
		return LayerAverages{make([]float64, l.Units()), make([]float64, l.Variables)}
	}
	return &accumulator{
		side: s, own: zeros(s.Own), other: zeros(s.Other),
		pairs: mat.NewDense(s.Own.Units(), s.Other.Units(), nil), means: make([]float64, s.Other.Units()),
	}
}

// add takes state x and the field that it causes.
func (a *accumulator) add(weight float64, x, field []float64) {
	own, other := a.side.Own, a.side.Other
	other.Means(a.means, field)
	energy := own.Energy(x)
	for _, s := range other.Segments {
		for i := range s.Variables {
			mean, variance := s.Energy(i, s.Of(field, i))
			energy += mean
			a.energySpread += weight * variance
			a.other.Potential[s.FirstVariable+i] += weight * (mean + floats.Dot(s.Of(field, i), s.Of(a.means, i)))
		}
	}
	a.weight += weight
	deviation := energy - a.energy
	a.energy += deviation * weight / a.weight
	a.energySpread += weight * deviation * (energy - a.energy)

	simd.AddScaled(a.other.Activity, a.other.Activity, weight, a.means)
	for i, value := range x {
		a.own.Potential[i] += weight * own.Potential(i, value)
		if unit, activity := own.Encode(i, value); activity != 0 {
			a.own.Activity[unit] += weight * activity
			row := a.pairs.RawRowView(unit)
			simd.AddScaled(row, row, weight*activity, a.means)
		}
	}
}

// averages takes the side's own layer to be the visible one, and ends the sums.
func (a *accumulator) averages() *Averages {
	for _, sums := range [][]float64{a.own.Activity, a.own.Potential, a.other.Activity, a.other.Potential, a.pairs.RawMatrix().Data} {
		floats.Scale(1/a.weight, sums)
	}
	return &Averages{a.own, a.other, a.pairs, a.energy, a.energySpread / a.weight}
}
