package units

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// Description is a segment as users and files give it. Its fields are those of
// rbm.Layer, and Kind is an index of [Families].
type Description struct {
	Kind        int
	Bias, Scale []float64
	States      int
	Alphabet    string

	NegativeScale, Threshold []float64
}

// Select returns the description of some variables, each of which is one unit.
func (d Description) Select(which []int) Description {
	for _, p := range append(d.potential(), parameter{values: &d.Bias, used: true}) {
		if all := *p.values; p.used {
			*p.values = nil
			for _, unit := range which {
				*p.values = append(*p.values, all[unit])
			}
		}
	}
	return d
}

// Segment is a run of variables of one kind.
type Segment struct {
	Kind
	*Family
	// FirstVariable and FirstUnit give its place in the layer.
	FirstVariable, FirstUnit int
	// Width is the number of units of each of its Variables. A single unit's activity
	// is the variable's value, and several units are a one-hot code of it.
	Variables, Width int
}

// EndUnit returns the number of the first unit after the segment.
func (s *Segment) EndUnit() int { return s.FirstUnit + s.Variables*s.Width }

// Columns returns the segment's part of a slice over the layer's variables.
func (s *Segment) Columns(x []float64) []float64 { return x[s.FirstVariable:][:s.Variables] }

// Units returns the segment's part of a slice over the layer's units.
func (s *Segment) Units(x []float64) []float64 { return x[s.FirstUnit:s.EndUnit()] }

// Of returns the part of a slice over the layer's units that belongs to the
// segment's variable i.
func (s *Segment) Of(x []float64, i int) []float64 { return x[s.FirstUnit+i*s.Width:][:s.Width] }

func (s *Segment) encode(i int, value float64) (unit int, activity float64) {
	if s.Width == 1 {
		return s.FirstUnit + i, value
	}
	return s.FirstUnit + i*s.Width + int(value), 1
}

// Layer is one side of a model. A variable is a column of data. A unit has a bias,
// and a weight to each unit of the other layer.
type Layer struct {
	Segments  []*Segment
	Bias      []float64
	Variables int
	// segmentOf holds the index of each variable's segment.
	segmentOf []int32
}

// The names of the layers, in messages and files.
const (
	Visible = "visible"
	Hidden  = "hidden"
)

// NewLayer checks the descriptions of a layer's segments, and copies them. Its
// name is [Visible] or [Hidden].
func NewLayer(name string, segments ...Description) (*Layer, error) {
	if name != Visible && len(segments) > 1 {
		return nil, fmt.Errorf("the %s layer is mixed, which only the visible layer can be", name)
	}
	l := new(Layer)
	for _, d := range segments {
		if err := l.add(name, d); err != nil {
			return nil, fmt.Errorf("the %s layer %w", name, err)
		}
	}
	return l, nil
}

func (l *Layer) add(name string, d Description) error {
	if d.Kind < 0 || d.Kind >= len(Families) {
		return fmt.Errorf("is of the unknown kind %d", d.Kind)
	}
	family := Families[d.Kind]
	switch {
	case family.VisibleOnly && name != Visible:
		return fmt.Errorf("is %s, which only the visible layer can be", family.Name)
	case family.HiddenOnly && name != Hidden:
		return fmt.Errorf("is %s, which only the hidden layer can be", family.Name)
	case (d.NegativeScale != nil || d.Threshold != nil) && !family.HasSides:
		return fmt.Errorf("is %s, so it cannot have a NegativeScale or a Threshold", family.Name)
	case len(d.Bias) == 0:
		return errors.New("has no units")
	case d.Scale != nil && !family.HasScale:
		return fmt.Errorf("is %s, so it cannot have scales", family.Name)
	case (d.States != 0 || d.Alphabet != "") && !family.HasStates:
		return fmt.Errorf("is %s, so it cannot have States or an Alphabet", family.Name)
	}
	if i := valid.IndexNotFinite(d.Bias); i >= 0 {
		return fmt.Errorf("has the bias %g at unit %d", d.Bias[i], l.Units()+i)
	}
	kind, err := family.build(&d)
	if err != nil {
		return err
	}
	width := max(d.States, 1)
	s := &Segment{kind, family, l.Variables, l.Units(), len(d.Bias) / width, width}
	l.segmentOf = append(l.segmentOf, slices.Repeat([]int32{int32(len(l.Segments))}, s.Variables)...)
	l.Segments, l.Bias, l.Variables = append(l.Segments, s), append(l.Bias, d.Bias...), l.Variables+s.Variables

	gain, offset := l.Coding()
	if g, o := kind.Coding(); g != gain || o != offset {
		return fmt.Errorf("cannot hold both %s and %s variables, whose values are coded differently; code spins as 0 and 1, and make them binary", l.Segments[0].Name, family.Name)
	}
	return nil
}

// Describe returns copies of the segments' descriptions.
func (l *Layer) Describe() []Description {
	all := make([]Description, len(l.Segments))
	for k, s := range l.Segments {
		all[k] = Description{Kind: slices.Index(Families, s.Family), Bias: slices.Clone(s.Units(l.Bias))}
		s.Describe(&all[k])
	}
	return all
}

// Clone returns a layer whose biases and segments may be changed.
func (l *Layer) Clone() *Layer {
	c := &Layer{slices.Clone(l.Segments), slices.Clone(l.Bias), l.Variables, l.segmentOf}
	for k, s := range c.Segments {
		c.Segments[k] = new(*s)
	}
	return c
}

// Tempered returns the layer whose own energy is beta times that of l.
func (l *Layer) Tempered(beta float64) *Layer {
	c := l.Clone()
	floats.Scale(beta, c.Bias)
	for _, s := range c.Segments {
		s.Kind = s.Tempered(beta)
	}
	return c
}

// Units returns the number of units.
func (l *Layer) Units() int { return len(l.Bias) }

// Kinds names the segments' kinds, with commas between them.
func (l *Layer) Kinds() string {
	names := l.Segments[0].Name
	for _, s := range l.Segments[1:] {
		names += "," + s.Name
	}
	return names
}

// any reports whether some segment has a property.
func (l *Layer) any(property func(*Segment) bool) bool {
	return slices.ContainsFunc(l.Segments, property)
}

// Discrete reports whether every variable has a finite list of values.
func (l *Layer) Discrete() bool { return !l.any(func(s *Segment) bool { return s.Values() == nil }) }

// Unbounded reports whether some variable's values are unbounded.
func (l *Layer) Unbounded() bool { return l.any(func(s *Segment) bool { return s.Unbounded }) }

// Affine yields the segments whose kind is [Affine].
func (l *Layer) Affine() iter.Seq2[*Segment, Affine] {
	return func(yield func(*Segment, Affine) bool) {
		for _, s := range l.Segments {
			if kind, ok := s.Kind.(Affine); ok && !yield(s, kind) {
				return
			}
		}
	}
}

// twoState reports whether every variable is one unit with two values.
func (l *Layer) twoState() bool {
	return !l.any(func(s *Segment) bool { return s.Width != 1 || len(s.Values()) != 2 })
}

// Coding is [Kind.Coding], which is the same in all segments.
func (l *Layer) Coding() (gain, offset float64) { return l.Segments[0].Coding() }

// Locate returns the segment of variable i, and the variable's number in it.
func (l *Layer) Locate(i int) (*Segment, int) {
	s := l.Segments[l.segmentOf[i]]
	return s, i - s.FirstVariable
}

// VariableOfUnits returns the variable to which each unit belongs.
func (l *Layer) VariableOfUnits() (variables []int) {
	for _, s := range l.Segments {
		for unit := range s.Variables * s.Width {
			variables = append(variables, s.FirstVariable+unit/s.Width)
		}
	}
	return variables
}

// Values is [Kind.Values] of variable i.
func (l *Layer) Values(i int) []float64 { return l.Segments[l.segmentOf[i]].Values() }

// Encode returns the one unit that can be non-zero when variable i has the given
// value, and that unit's activity.
func (l *Layer) Encode(i int, value float64) (unit int, activity float64) {
	s, i := l.Locate(i)
	return s.encode(i, value)
}

// Active yields the unit and the activity of each variable of state x, as Encode gives them.
func (l *Layer) Active(x []float64) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		for _, s := range l.Segments {
			for i, value := range s.Columns(x) {
				if !yield(s.encode(i, value)) {
					return
				}
			}
		}
	}
}

// Potential is [Kind.Potential] of variable i.
func (l *Layer) Potential(i int, value float64) float64 {
	s, i := l.Locate(i)
	return s.Potential(i, value)
}

// Mode returns the value of variable i that best stands for the means of the
// layer's units.
func (l *Layer) Mode(i int, mean []float64) float64 {
	s, i := l.Locate(i)
	return s.Mode(s.Of(mean, i))
}

// Energy returns the layer's own part of the energy, potential − bias·activity.
func (l *Layer) Energy(x []float64) (energy float64) {
	for _, s := range l.Segments {
		_, discrete := s.Kind.(Discrete)
		for i, value := range s.Columns(x) {
			unit, activity := s.encode(i, value)
			if energy -= l.Bias[unit] * activity; !discrete {
				energy += s.Potential(i, value)
			}
		}
	}
	return energy
}

// LogNorm returns the sum of all variables' log normalisers in a field.
func (l *Layer) LogNorm(field []float64) (sum float64) {
	for _, s := range l.Segments {
		for i := range s.Variables {
			sum += s.LogNorm(i, s.Of(field, i))
		}
	}
	return sum
}

// Means stores the mean of every unit in dst, which may be field.
func (l *Layer) Means(dst, field []float64) {
	for _, s := range l.Segments {
		for i := range s.Variables {
			s.Mean(s.Of(dst, i), i, s.Of(field, i))
		}
	}
}

// Activities stores in dst the units' values in state x.
func (l *Layer) Activities(dst, x []float64) {
	clear(dst)
	for unit, activity := range l.Active(x) {
		dst[unit] = activity
	}
}
