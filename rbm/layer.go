package rbm

import (
	"fmt"
	"slices"

	"github.com/boltzmann/boltzmann/rbm/internal/units"
)

// Kind is the type of a layer's variables.
type Kind int

// The kinds. Only the visible layer may be Categorical, and only the hidden one ReLU
// or DoubleReLU. At least one of the two layers must be discrete.
const (
	Binary      Kind = iota // 0 or 1
	Spin                    // −1 or +1
	Gaussian                // any real number
	Categorical             // 0, 1, …, States−1; also known as Potts
	ReLU                    // any number from 0 up: a Gaussian unit cut off at 0
	DoubleReLU              // any real number, with a Gaussian piece on each side of 0; "drelu" in text
)

// Mixed is the kind of a visible layer whose variables differ in kind or in their
// number of states. Its Columns describe them.
const Mixed Kind = -1

// String returns the kind's name in lower case.
func (k Kind) String() string {
	if k == Mixed {
		return "mixed"
	}
	if k < 0 || int(k) >= len(units.Families) {
		return fmt.Sprintf("Kind(%d)", int(k))
	}
	return units.Families[k].Name
}

// MarshalText implements encoding.TextMarshaler, for flags and JSON.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Kind) UnmarshalText(text []byte) error {
	if string(text) == Mixed.String() {
		*k = Mixed
		return nil
	}
	kind, err := units.FindKind(string(text))
	if err == nil {
		*k = Kind(kind)
	}
	return err
}

// Layer describes one side of a model.
//
// A variable is one column of data. A unit has a bias and a weight to each unit
// of the other layer. The two are the same, except that a categorical variable has
// States one-hot units. The units are in the order of their variables.
type Layer struct {
	Kind Kind
	// Bias has one element a unit.
	Bias []float64
	// Scale holds each Gaussian unit's standard deviation given the other
	// layer; nil means 1. For a ReLU or DoubleReLU unit it is that of the Gaussian
	// piece above 0. A Mixed layer has a scale for each of its Gaussian columns.
	Scale []float64
	// States is the number of values of a categorical variable; 0 means the
	// length of Alphabet.
	States int
	// Alphabet optionally names the categorical states, a letter each. It is
	// saved with the model.
	Alphabet string
	// NegativeScale is the scale of each DoubleReLU unit below 0; nil means Scale.
	NegativeScale []float64
	// Threshold adds Threshold·|h| to the energy of each DoubleReLU unit h; nil means
	// 0. A positive one keeps the unit near 0 in weaker fields, and a negative one
	// gives it two peaks.
	Threshold []float64
	// Columns describes each variable of a Mixed layer. With it, Kind may be left 0.
	Columns []Column
}

// Column is one variable of a [Mixed] layer.
type Column struct {
	// Kind is Binary, Categorical or Gaussian.
	Kind Kind
	// States is the number of values of a categorical variable.
	States int
}

// build checks l and copies it. The name is units.Visible or units.Hidden.
func (l Layer) build(name string) (*units.Layer, error) {
	d := units.Description{
		Kind: int(l.Kind), Bias: l.Bias, Scale: l.Scale, States: l.States, Alphabet: l.Alphabet, NegativeScale: l.NegativeScale, Threshold: l.Threshold,
	}
	if l.Kind != Mixed && l.Columns == nil {
		return units.NewLayer(name, d)
	}
	if l.Kind != Mixed && l.Kind != 0 {
		return nil, fmt.Errorf("the %s layer is %v, and has Columns; leave the kind alone, or make it rbm.Mixed", name, l.Kind)
	}
	return units.NewMixedLayer(name, d, len(l.Columns), func(i int) (kind, states int) { return int(l.Columns[i].Kind), l.Columns[i].States })
}

// describe reverses build. A layer whose columns are all alike is not Mixed.
func describe(l *units.Layer) Layer {
	segments := l.Describe()
	if d := segments[0]; len(segments) == 1 {
		return Layer{Kind(d.Kind), d.Bias, d.Scale, d.States, d.Alphabet, d.NegativeScale, d.Threshold, nil}
	}
	mixed := Layer{Kind: Mixed}
	for k, d := range segments {
		mixed.Bias, mixed.Scale = append(mixed.Bias, d.Bias...), append(mixed.Scale, d.Scale...)
		mixed.Columns = append(mixed.Columns, slices.Repeat([]Column{{Kind(d.Kind), d.States}}, l.Segments[k].Variables)...)
	}
	return mixed
}
