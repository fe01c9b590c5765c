package rbm

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/simd"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// Model is a restricted Boltzmann machine. It never changes once made, so it is
// safe for concurrent use.
//
// As an [ebm.Energy], its state is the visible variables followed by the hidden
// ones. Methods that take one state panic if its length is wrong and do not
// check its values; those that take a matrix check both and return an error.
type Model struct {
	visible, hidden *layer
	weights         *mat.Dense // visible × hidden units
	level           isa.Level

	// Made on first use.
	transposed  func() *mat.Dense
	packed      func() (*packed, error)
	ownBaseRate func() ([]float64, error)
}

var _ interface {
	ebm.Energy
	ebm.Discrete
	ebm.Differ
	ebm.Kernel
} = (*Model)(nil)

// New returns the model with copies of the given layers and weights. The
// weights have a row for each visible unit and a column for each hidden one;
// nil means all 0.
func New(visible, hidden Layer, weights mat.Matrix) (*Model, error) {
	var w *mat.Dense
	if weights != nil {
		if rows, columns := weights.Dims(); rows == 0 || columns == 0 {
			return nil, errors.New("rbm: the weight matrix is empty")
		}
		w = mat.DenseCopyOf(weights)
	}
	m, err := newModel(visible.clone(), hidden.clone(), w)
	return m, wrap(err)
}

// newModel takes over its arguments.
func newModel(visible, hidden Layer, w *mat.Dense) (*Model, error) {
	if hidden.Kind == Categorical {
		return nil, errors.New("only the visible layer can be categorical")
	}
	m := &Model{level: isa.Best()}
	var err error
	if m.visible, err = newLayer("visible", visible); err != nil {
		return nil, err
	}
	if m.hidden, err = newLayer("hidden", hidden); err != nil {
		return nil, err
	}
	if visible.Kind == Gaussian && hidden.Kind == Gaussian {
		return nil, errors.New("two Gaussian layers may have no normaliser; make one of them binary or spin")
	}
	if w == nil {
		w = mat.NewDense(m.visible.units(), m.hidden.units(), nil)
	}
	if rows, columns := w.Dims(); rows != m.visible.units() || columns != m.hidden.units() {
		return nil, fmt.Errorf("the weights are %d × %d, and the biases ask for %d × %d (visible × hidden)",
			rows, columns, m.visible.units(), m.hidden.units())
	}
	if k := valid.IndexNotFinite(w.RawMatrix().Data); k >= 0 {
		i, j := k/m.hidden.units(), k%m.hidden.units()
		return nil, fmt.Errorf("the weight of visible unit %d and hidden unit %d is %g", i, j, w.At(i, j))
	}
	m.weights = w
	m.transposed = sync.OnceValue(func() *mat.Dense { return mat.DenseCopyOf(w.T()) })
	m.packed = sync.OnceValues(m.pack)
	m.ownBaseRate = sync.OnceValues(m.findBaseRate)
	return m, nil
}

// wrap names the package in an error that leaves it.
func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("rbm: %w", err)
}

// InstructionSet names the vector instructions that sampling and training use on this
// machine: "avx512", "avx2", "neon" or "portable". Results are bit-identical
// between machines with the same instruction set and architecture.
func InstructionSet() string { return isa.Best().String() }

// Dims returns the numbers of visible and of hidden variables.
func (m *Model) Dims() (visible, hidden int) { return m.visible.variables, m.hidden.variables }

// Visible returns a copy of the visible layer.
func (m *Model) Visible() Layer { return m.visible.clone() }

// Hidden returns a copy of the hidden layer.
func (m *Model) Hidden() Layer { return m.hidden.clone() }

// Weights returns a copy of the weights, with a row for each visible unit.
func (m *Model) Weights() *mat.Dense { return mat.DenseCopyOf(m.weights) }

// Dim implements [ebm.Energy].
func (m *Model) Dim() int { return m.visible.variables + m.hidden.variables }

// Energy implements [ebm.Energy].
func (m *Model) Energy(x []float64) float64 {
	mustHaveLength(x, m.Dim())
	v, h := x[:m.visible.variables], x[m.visible.variables:]
	e := m.visible.selfEnergy(v) + m.hidden.selfEnergy(h)
	for i, value := range v {
		if unit, activity := m.visible.encode(i, value); activity != 0 {
			e -= activity * floats.Dot(m.weights.RawRowView(unit), h)
		}
	}
	return e
}

// Values implements [ebm.Discrete].
func (m *Model) Values(i int) []float64 {
	if i < m.visible.variables {
		return m.visible.values()
	}
	return m.hidden.values()
}

// Delta implements [ebm.Differ].
func (m *Model) Delta(x []float64, i int, value float64) (energy, logBase float64) {
	mustHaveLength(x, m.Dim())
	old, n := x[i], m.visible.variables
	s, other := m.visibleSide(), x[n:]
	if i >= n {
		s, other, i = m.hiddenSide(), x[:n], i-n
	}
	local := func(value float64) float64 {
		unit, activity := s.own.encode(i, value)
		field, row := s.own.Bias[unit], s.weights.RawRowView(unit)
		for j, y := range other {
			otherUnit, otherActivity := s.other.encode(j, y)
			field += row[otherUnit] * otherActivity
		}
		return s.own.quadratic(i, value) - field*activity
	}
	return local(value) - local(old), 0
}

// FreeEnergy returns f(v), which is −log p(v) − log Z. For the dimensionless
// free energy at another temperature, use [Model.Tempered]; in units of energy
// it is T times that.
func (m *Model) FreeEnergy(v []float64) float64 {
	return m.visibleSide().freeEnergy(make([]float64, m.hidden.units()), v)
}

// HiddenFreeEnergy returns f(h), which is −log p(h) − log Z.
func (m *Model) HiddenFreeEnergy(h []float64) float64 {
	return m.hiddenSide().freeEnergy(make([]float64, m.visible.units()), h)
}

// DrawHidden returns a draw from p(h | v).
func (m *Model) DrawHidden(v []float64, src rand.Source) []float64 {
	return m.visibleSide().drawOther(v, src)
}

// DrawVisible returns a draw from p(v | h).
func (m *Model) DrawVisible(h []float64, src rand.Source) []float64 {
	return m.hiddenSide().drawOther(h, src)
}

// Tempered returns the model whose energy is beta times that of m, so that its
// distribution is that of m at temperature 1/beta.
func (m *Model) Tempered(beta float64) (*Model, error) {
	if err := m.checkBeta(beta); err != nil {
		return nil, wrap(err)
	}
	w := m.Weights()
	w.Scale(beta, w)
	tempered, err := m.derive(m.visible.tempered(beta), m.hidden.tempered(beta), w)
	return tempered, wrap(err)
}

// ZeroSum returns the same distribution in the zero-sum gauge: the biases of
// each categorical variable sum to 0 over its states, and so do its weights to
// each hidden unit. That makes them comparable between models. Energies and
// log Z move by a constant. Any other model is returned as it is.
func (m *Model) ZeroSum() *Model {
	if m.visible.width == 1 {
		return m
	}
	visible, hidden, w := m.Visible(), m.Hidden(), m.Weights()
	states, mean := m.visible.width, make([]float64, m.hidden.units())
	for i := range m.visible.variables {
		bias := m.visible.of(visible.Bias, i)
		floats.AddConst(-floats.Sum(bias)/float64(states), bias)
		clear(mean)
		for k := range states {
			floats.AddScaled(mean, 1/float64(states), w.RawRowView(i*states+k))
		}
		for k := range states {
			floats.Sub(w.RawRowView(i*states+k), mean)
		}
		floats.Add(hidden.Bias, mean)
	}
	gauged, err := m.derive(visible, hidden, w)
	if err != nil {
		return m // the sums overflow, and no gauge can help
	}
	return gauged
}

// derive returns a model with other parameters on the same kernel level.
func (m *Model) derive(visible, hidden Layer, w *mat.Dense) (*Model, error) {
	derived, err := newModel(visible, hidden, w)
	if err == nil {
		derived.level = m.level
	}
	return derived, err
}

func (m *Model) checkBeta(beta float64) error {
	if err := valid.NotNegative("β", beta); err != nil {
		return err
	}
	if float32(beta) == 0 && (!m.visible.discrete() || !m.hidden.discrete()) {
		return errors.New("a Gaussian layer has no normaliser at β = 0; start the ladder above 0, or use Model.BaseRateLadder")
	}
	return nil
}

func (l Layer) tempered(beta float64) Layer {
	l = l.clone()
	floats.Scale(beta, l.Bias)
	floats.Scale(1/math.Sqrt(beta), l.Scale)
	return l
}

// side is a model seen from one layer, so that nothing is written twice.
type side struct {
	own, other *layer
	weights    *mat.Dense // own × other units
}

func (m *Model) visibleSide() side { return side{m.visible, m.hidden, m.weights} }
func (m *Model) hiddenSide() side  { return side{m.hidden, m.visible, m.transposed()} }

// field stores in dst the other layer's field in state x.
func (s side) field(dst, x []float64) {
	mustHaveLength(x, s.own.variables)
	copy(dst, s.other.Bias)
	s.addInput(dst, x, 0)
}

// addInput adds to field the input from variables first … first+len(x)−1.
func (s side) addInput(field, x []float64, first int) {
	for i, value := range x {
		if unit, activity := s.own.encode(first+i, value); activity != 0 {
			simd.AddScaled(field, field, activity, s.weights.RawRowView(unit))
		}
	}
}

// freeEnergy leaves the other layer's field in field.
func (s side) freeEnergy(field, x []float64) float64 {
	s.field(field, x)
	return s.own.selfEnergy(x) - s.other.sumLogNorm(field)
}

func (s side) drawOther(x []float64, src rand.Source) []float64 {
	field, rng := slices.Clone(s.other.Bias), rand.New(src)
	s.field(field, x)
	y := make([]float64, s.other.variables)
	for i := range y {
		y[i] = s.other.draw(i, s.other.of(field, i), rng)
	}
	return y
}

func mustHaveLength(x []float64, n int) {
	if len(x) != n {
		panic(fmt.Sprintf("rbm: a state has length %d, and %d is needed", len(x), n))
	}
}
