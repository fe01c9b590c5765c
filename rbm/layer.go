package rbm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// Kind is the type of a layer's variables.
type Kind int

// The kinds. At most one layer may be Gaussian, and only the visible one may
// be Categorical.
const (
	Binary      Kind = iota // 0 or 1
	Spin                    // −1 or +1
	Gaussian                // any real number
	Categorical             // 0, 1, …, States−1; also known as Potts
)

var kindNames = []string{"binary", "spin", "gaussian", "categorical"}

// String returns the kind's name in lower case.
func (k Kind) String() string {
	if k < 0 || int(k) >= len(kindNames) {
		return fmt.Sprintf("Kind(%d)", int(k))
	}
	return kindNames[k]
}

// MarshalText implements encoding.TextMarshaler, for flags and JSON.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Kind) UnmarshalText(text []byte) error {
	i := slices.Index(kindNames, string(text))
	if i < 0 {
		return fmt.Errorf("unknown kind of layer %q; choose one of %v", text, kindNames)
	}
	*k = Kind(i)
	return nil
}

// Layer describes one side of a model.
//
// A variable is one column of data. A unit has a bias and a weight to each unit
// of the other layer. The two are the same, except that categorical variable i
// has States one-hot units, from i·States on.
type Layer struct {
	Kind Kind
	// Bias has one element a unit.
	Bias []float64
	// Scale holds each Gaussian unit's standard deviation given the other
	// layer; nil means 1.
	Scale []float64
	// States is the number of values of a categorical variable; 0 means the
	// length of Alphabet.
	States int
	// Alphabet optionally names the categorical states, a letter each. It is
	// saved with the model.
	Alphabet string
}

func (l Layer) clone() Layer {
	l.Bias, l.Scale = slices.Clone(l.Bias), slices.Clone(l.Scale)
	return l
}

// layer is a checked Layer.
type layer struct {
	Layer
	unitKind
	// width is the number of units of a variable.
	width, variables int
}

// newLayer checks l and takes over its slices.
func newLayer(name string, l Layer) (*layer, error) {
	fail := func(format string, args ...any) (*layer, error) {
		return nil, fmt.Errorf("the %s layer %s", name, fmt.Sprintf(format, args...))
	}
	switch {
	case len(l.Bias) == 0:
		return fail("has no units")
	case l.Kind != Gaussian && l.Scale != nil:
		return fail("is %v, so it cannot have scales", l.Kind)
	case l.Kind != Categorical && (l.States != 0 || l.Alphabet != ""):
		return fail("is %v, so it cannot have States or an Alphabet", l.Kind)
	}
	if i := valid.IndexNotFinite(l.Bias); i >= 0 {
		return fail("has the bias %g at unit %d", l.Bias[i], i)
	}
	var kind unitKind
	switch l.Kind {
	case Binary:
		kind = binaryKind
	case Spin:
		kind = spinKind
	case Gaussian:
		if l.Scale == nil {
			l.Scale = slices.Repeat([]float64{1}, len(l.Bias))
		}
		if len(l.Scale) != len(l.Bias) {
			return fail("has %d scales for %d units", len(l.Scale), len(l.Bias))
		}
		for i, s := range l.Scale {
			if !(s > 0) || math.IsInf(s, 1) {
				return fail("has the scale %g at unit %d; it must be positive and finite", s, i)
			}
		}
		kind = gaussian{l.Scale}
	case Categorical:
		letters := utf8.RuneCountInString(l.Alphabet)
		switch l.States = cmp.Or(l.States, letters); {
		case l.States < 2:
			return fail("has %d States; a categorical variable needs at least 2", l.States)
		case !utf8.ValidString(l.Alphabet):
			return fail("has the alphabet %q, which is not UTF-8", l.Alphabet)
		case letters != 0 && letters != l.States:
			return fail("has %d States, but %d letters in its alphabet", l.States, letters)
		case len(l.Bias)%l.States != 0:
			return fail("has %d units, which is no multiple of its %d States", len(l.Bias), l.States)
		}
		kind = newCategorical(l.States)
	default:
		return fail("is of the unknown kind %v", l.Kind)
	}
	width := max(l.States, 1)
	return &layer{Layer: l, unitKind: kind, width: width, variables: len(l.Bias) / width}, nil
}

func (l *layer) units() int { return len(l.Bias) }

func (l *layer) discrete() bool { return l.values() != nil }

// of returns the part of a slice over units that belongs to variable i.
func (l *layer) of(x []float64, i int) []float64 { return x[i*l.width : (i+1)*l.width] }

// selfEnergy returns the layer's own part of the energy, Q(x) − bias·x.
func (l *layer) selfEnergy(x []float64) float64 {
	var e float64
	for i, value := range x {
		unit, activity := l.encode(i, value)
		e += l.quadratic(i, value) - l.Bias[unit]*activity
	}
	return e
}

// sumLogNorm returns the sum of all variables' log normalisers in a field.
func (l *layer) sumLogNorm(field []float64) float64 {
	var sum float64
	for i := range l.variables {
		sum += l.logNorm(i, l.of(field, i))
	}
	return sum
}

// means stores the mean of every unit in dst, which may be field.
func (l *layer) means(dst, field []float64) {
	for i := range l.variables {
		l.mean(l.of(dst, i), i, l.of(field, i))
	}
}

// activities stores in dst the units' values in state x.
func (l *layer) activities(dst, x []float64) {
	clear(dst)
	for i, value := range x {
		unit, activity := l.encode(i, value)
		dst[unit] = activity
	}
}
