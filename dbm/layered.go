package dbm

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// layeredLimit bounds the parameters, so that no field overflows a float32.
const layeredLimit = 1e30

// Layered is the classical deep Boltzmann machine (Salakhutdinov and Hinton,
// "Deep Boltzmann Machines", 2009): layers x⁰ … xᴸ of units in {0, 1}, each
// coupled to its neighbours alone, with x⁰ visible and
//
//	E(x) = −Σₗ (xˡ⁻¹)ᵀWˡxˡ − Σₗ bˡ·xˡ
//
// The top layer may be a label: one variable, of which exactly one unit is on.
// Nothing restricts the weights, so unlike that of a monotone model its mean
// field can have several fixed points, and the start decides which is found.
//
// A state, for the ebm interfaces, is the binary layers from the bottom up and
// then the label as a class number. A Layered never changes, and is safe for
// concurrent use.
type Layered struct {
	layeredShape
	weights [][]float64 // weights[l] joins layers l and l+1, with a row for each unit of l
	bias    []float64
	start   []float64 // where mean field begins
	classes []float64 // the label's values
}

// layeredShape is the layout of the units, with the label as a one-hot layer.
type layeredShape struct {
	sizes []int
	first []int // of each layer, and then the number of units
	label bool
}

func newLayeredShape(sizes []int, label bool) (layeredShape, error) {
	s := layeredShape{sizes: slices.Clone(sizes), first: []int{0}, label: label}
	if len(sizes) < 2 {
		return s, fmt.Errorf("a layered model needs at least 2 layers, and has %d", len(sizes))
	}
	for l, size := range sizes {
		if size < 1 {
			return s, fmt.Errorf("layer %d has %d units; it needs at least 1", l, size)
		}
		s.first = append(s.first, s.first[l]+size)
	}
	return s, nil
}

func (s *layeredShape) top() int           { return len(s.sizes) - 1 }
func (s *layeredShape) units() int         { return s.first[len(s.sizes)] }
func (s *layeredShape) isLabel(l int) bool { return s.label && l == s.top() }

// binary returns the number of units outside the label.
func (s *layeredShape) binary() int {
	if s.label {
		return s.first[s.top()]
	}
	return s.units()
}

// dim returns the number of variables.
func (s *layeredShape) dim() int { return min(s.binary()+1, s.units()) }

// variables describes the variables as far as reading data needs.
func (s *layeredShape) variables() *layout {
	l := &layout{variables: slices.Repeat([]variable{{states: 2}}, s.dim()), label: none}
	for i := range s.sizes[0] {
		l.visible = append(l.visible, i)
	}
	if s.label {
		l.label = s.binary()
		l.variables[l.label].states = s.sizes[s.top()]
	}
	return l
}

// uniform returns the means of all units under the uniform distribution.
func (s *layeredShape) uniform() []float64 {
	means := slices.Repeat([]float64{0.5}, s.units())
	for i := s.binary(); i < len(means); i++ {
		means[i] = 1 / float64(s.sizes[s.top()])
	}
	return means
}

// allows reports whether v is a value of the label, or else of a binary unit.
func (s *layeredShape) allows(v float64, label bool) bool {
	if label {
		return v >= 0 && v < float64(s.sizes[s.top()]) && v == math.Trunc(v)
	}
	return v == 0 || v == 1
}

// remedy says what allows accepts.
func (s *layeredShape) remedy(label bool) string {
	if label {
		return fmt.Sprintf("the label must be a whole number from 0 to %d", s.sizes[s.top()]-1)
	}
	return "the units of a layered model are 0 or 1"
}

func (s *layeredShape) checkState(x []float64) error {
	if len(x) != s.dim() {
		return fmt.Errorf("a state has %d values, and this one has %d", s.dim(), len(x))
	}
	for i, v := range x {
		if !s.allows(v, i == s.binary()) {
			return fmt.Errorf("value %d of the state is %g: %s", i, v, s.remedy(i == s.binary()))
		}
	}
	return nil
}

// layeredPart returns layer l's part of x, which has an element for every unit.
func layeredPart[T any](s *layeredShape, x []T, l int) []T { return x[s.first[l]:s.first[l+1]] }

// LayeredParameters are the parameters of a Layered model.
type LayeredParameters struct {
	// Weights[l] has a row for each unit of layer l and a column for each unit
	// of layer l+1.
	Weights []mat.Matrix
	// Bias has an element for each unit, from the bottom layer up; nil means 0.
	Bias []float64
	// Label makes the top layer a label, with a unit for each class.
	Label bool
	// Start, laid out like Bias, holds the means from which mean field begins
	// by default; nil means uniform. Training leaves the units' average
	// activities here.
	Start []float64
}

// NewLayered returns the model with a copy of the given parameters.
func NewLayered(p LayeredParameters) (*Layered, error) {
	m, err := newLayered(p)
	if err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}
	return m, nil
}

func newLayered(p LayeredParameters) (*Layered, error) {
	var sizes []int
	for l, w := range p.Weights {
		if w == nil {
			return nil, fmt.Errorf("weight matrix %d is nil", l)
		}
		below, above := w.Dims()
		if l == 0 {
			sizes = []int{below}
		}
		if below != sizes[l] {
			return nil, fmt.Errorf("weight matrix %d has %d rows, but the one before it has %d columns", l, below, sizes[l])
		}
		sizes = append(sizes, above)
	}
	shape, err := newLayeredShape(sizes, p.Label)
	if err != nil {
		return nil, err
	}
	weights := make([][]float64, len(p.Weights))
	for l, w := range p.Weights {
		weights[l] = mat.DenseCopyOf(w).RawMatrix().Data
	}
	if p.Bias == nil {
		p.Bias = make([]float64, shape.units())
	}
	if p.Start == nil {
		p.Start = shape.uniform()
	}
	m := shape.model(weights, slices.Clone(p.Bias), slices.Clone(p.Start))
	if err := m.check(); err != nil {
		return nil, err
	}
	return m, nil
}

// model wraps parameters without copying or checking them.
func (s *layeredShape) model(weights [][]float64, bias, start []float64) *Layered {
	m := &Layered{layeredShape: *s, weights: weights, bias: bias, start: start}
	for class := range s.units() - s.binary() {
		m.classes = append(m.classes, float64(class))
	}
	return m
}

func (m *Layered) check() error {
	if len(m.bias) != m.units() || len(m.start) != m.units() {
		return fmt.Errorf("the layers %v have %d units, but there are %d biases and %d starting means",
			m.sizes, m.units(), len(m.bias), len(m.start))
	}
	tooLarge := func(v float64) bool { return !(math.Abs(v) <= layeredLimit) }
	for l, w := range m.weights {
		if i := slices.IndexFunc(w, tooLarge); i >= 0 {
			return fmt.Errorf("weight matrix %d holds %g in row %d, column %d; weights must lie within ±%g",
				l, w[i], i/m.sizes[l+1], i%m.sizes[l+1], layeredLimit)
		}
	}
	if i := slices.IndexFunc(m.bias, tooLarge); i >= 0 {
		return fmt.Errorf("bias %d is %g; biases must lie within ±%g", i, m.bias[i], layeredLimit)
	}
	if i := slices.IndexFunc(m.start, layeredNotMean); i >= 0 {
		return fmt.Errorf("starting mean %d is %g; it must lie in [0, 1]", i, m.start[i])
	}
	return nil
}

func layeredNotMean(v float64) bool { return !(v >= 0 && v <= 1) }

// Parameters returns a copy of the parameters.
func (m *Layered) Parameters() LayeredParameters {
	p := LayeredParameters{Bias: slices.Clone(m.bias), Label: m.label, Start: slices.Clone(m.start)}
	for l, w := range m.weights {
		p.Weights = append(p.Weights, mat.NewDense(m.sizes[l], m.sizes[l+1], slices.Clone(w)))
	}
	return p
}

// Sizes returns the number of units in each layer, from the bottom up. A label
// counts as a layer with a unit for each class.
func (m *Layered) Sizes() []int { return slices.Clone(m.sizes) }

// Dim implements ebm.Energy.
func (m *Layered) Dim() int { return m.dim() }

// Values implements ebm.Discrete.
func (m *Layered) Values(i int) []float64 {
	if i == m.binary() {
		return m.classes
	}
	return layeredBits
}

var layeredBits = []float64{0, 1}

// Energy implements ebm.Energy. It is NaN if the label is not a class.
func (m *Layered) Energy(x []float64) float64 {
	m.checkLength(x)
	if m.label && !m.allows(x[m.binary()], true) {
		return math.NaN()
	}
	var sum float64
	for l := range m.sizes {
		if m.isLabel(l) {
			return -sum - m.bias[m.binary()+int(x[m.binary()])]
		}
		for i, v := range layeredPart(&m.layeredShape, x, l) {
			if v != 0 {
				sum += v * (m.bias[m.first[l]+i] + m.fromAbove(x, l, i))
			}
		}
	}
	return -sum
}

// Delta implements ebm.Differ.
func (m *Layered) Delta(x []float64, i int, v float64) (energy, logBase float64) {
	m.checkLength(x)
	if m.label && (!m.allows(x[m.binary()], true) || i == m.binary() && !m.allows(v, true)) {
		return math.NaN(), 0
	}
	if i == m.binary() {
		return m.field(x, m.top(), int(x[i])) - m.field(x, m.top(), int(v)), 0
	}
	next, _ := slices.BinarySearch(m.first, i+1)
	return (x[i] - v) * m.field(x, next-1, i-m.first[next-1]), 0
}

func (m *Layered) checkLength(x []float64) {
	if len(x) != m.Dim() {
		panic(fmt.Sprintf("dbm: a state has %d values, and this one has %d", m.Dim(), len(x)))
	}
}

// field returns the input to unit i of layer l.
func (m *Layered) field(x []float64, l, i int) float64 {
	sum := m.bias[m.first[l]+i] + m.fromAbove(x, l, i)
	if l > 0 {
		for j, v := range layeredPart(&m.layeredShape, x, l-1) {
			sum += v * m.weights[l-1][j*m.sizes[l]+i]
		}
	}
	return sum
}

func (m *Layered) fromAbove(x []float64, l, i int) float64 {
	if l == m.top() {
		return 0
	}
	row := m.weights[l][i*m.sizes[l+1]:][:m.sizes[l+1]]
	if m.isLabel(l + 1) {
		return row[int(x[m.binary()])]
	}
	return floats.Dot(row, layeredPart(&m.layeredShape, x, l+1))
}
