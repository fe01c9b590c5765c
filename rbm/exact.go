package rbm

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/simd"
)

// Limits on log₂ of the states enumerated times the other layer's units.
const (
	maxLogZWork    = 34
	maxMomentsWork = 30
)

// ExactLogZ returns log Z by summing over all states of the smaller discrete
// layer, on all cores. If those states times the other layer's units exceed 2³⁴
// (a 784 × 24 model is just within), the error wraps [errors.ErrUnsupported].
func (m *Model) ExactLogZ(ctx context.Context) (ebm.Estimate, error) {
	s, states, err := m.smallerSide(maxLogZWork)
	if err != nil {
		return ebm.Estimate{}, err
	}
	// A state is a head and a tail; the tails' fields are prepared once.
	values, tailLength, tailCount := s.own.values(), 0, 1
	for tailCount*tailCount < states && tailCount*s.other.units() < 1<<15 {
		tailLength, tailCount = tailLength+1, tailCount*len(values)
	}
	part := func(first, length, index int, field []float64) (fieldPart, float64) {
		x := nthState(make([]float64, length), values, index)
		s.addInput(field, x, first)
		var logWeight float64
		for i, value := range x {
			unit, activity := s.own.encode(first+i, value)
			logWeight += s.own.Bias[unit] * activity
		}
		return s.other.newFieldPart(field), logWeight
	}
	tails, tailWeights := make([]fieldPart, tailCount), make([]float64, tailCount)
	for k := range tails {
		tails[k], tailWeights[k] = part(0, tailLength, k, s.other.clone().Bias)
	}
	sums := make([]float64, states/tailCount)
	err = parallel.For(0, len(sums), func(_, index int) error {
		head, headWeight := part(tailLength, s.own.variables-tailLength, index, make([]float64, s.other.units()))
		terms := make([]float64, tailCount)
		for k, tail := range tails {
			terms[k] = tailWeights[k] + s.other.logNormOfParts(head, tail)
		}
		sums[index] = headWeight + floats.LogSumExp(terms)
		return ctx.Err()
	})
	if err != nil {
		return ebm.Estimate{}, err
	}
	return ebm.Estimate{Value: floats.LogSumExp(sums)}, nil
}

// Exact holds a model's log Z and averages, free of Monte Carlo error.
type Exact struct {
	LogZ float64
	// MeanEnergy and VarEnergy are those of the joint energy E(v, h). The heat
	// capacity is VarEnergy, and the entropy LogZ + MeanEnergy.
	MeanEnergy, VarEnergy float64
	// Visible and Hidden hold the units' means, and Pairs the mean of v hᵀ.
	Visible, Hidden []float64
	Pairs           *mat.Dense
}

// Exact returns the model's averages by enumeration, like [Model.ExactLogZ]
// but with a limit of 2³⁰.
func (m *Model) Exact(ctx context.Context) (*Exact, error) {
	a, logZ, err := m.modelAverages(ctx)
	if err != nil {
		return nil, err
	}
	return &Exact{
		LogZ: logZ, MeanEnergy: a.energy, VarEnergy: a.energySpread / a.weight,
		Visible: a.own, Hidden: a.other, Pairs: a.pairs,
	}, nil
}

// Gradient is the derivative of a mean log-likelihood.
type Gradient struct {
	Weights                 *mat.Dense
	VisibleBias, HiddenBias []float64
	// LogScale is the derivative by the logarithms of the Gaussian layer's
	// scales, or nil.
	LogScale []float64
}

// ExactGradient returns the gradient of the mean log-likelihood of data, for
// models within the limit of [Model.Exact].
func (m *Model) ExactGradient(ctx context.Context, data mat.Matrix) (*Gradient, error) {
	seen := newAverages(m.visibleSide())
	if err := m.visible.eachRow(data, 1, m.hidden.units(), func(_ int, v, field []float64) {
		seen.side.field(field, v)
		seen.add(1, v, field)
	}); err != nil {
		return nil, wrap(err)
	}
	seen.normalize()
	model, _, err := m.modelAverages(ctx)
	if err != nil {
		return nil, err
	}
	g := &Gradient{Weights: seen.pairs, VisibleBias: seen.own, HiddenBias: seen.other}
	g.Weights.Sub(g.Weights, model.pairs)
	floats.Sub(g.VisibleBias, model.own)
	floats.Sub(g.HiddenBias, model.other)
	if seen.squares != nil {
		g.LogScale = floats.SubTo(seen.squares, seen.squares, model.squares)
	}
	return g, nil
}

// modelAverages are seen from the visible layer.
func (m *Model) modelAverages(ctx context.Context) (*averages, float64, error) {
	s, states, err := m.smallerSide(maxMomentsWork)
	if err != nil {
		return nil, 0, err
	}
	logZ, err := m.ExactLogZ(ctx)
	if err != nil {
		return nil, 0, err
	}
	a := newAverages(s)
	x, field := make([]float64, s.own.variables), make([]float64, s.other.units())
	for index := range states {
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		nthState(x, s.own.values(), index)
		if p := math.Exp(-s.freeEnergy(field, x) - logZ.Value); p > 0 {
			a.add(p, x, field)
		}
	}
	a.normalize()
	if s.own != m.visible {
		a.own, a.other, a.pairs = a.other, a.own, mat.DenseCopyOf(a.pairs.T())
	}
	return a, logZ.Value, nil
}

// smallerSide returns the discrete layer with the fewer states, and their number.
func (m *Model) smallerSide(maxWork float64) (side, int, error) {
	bits := func(l *layer) float64 {
		if !l.discrete() {
			return math.Inf(1)
		}
		return float64(l.variables) * math.Log2(float64(len(l.values())))
	}
	s := m.visibleSide()
	if bits(m.hidden) < bits(m.visible) {
		s = m.hiddenSide()
	}
	// Each state costs a logarithm or two, however few the other layer's units.
	if work := bits(s.own) + math.Log2(float64(max(s.other.units(), 64))); work > maxWork {
		return side{}, 0, fmt.Errorf("rbm: the smaller layer has 2^%.4g states, too many for an exact sum; use AIS: %w",
			bits(s.own), errors.ErrUnsupported)
	}
	return s, int(math.Round(math.Exp2(bits(s.own)))), nil
}

// nthState stores in x the digits of index, and returns x.
func nthState(x, values []float64, index int) []float64 {
	for i := range x {
		x[i], index = values[index%len(values)], index/len(values)
	}
	return x
}

// averages accumulates over states of one layer, with the other summed out.
type averages struct {
	side       side
	weight     float64
	own, other []float64
	pairs      *mat.Dense
	// squares holds (u/s)² of the Gaussian units, whichever layer has them.
	squares []float64
	// energy is a running mean, and energySpread the weighted squares about it.
	energy, energySpread float64
}

func newAverages(s side) *averages {
	a := &averages{
		side: s, own: make([]float64, s.own.units()), other: make([]float64, s.other.units()),
		pairs: mat.NewDense(s.own.units(), s.other.units(), nil),
	}
	if n := len(s.own.Scale) + len(s.other.Scale); n > 0 {
		a.squares = make([]float64, n)
	}
	return a
}

// add takes state x and the field that it causes, which it overwrites.
func (a *averages) add(weight float64, x, field []float64) {
	own, other := a.side.own, a.side.other
	energy := own.selfEnergy(x)
	for i := range other.variables {
		mean, variance := other.energy(i, other.of(field, i))
		energy += mean
		a.energySpread += weight * variance
	}
	a.weight += weight
	deviation := energy - a.energy
	a.energy += deviation * weight / a.weight
	a.energySpread += weight * deviation * (energy - a.energy)

	other.means(field, field)
	simd.AddScaled(a.other, a.other, weight, field)
	for i, value := range x {
		if unit, activity := own.encode(i, value); activity != 0 {
			a.own[unit] += weight * activity
			row := a.pairs.RawRowView(unit)
			simd.AddScaled(row, row, weight*activity, field)
		}
	}
	for i := range own.Scale {
		a.squares[i] += weight * 2 * own.quadratic(i, x[i])
	}
	for i := range other.Scale {
		a.squares[i] += weight * (2*other.quadratic(i, field[i]) + 1)
	}
}

func (a *averages) normalize() {
	for _, sums := range [][]float64{a.own, a.other, a.squares, a.pairs.RawMatrix().Data} {
		floats.Scale(1/a.weight, sums)
	}
}
