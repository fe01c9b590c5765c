package thermo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// SetPointSettings are the constants of a [SetPoint] thermostat.
type SetPointSettings struct {
	// Target is the flip rate r* to hold, in (0, 1). It has no default, since
	// it depends on the model: try 0.1 to 0.15 for a small RBM. Too low a
	// target does nothing, and too high a one blurs the model.
	Target float64
	// Gain is η; 0 means 0.05.
	Gain float64
	// Start is the first temperature; 0 means 1, or the nearer bound if 1 is
	// outside them.
	Start float64
	// Min and Max bound the temperature; 0 means 1 and 1e3. With Min = 1 the
	// thermostat does nothing until the flip rate falls below the target.
	Min, Max float64
}

// SetPoint holds the flip rate r at a target r*. Each update does
//
//	λ ← clamp(λ + η·(1 − r/r*), log Min, log Max)
//	T = e^λ
//
// Clamping λ itself lets T leave a bound as soon as r crosses the target. For
// a fixed model with s = dr/dλ, the resting point is stable if and only if
// 0 < η·s/r* < 2.
//
// In training it buys tolerance of too large a learning rate, not a better
// optimum: it acts as a decaying rate and a shrinkage of the weights, and a
// well-chosen schedule at a fixed temperature does as well or better. T does
// not settle there, since learning keeps sharpening the model: T and the raw
// weights grow together until T reaches Max.
type SetPoint struct {
	settings SetPointSettings
	lambda   float64
}

// NewSetPoint returns a set-point thermostat.
func NewSetPoint(s SetPointSettings) (*SetPoint, error) {
	if s.Target == 0 || s.Target == 1 {
		return nil, errors.New("thermo: a set-point thermostat needs a Target flip rate strictly between 0 and 1, such as 0.1")
	}
	s.Gain = cmp.Or(s.Gain, 0.05)
	s.Min = cmp.Or(s.Min, 1)
	s.Max = cmp.Or(s.Max, 1e3)
	p := &SetPoint{settings: s}
	if err := cmp.Or(p.record().checkSettings(), checkBounds(s.Min, s.Max)); err != nil {
		return nil, err
	}
	start := cmp.Or(s.Start, min(max(1, s.Min), s.Max))
	if start < s.Min || start > s.Max {
		return nil, fmt.Errorf("thermo: Start is %g; it must lie between Min (%g) and Max (%g)", start, s.Min, s.Max)
	}
	p.settings.Start, p.lambda = start, math.Log(start)
	return p, nil
}

// Temperature returns the current temperature.
func (p *SetPoint) Temperature() float64 {
	// Rounding can carry exp(log bound) just past the bound.
	return min(max(math.Exp(p.lambda), p.settings.Min), p.settings.Max)
}

// Update applies the rule once. After an error the state is unchanged.
func (p *SetPoint) Update(o Observation) error {
	if err := o.check(); err != nil {
		return err
	}
	s := p.settings
	p.lambda = min(max(p.lambda+s.Gain*(1-o.Flip/s.Target), math.Log(s.Min)), math.Log(s.Max))
	return nil
}

// MarshalBinary saves the state, with the kind and settings that it belongs to.
func (p *SetPoint) MarshalBinary() ([]byte, error) { return p.record().marshal(), nil }

// UnmarshalBinary restores a state saved by a set-point thermostat with the
// same settings. After an error the state is unchanged.
func (p *SetPoint) UnmarshalBinary(data []byte) error { return p.record().unmarshal(data) }

func (p *SetPoint) record() record {
	s := p.settings
	return record{
		kind: "set-point",
		settings: []setting{
			{"Target", s.Target, 1},
			{"Gain", s.Gain, unbounded},
			{"Start", s.Start, unbounded},
			{"Min", s.Min, unbounded},
			{"Max", s.Max, unbounded},
		},
		state: []variable{{"λ", &p.lambda, -unbounded, unbounded}},
	}
}
