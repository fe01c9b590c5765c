package rbm

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/simd"
)

// HiddenMeans returns E[h | v] for each row v of data: the model's features.
func (m *Model) HiddenMeans(data mat.Matrix) (*mat.Dense, error) {
	return m.visibleSide().otherMeans(data)
}

// VisibleMeans returns E[v | h] for each row h of hidden, with a column for
// each visible unit.
func (m *Model) VisibleMeans(hidden mat.Matrix) (*mat.Dense, error) {
	return m.hiddenSide().otherMeans(hidden)
}

func (s side) otherMeans(states mat.Matrix) (*mat.Dense, error) {
	return s.own.mapRows(states, s.other.units(), 0, func(dst, x, _ []float64) {
		s.field(dst, x)
		s.other.means(dst, dst)
	})
}

// Reconstruct passes each row of data up to the hidden means and down to the
// visible means, with a column for each visible unit. A small reconstruction
// error says little about the likelihood.
func (m *Model) Reconstruct(data mat.Matrix) (*mat.Dense, error) {
	up, down := m.visibleSide(), m.hiddenSide()
	return m.visible.mapRows(data, m.visible.units(), m.hidden.units(), func(dst, v, h []float64) {
		up.field(h, v)
		m.hidden.means(h, h)
		down.field(dst, h)
		m.visible.means(dst, dst)
	})
}

// FreeEnergies returns [Model.FreeEnergy] of each row of data.
func (m *Model) FreeEnergies(data mat.Matrix) ([]float64, error) {
	f, err := m.visible.mapRows(data, 1, m.hidden.units(), func(dst, v, field []float64) {
		dst[0] = m.visibleSide().freeEnergy(field, v)
	})
	if err != nil {
		return nil, err
	}
	return f.RawMatrix().Data, nil
}

// LogLikelihood returns the mean of log p(v) over the rows of data, in nats,
// given log Z from [Model.ExactLogZ], [Model.AIS] or [Model.RAISE]. The data
// count as fixed, so the standard error is that of log Z.
//
// It is an error if logZ would give a row a probability above 1, which proves
// that the estimate has failed.
func (m *Model) LogLikelihood(data mat.Matrix, logZ ebm.Estimate) (ebm.Estimate, error) {
	f, err := m.FreeEnergies(data)
	if err != nil {
		return ebm.Estimate{}, err
	}
	const rounding = 1e-3 // of the float32 kernels behind an estimate
	if row := floats.MinIdx(f); m.visible.discrete() && !(logZ.Value+5*logZ.StdErr+rounding >= -f[row]) {
		return ebm.Estimate{}, fmt.Errorf("rbm: log Z cannot be %v, since row %d alone contributes %g; anneal with more steps",
			logZ, row, -f[row])
	}
	logZ.Value = -stat.Mean(f, nil) - logZ.Value
	return logZ, nil
}

// PseudoLogLikelihood returns the mean over the rows of data of
// Σᵢ log p(vᵢ | the other visible variables), exactly. It needs no log Z, and is
// no bound on the likelihood. The visible layer must be discrete.
func (m *Model) PseudoLogLikelihood(data mat.Matrix) (float64, error) {
	values := m.visible.values()
	if values == nil {
		return 0, fmt.Errorf("rbm: the pseudo-likelihood needs a discrete visible layer: %w", errors.ErrUnsupported)
	}
	// What each value of each variable adds to the hidden field, and takes from it.
	add, remove := make([]fieldPart, m.visible.variables*len(values)), make([]fieldPart, m.visible.variables*len(values))
	for k := range add {
		unit, activity := m.visible.encode(k/len(values), values[k%len(values)])
		input := make([]float64, m.hidden.units())
		simd.AddScaled(input, input, activity, m.weights.RawRowView(unit))
		add[k] = m.hidden.newFieldPart(input)
		remove[k] = m.hidden.newFieldPart(floats.ScaleTo(make([]float64, len(input)), -1, input))
	}
	sums, err := m.visible.mapRows(data, 1, m.hidden.units(), func(dst, v, field []float64) {
		m.visibleSide().field(field, v)
		whole, logNorm := m.hidden.newFieldPart(field), m.hidden.sumLogNorm(field)
		rest, logWeight := m.hidden.newFieldPart(make([]float64, len(field))), make([]float64, len(values))
		for i, value := range v {
			held := floats.NearestIdx(values, value)
			m.hidden.addFieldParts(&rest, whole, remove[i*len(values)+held])
			for k, other := range values {
				unit, activity := m.visible.encode(i, other)
				if logWeight[k] = m.visible.Bias[unit] * activity; k == held {
					logWeight[k] += logNorm
				} else {
					logWeight[k] += m.hidden.logNormOfParts(rest, add[i*len(values)+k])
				}
			}
			dst[0] += logWeight[held] - floats.LogSumExp(logWeight)
		}
	})
	if err != nil {
		return 0, err
	}
	return stat.Mean(sums.RawMatrix().Data, nil), nil
}

// mapRows returns the matrix whose rows f makes from those of data, on all cores.
func (l *layer) mapRows(data mat.Matrix, columns, scratch int, f func(dst, x, scratch []float64)) (*mat.Dense, error) {
	if err := l.checkShape(data); err != nil {
		return nil, wrap(err)
	}
	n, _ := data.Dims()
	result := mat.NewDense(n, columns, nil)
	if err := l.eachRow(data, 0, scratch, func(row int, x, space []float64) {
		f(result.RawRowView(row), x, space)
	}); err != nil {
		return nil, wrap(err)
	}
	return result, nil
}
