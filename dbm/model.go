package dbm

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
)

// Parameters are the numbers of a monotone model. An entry is one state of one
// variable; entries are ordered by variable, the state fastest.
type Parameters struct {
	// Weights are the kernels of all links, block by block. Each is laid out as
	// [kernel row][kernel column][group][state][block channel]. For a [Dense]
	// structure that is Aᵀ by rows.
	Weights []float64
	// Bias and Center have one number an entry and give the logits
	// z = Φ(q − Center) + Bias. Centring changes only how well training goes:
	// the b of the energy is Bias − Φ·Center. Nil stands for zeros.
	Bias, Center []float64
	// Tau has one number a variable. Predictions are softmax(τ²z); τ is no part
	// of the energy or of the fixed point. Nil stands for ones.
	Tau []float64
}

// Model is a monotone deep Boltzmann machine. As an [ebm.Energy] its state is
// the category of every variable. It never changes, and is safe for concurrent use.
type Model struct {
	layout *layout
	params Parameters
	norm   normalization

	// These cost products with Φ, and training needs neither.
	bias      func() []float64 // b
	lipschitz func() float64   // an estimate of λmax(I − Φ) from above
}

var (
	_ ebm.Energy   = (*Model)(nil)
	_ ebm.Discrete = (*Model)(nil)
	_ ebm.Differ   = (*Model)(nil)
	_ ebm.Kernel   = (*Model)(nil)
)

// maxParameter keeps products of parameters finite in single precision.
const maxParameter = 1e12

// New returns the model with the given structure and a copy of the parameters.
// Any weights make a monotone model, as each variable's are scaled down to the
// margin. To learn the parameters from data, use [Train].
func New(s Structure, p Parameters) (*Model, error) {
	s, err := s.resolve()
	if err != nil {
		return nil, err
	}
	l := newLayout(s)
	if p, err = l.resolveParameters(p); err != nil {
		return nil, err
	}
	return newModel(l, p, 1), nil
}

// newModel takes over parameters that are known to be sound.
func newModel(l *layout, p Parameters, workers int) *Model {
	m := &Model{layout: l, params: p, norm: normalize(l, p.Weights, workers)}
	m.bias = sync.OnceValue(func() []float64 {
		b := m.couple(p.Center)
		return floats.SubTo(b, p.Bias, b)
	})
	m.lipschitz = sync.OnceValue(m.estimateLipschitz)
	return m
}

// resolveParameters checks p and returns a copy with the defaults filled in.
func (l *layout) resolveParameters(p Parameters) (Parameters, error) {
	p = p.clone()
	if p.Bias == nil {
		p.Bias = make([]float64, l.entries)
	}
	if p.Center == nil {
		p.Center = make([]float64, l.entries)
	}
	if p.Tau == nil {
		p.Tau = slices.Repeat([]float64{1}, len(l.variables))
	}
	for _, field := range []struct {
		name   string
		values []float64
		want   int
	}{
		{"Weights", p.Weights, l.weights}, {"Bias", p.Bias, l.entries},
		{"Center", p.Center, l.entries}, {"Tau", p.Tau, len(l.variables)},
	} {
		if len(field.values) != field.want {
			return p, fmt.Errorf("dbm: %s has %d numbers; the structure needs %d", field.name, len(field.values), field.want)
		}
		if i := firstUnsound(field.values); i != none {
			return p, fmt.Errorf("dbm: %s[%d] is %g; it must be a number within ±%g", field.name, i, field.values[i], maxParameter)
		}
	}
	return p, nil
}

func firstUnsound(x []float64) int {
	for i, v := range x {
		if !(math.Abs(v) <= maxParameter) {
			return i
		}
	}
	return none
}

func (p Parameters) clone() Parameters {
	return Parameters{Weights: slices.Clone(p.Weights), Bias: slices.Clone(p.Bias), Center: slices.Clone(p.Center), Tau: slices.Clone(p.Tau)}
}

// Structure returns a copy of the structure, with its defaults filled in.
func (m *Model) Structure() Structure { return m.layout.clone() }

// Parameters returns a copy of the parameters.
func (m *Model) Parameters() Parameters { return m.params.clone() }

// Dim returns the number of variables, latent ones and the label included.
func (m *Model) Dim() int { return len(m.layout.variables) }

// Values returns the categories of variable i: 0, 1, and so on.
func (m *Model) Values(i int) []float64 {
	states := m.layout.variables[i].states
	return m.layout.values[:states:states]
}

// Entries returns the columns from ≤ j < to that belong to variable i in a
// [MeanField], one for each category. They also index Bias and Center.
func (m *Model) Entries(i int) (from, to int) {
	v := &m.layout.variables[i]
	return v.entry, v.entry + v.states
}

// category converts x to a category of v.
func (v *variable) category(x float64) (k int, ok bool) {
	if !(x >= 0 && x < float64(v.states)) {
		return none, false
	}
	return int(x), float64(int(x)) == x
}

// categories converts a state, and returns the first variable whose value is
// no category, or none.
func (l *layout) categories(x []float64) (state []int, bad int) {
	if len(x) != len(l.variables) {
		panic(fmt.Sprintf("dbm: a state has length %d, not %d", len(l.variables), len(x)))
	}
	state = make([]int, len(x))
	for i := range x {
		var ok bool
		if state[i], ok = l.variables[i].category(x[i]); !ok {
			return nil, i
		}
	}
	return state, none
}

// Energy returns −½xᵀΦx − bᵀx for the one-hot coding of the categories in x,
// or NaN if one is out of range. It panics unless x has length Dim.
func (m *Model) Energy(x []float64) float64 {
	state, bad := m.layout.categories(x)
	if bad != none {
		return math.NaN()
	}
	return m.energy(state)
}

// Delta returns the change in energy from setting x[i] = v, or NaN if a
// category is out of range. The base measure is flat. It takes half the time of
// two energies; to sample quickly, use the model's own chains.
func (m *Model) Delta(x []float64, i int, v float64) (energy, logBase float64) {
	state, bad := m.layout.categories(x)
	k, ok := m.layout.variables[i].category(v)
	if bad != none || !ok {
		return math.NaN(), 0
	}
	image := make([]float64, m.layout.rows)
	m.project(image, state)
	m.addColumn(image, i, state[i], -1)
	return m.logit(image, i, state[i]) - m.logit(image, i, k), 0
}

// energy is ½‖Âx‖² less each variable's bias and its coupling to itself.
func (m *Model) energy(state []int) float64 {
	image := make([]float64, m.layout.rows)
	m.project(image, state)
	energy, b := floats.Dot(image, image)/2, m.bias()
	for i, k := range state {
		v, s := &m.layout.variables[i], m.norm.scale[i]
		energy -= b[v.entry+k] + s*s*m.norm.gram[v.gram+k*v.states+k]/2
	}
	return energy
}

// project sets image to Âx.
func (m *Model) project(image []float64, state []int) {
	clear(image)
	for i, k := range state {
		m.addColumn(image, i, k, 1)
	}
}

// addColumn adds a multiple of the column of Â for state k of variable i.
func (m *Model) addColumn(image []float64, i, k int, multiple float64) {
	for _, t := range m.layout.variables[i].taps {
		column := m.layout.filters[t.filter].column(m.params.Weights, k)
		floats.AddScaled(image[t.row:][:len(column)], multiple*m.norm.scale[i], column)
	}
}

// dotColumn returns the product of image with the column of Â for state k of variable i.
func (m *Model) dotColumn(image []float64, i, k int) float64 {
	var sum float64
	for _, t := range m.layout.variables[i].taps {
		column := m.layout.filters[t.filter].column(m.params.Weights, k)
		sum += floats.Dot(image[t.row:][:len(column)], column)
	}
	return m.norm.scale[i] * sum
}

// logit returns z for state k of variable i, given the image under Â of all
// the other variables.
func (m *Model) logit(others []float64, i, k int) float64 {
	return m.bias()[m.layout.variables[i].entry+k] - m.dotColumn(others, i, k)
}

// addVariable adds a multiple of Âᵢqᵢ to image.
func (m *Model) addVariable(image []float64, i int, q []float64, multiple float64) {
	for k, p := range m.layout.variables[i].of(q) {
		m.addColumn(image, i, k, multiple*p)
	}
}

// couple returns Φq.
func (m *Model) couple(q []float64) []float64 {
	image := make([]float64, m.layout.rows)
	for i := range m.layout.variables {
		m.addVariable(image, i, q, 1)
	}
	field := make([]float64, len(q))
	for i := range m.layout.variables {
		v, s := &m.layout.variables[i], m.norm.scale[i]
		for k := range v.states {
			own := floats.Dot(m.norm.gram[v.gram+k*v.states:][:v.states], v.of(q))
			field[v.entry+k] = s*s*own - m.dotColumn(image, i, k)
		}
	}
	return field
}
