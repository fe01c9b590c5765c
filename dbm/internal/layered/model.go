// Package layered is the numerical engine of dbm.Layered: its mean field, its
// block Gibbs sampler and its training. Package dbm documents the mathematics and
// checks the settings.
package layered

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// maxParameter bounds the parameters, so that no field overflows a float32.
const maxParameter = 1e30

// Model is a shape with its parameters. It never changes.
type Model struct {
	*Shape
	weights [][]float64 // weights[l] joins layers l and l+1, with a row for each unit of l
	bias    []float64
	start   []float64 // where mean field begins
}

// Parameters are those of dbm.LayeredParameters.
type Parameters struct {
	Weights []mat.Matrix
	Bias    []float64
	Label   bool
	Start   []float64
}

// NewModel returns the model with a copy of the given parameters.
func NewModel(p Parameters) (*Model, error) {
	var sizes []int
	for l, w := range p.Weights {
		if valid.IsNil(w) {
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
	shape, err := NewShape(sizes, p.Label)
	if err != nil {
		return nil, err
	}
	weights := make([][]float64, len(p.Weights))
	for l, w := range p.Weights {
		weights[l] = mat.DenseCopyOf(w).RawMatrix().Data
	}
	if p.Bias == nil {
		p.Bias = make([]float64, shape.Units())
	}
	if p.Start == nil {
		p.Start = shape.uniform()
	}
	m := &Model{Shape: shape, weights: weights, bias: slices.Clone(p.Bias), start: slices.Clone(p.Start)}
	return m, m.check()
}

func (m *Model) check() error {
	if len(m.bias) != m.Units() || len(m.start) != m.Units() {
		return fmt.Errorf("the layers %v have %d units, but there are %d biases and %d starting means",
			m.Sizes, m.Units(), len(m.bias), len(m.start))
	}
	tooLarge := func(v float64) bool { return !(math.Abs(v) <= maxParameter) }
	for l, w := range m.weights {
		if i := slices.IndexFunc(w, tooLarge); i >= 0 {
			return fmt.Errorf("weight matrix %d holds %g in row %d, column %d; weights must lie within ±%g",
				l, w[i], i/m.Sizes[l+1], i%m.Sizes[l+1], maxParameter)
		}
	}
	if i := slices.IndexFunc(m.bias, tooLarge); i >= 0 {
		return fmt.Errorf("bias %d is %g; biases must lie within ±%g", i, m.bias[i], maxParameter)
	}
	if i := slices.IndexFunc(m.start, func(v float64) bool { return !(v >= 0 && v <= 1) }); i >= 0 {
		return fmt.Errorf("starting mean %d is %g; it must lie in [0, 1]", i, m.start[i])
	}
	return nil
}

// Parameters returns a copy of the parameters.
func (m *Model) Parameters() Parameters {
	p := Parameters{Bias: slices.Clone(m.bias), Label: m.hasLabel(), Start: slices.Clone(m.start)}
	for l, w := range m.weights {
		p.Weights = append(p.Weights, mat.NewDense(m.Sizes[l], m.Sizes[l+1], slices.Clone(w)))
	}
	return p
}

// Energy implements ebm.Energy. It is NaN if the label is not a class.
func (m *Model) Energy(x []float64) float64 {
	m.MustFit(x)
	if m.hasLabel() && !m.Allows(m.Label, x[m.Label]) {
		return math.NaN()
	}
	var sum float64
	for l := range m.Sizes {
		if m.isLabel(l) {
			return -sum - m.bias[m.Label+int(x[m.Label])]
		}
		for i, v := range part(m.Shape, x, l) {
			if v != 0 {
				sum += v * (m.bias[m.first[l]+i] + m.fromAbove(x, l, i))
			}
		}
	}
	return -sum
}

// Delta returns the change in energy from setting x[i] = v.
func (m *Model) Delta(x []float64, i int, v float64) float64 {
	m.MustFit(x)
	if m.hasLabel() && (!m.Allows(m.Label, x[m.Label]) || i == m.Label && !m.Allows(i, v)) {
		return math.NaN()
	}
	if i == m.Label {
		return m.field(x, m.top(), int(x[i])) - m.field(x, m.top(), int(v))
	}
	l, unit := m.locate(i)
	return (x[i] - v) * m.field(x, l, unit)
}

// field returns the input to unit i of layer l.
func (m *Model) field(x []float64, l, i int) float64 {
	sum := m.bias[m.first[l]+i] + m.fromAbove(x, l, i)
	if l > 0 {
		for j, v := range part(m.Shape, x, l-1) {
			sum += v * m.weights[l-1][j*m.Sizes[l]+i]
		}
	}
	return sum
}

func (m *Model) fromAbove(x []float64, l, i int) float64 {
	if l == m.top() {
		return 0
	}
	row := m.weights[l][i*m.Sizes[l+1]:][:m.Sizes[l+1]]
	if m.isLabel(l + 1) {
		return row[int(x[m.Label])]
	}
	return floats.Dot(row, part(m.Shape, x, l+1))
}
