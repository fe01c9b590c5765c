package core

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/simd"
	"github.com/boltzmann/boltzmann/rbm/internal/units"
)

// Given returns the model of the visible variables at which missing is 1, of which there
// must be some, when the others have their values in v.
func (m *Model) Given(v, missing []float64) (*Model, error) {
	var (
		segments []units.Description
		weights  []float64
	)
	hidden := m.Hidden.Clone()
	for k, whole := range m.Visible.Describe() {
		s, part := m.Visible.Segments[k], whole
		part.Bias, part.Scale = nil, nil
		for i, flag := range s.Columns(missing) {
			if flag == 0 {
				unit, activity := m.Visible.Encode(s.FirstVariable+i, s.Columns(v)[i])
				simd.AddScaled(hidden.Bias, hidden.Bias, activity, m.Weights.RawRowView(unit))
				continue
			}
			if part.Bias = append(part.Bias, s.Of(m.Visible.Bias, i)...); whole.Scale != nil {
				part.Scale = append(part.Scale, whole.Scale[i])
			}
			for unit := range s.Width {
				weights = append(weights, m.Weights.RawRowView(s.FirstUnit+i*s.Width+unit)...)
			}
		}
		if part.Bias != nil {
			segments = append(segments, part)
		}
	}
	visible, err := units.NewLayer(units.Visible, segments...)
	if err != nil {
		return nil, err
	}
	return m.Derive(visible, hidden, mat.NewDense(visible.Units(), hidden.Units(), weights))
}

// StatesGiven returns the number of states in an exact sum over the model that Given returns.
func (m *Model) StatesGiven(missing []float64) float64 {
	return min(states(m.Visible, missing), states(m.Hidden, nil))
}

// states counts those of the variables at which chosen is 1, or of all if it is nil.
func states(l *units.Layer, chosen []float64) float64 {
	count := 1.0
	for i := range l.Variables {
		if chosen != nil && chosen[i] == 0 {
			continue
		}
		if l.Values(i) == nil {
			return math.Inf(1)
		}
		count *= float64(len(l.Values(i)))
	}
	return count
}
