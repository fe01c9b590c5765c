package autodiff

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
)

// Energy is a model whose energy is an expression, with a flat base measure. It has
// gradients in its state and its parameters, so every kernel of package sampler can
// sample it, and sampler.Train can fit it, under a thermostat too. It never changes.
type Energy struct {
	program *Program
	state   *node
	params  []float64
	beta    float64
}

var (
	_ ebm.Energy   = (*Energy)(nil)
	_ ebm.Grader   = (*Energy)(nil)
	_ ebm.Discrete = (*Energy)(nil)
)

// NewEnergy returns the model with a scalar energy. The state comes from [Variable] or
// [Discrete]. The parameters come from [Param], or from Variable to start at 0, and
// [Energy.Params] has their elements in the order given here.
func NewEnergy(energy, state Expr, params ...Expr) (*Energy, error) {
	program, err := Compile([]Expr{energy}, []Expr{state}, params)
	if err != nil {
		return nil, err
	}
	if rows, cols := energy.Dims(); rows*cols != 1 {
		return nil, fmt.Errorf("autodiff: the energy is %d × %d; it must be a scalar, such as a Sum", rows, cols)
	}
	e := &Energy{program: program, state: state.n, beta: 1}
	for _, p := range params {
		start := make([]float64, p.Len())
		copy(start, p.n.value)
		e.params = append(e.params, start...)
	}
	return e, nil
}

// Dim returns the length of a state.
func (e *Energy) Dim() int { return e.state.len() }

// Values returns the values of a coordinate, or nil if the state is continuous.
func (e *Energy) Values(int) []float64 { return e.state.choices }

// Energy returns the energy of x.
func (e *Energy) Energy(x []float64) float64 { return e.beta * e.program.Value(0, x, e.params) }

// Grad implements [ebm.Grader].
func (e *Energy) Grad(energy, logBase, x []float64) error {
	e.grad(energy, 0, x)
	clear(logBase)
	return nil
}

// ParamGrad overwrites dst with the gradient of Energy(x) in the parameters.
func (e *Energy) ParamGrad(dst, x []float64) { e.grad(dst, 1, x) }

func (e *Energy) grad(dst []float64, input int, x []float64) {
	if e.program.Grad(dst, 0, input, x, e.params); e.beta != 1 {
		floats.Scale(e.beta, dst)
	}
}

// Params returns the parameters. The caller must not modify them.
func (e *Energy) Params() []float64 { return e.params }

// WithParams returns the model with other parameters, which it keeps.
func (e *Energy) WithParams(params []float64) *Energy {
	other := *e
	other.params = params
	return &other
}

// Tempered returns the model with the same parameters whose energy is beta times e's.
func (e *Energy) Tempered(beta float64) *Energy {
	other := *e
	other.beta *= beta
	return &other
}
