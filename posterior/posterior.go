package posterior

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	ad "github.com/boltzmann/boltzmann/ebm/autodiff"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/tempering/bayes"
)

// Posterior is a [Model] as an Energy: the energy is minus the log-likelihood, and the
// prior is the base measure, which is never tempered. It is safe for concurrent use.
type Posterior struct {
	model *Model
	// program has the state as its input. inverse has the state and uniform numbers,
	// and for each parameter the outputs of perParam.
	program, inverse *ad.Program
	// names has an entry for each reported element, and coordinates for each coordinate.
	names, coordinates []string
	// constrained lists the coordinates that are mapped.
	constrained    []int
	data, uniforms int
	// undrawable says why the prior cannot be drawn exactly, or is empty.
	undrawable func() string
}

var (
	_ bayes.Pointwise = (*Posterior)(nil)
	_ ebm.Based       = (*Posterior)(nil)
	_ ebm.Grader      = (*Posterior)(nil)
	_ ebm.BaseDrawer  = (*Posterior)(nil)
)

// The outputs of the two programs.
const (
	logPriorOutput = iota
	energyOutput
	pointwiseOutput
	reportedOutput
)

const (
	lowOutput = iota
	highOutput
	drawOutput
	perParam
)

// New calls declare once, and returns the posterior of the model that it declares.
func New(declare func(m *Model)) (*Posterior, error) {
	m := new(Model)
	if declare != nil {
		declare(m)
	}
	if m.err != nil {
		return nil, m.err
	}
	if len(m.params) == 0 {
		return nil, errors.New("posterior: the model declares no parameter")
	}
	final := *m // a Model that the caller kept cannot change this one
	p := &Posterior{model: &final}
	p.undrawable = sync.OnceValue(func() string { return p.findUndrawable() })
	var reported []ad.Operand
	for _, q := range m.quantities {
		p.names, reported = append(p.names, q.elementNames()...), append(reported, q.value)
	}
	var state, uniforms, inverses []ad.Expr
	for _, param := range m.params {
		q := m.quantities[param.quantity]
		for i, name := range q.elementNames() {
			if param.simplex > 0 && (i+1)%param.simplex == 0 {
				continue
			}
			if param.constrained() {
				p.constrained = append(p.constrained, len(p.coordinates))
			}
			p.coordinates = append(p.coordinates, name)
		}
		state, uniforms, p.uniforms = append(state, param.free), append(uniforms, param.uniform), p.uniforms+param.uniform.Len()
		zeros := Flat().LogDensity(q.value)
		for _, e := range [perParam]ad.Expr{param.low, param.high, param.draw} {
			if e.Err() != nil { // there is no such bound, or no way to draw
				e = zeros
			}
			inverses = append(inverses, e.Add(zeros))
		}
	}
	pointwise := ad.Const(0)
	if len(m.likelihood) > 0 {
		pointwise = ad.Concat(m.likelihood...)
		p.data = pointwise.Len()
	}
	var err error
	if p.program, err = ad.Compile([]ad.Expr{total(m.prior), total(m.likelihood).Neg(), pointwise, ad.Concat(reported...)}, state); err == nil {
		p.inverse, err = ad.Compile(inverses, state, uniforms)
	}
	if err != nil {
		return nil, fmt.Errorf("posterior: %w", err)
	}
	return p, nil
}

// total adds up all elements of the terms.
func total(terms []ad.Operand) ad.Expr {
	if len(terms) == 1 {
		return ad.Const(terms[0]).Sum()
	}
	return ad.Concat(append([]ad.Operand{0}, terms...)...).Sum()
}

// Dim returns the number of coordinates: one for each element of a parameter, less one
// for each simplex.
func (p *Posterior) Dim() int { return len(p.coordinates) }

// Len returns the number of data.
func (p *Posterior) Len() int { return p.data }

// LogBase returns the log density of the prior at a state, with the Jacobian.
func (p *Posterior) LogBase(x []float64) float64 {
	return p.unlessRounded(p.program.Value(logPriorOutput, x), x)
}

// Energy returns minus the log-likelihood.
func (p *Posterior) Energy(x []float64) float64 {
	return -p.unlessRounded(-p.program.Value(energyOutput, x), x)
}

// unlessRounded returns a log density, or −Inf if it is NaN or +Inf at a state so far out
// that a parameter may have overflowed or rounded to its bound. Elsewhere those values
// are the model's fault, and the samplers report them.
func (p *Posterior) unlessRounded(logDensity float64, x []float64) float64 {
	if !(logDensity < math.Inf(1)) && slices.ContainsFunc(p.constrained, func(i int) bool { return math.Abs(x[i]) > safe }) {
		return math.Inf(-1)
	}
	return logDensity
}

// Grad implements [ebm.Grader].
func (p *Posterior) Grad(energy, logBase, x []float64) error {
	p.program.Grad(energy, energyOutput, 0, x)
	p.program.Grad(logBase, logPriorOutput, 0, x)
	return nil
}

// LogLikelihoods stores the log-likelihood of each datum in dst, in the order of their
// declaration.
func (p *Posterior) LogLikelihoods(dst, x []float64) {
	if p.data > 0 {
		p.program.Eval(dst, pointwiseOutput, x)
	}
}

// DrawBase implements [ebm.BaseDrawer]. It returns an error that wraps
// errors.ErrUnsupported and says why, if the prior is improper, is not normalised, or is so
// vague that float64 cannot hold its draws.
func (p *Posterior) DrawBase(x []float64, src rand.Source) (logMass float64, err error) {
	if why := p.undrawable(); why != "" {
		return 0, fmt.Errorf("posterior: cannot draw from the prior: %s: %w", why, errors.ErrUnsupported)
	}
	_, err = p.draw(x, src)
	return 0, err
}

// findUndrawable tries enough draws to notice if a hundredth of them would be rounded.
func (p *Posterior) findUndrawable() string {
	if p.model.undrawable != "" {
		return p.model.undrawable
	}
	x, src := make([]float64, p.Dim()), rand.NewPCG(0, 0)
	for range 1 + 1000/max(p.uniforms/100, 1) {
		if rounded, _ := p.draw(x, src); rounded != "" {
			return fmt.Sprintf("some draws of %s round to a bound, as its prior is very vague or is cut far out in a tail", rounded)
		}
	}
	return ""
}

func (p *Posterior) draw(x []float64, src rand.Source) (rounded string, err error) {
	rng, uniforms := rand.New(src), make([]float64, p.uniforms)
	for i := range uniforms {
		uniforms[i] = (float64(rng.Uint64()>>12) + 0.5) / (1 << 52)
	}
	return p.release(x, uniforms, func(k int, value []float64) error {
		if p.inverse.Eval(value, k*perParam+drawOutput, x, uniforms); p.model.params[k].ordered {
			slices.Sort(value)
		}
		return nil
	})
}

// release fills x from the parameters' values, which fill gives in turn. A value on its
// bound moves just inside, and rounded then names its parameter.
func (p *Posterior) release(x, uniforms []float64, fill func(k int, value []float64) error) (rounded string, err error) {
	clear(x)
	rest := x
	for k, param := range p.model.params {
		n := param.uniform.Len()
		value, low, high := make([]float64, n), make([]float64, n), make([]float64, n)
		if err := fill(k, value); err != nil {
			return "", err
		}
		p.inverse.Eval(low, k*perParam+lowOutput, x, uniforms)
		p.inverse.Eval(high, k*perParam+highOutput, x, uniforms)
		for i, v := range value {
			if given(param.low) && v == low[i] {
				value[i] = max(math.Nextafter(v, math.Inf(1)), v+1e-300)
			} else if given(param.high) && v == high[i] {
				value[i] = min(math.Nextafter(v, math.Inf(-1)), v-1e-300)
			}
			touches := func(bound float64) bool { return math.Abs(v-bound) <= 1e-14*math.Abs(bound)+1e-250 }
			if value[i] = min(max(value[i], -1e300), 1e300); value[i] != v || param.simplex > 0 && touches(0) ||
				given(param.low) && touches(low[i]) || given(param.high) && touches(high[i]) {
				rounded = param.name
			}
		}
		free := rest[:param.free.Len()]
		if param.release(free, value, low, high); valid.IndexNotFinite(free) >= 0 {
			return "", fmt.Errorf("posterior: the value of %s breaks its constraint, or its prior has a parameter out of range", param.name)
		}
		rest = rest[len(free):]
	}
	return rounded, nil
}

// State returns the state in which every parameter has the given elements, row by row.
// It serves as a Start, or as the centre of bayes.Localize.
func (p *Posterior) State(values map[string][]float64) ([]float64, error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.ContainsFunc(p.model.params, func(param *param) bool { return param.name == name }) {
			return nil, fmt.Errorf("posterior: the model has no parameter %q", name)
		}
	}
	x := make([]float64, p.Dim())
	_, err := p.release(x, make([]float64, p.uniforms), func(k int, value []float64) error {
		name := p.model.params[k].name
		if copy(value, values[name]); len(values[name]) != len(value) || !valid.Finite(floats.Norm(value, 1)) {
			return fmt.Errorf("posterior: %s needs %d finite values, and has %v", name, len(value), values[name])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return x, nil
}

// Names returns the names of the elements of the parameters and of what is reported
// beside them, such as "sigma", "beta[1]" and "p[2,3]", in the order of their declaration.
func (p *Posterior) Names() []string { return slices.Clone(p.names) }

// Constrain returns the values at a state that go with [Posterior.Names].
func (p *Posterior) Constrain(x []float64) []float64 {
	values := make([]float64, len(p.names))
	p.program.Eval(values, reportedOutput, x)
	return values
}

// Value returns one of [Posterior.Names] as a function of the state. It serves as an
// observable of tempering.Response, and in sampler.Result.Mean and figure.Trace.
func (p *Posterior) Value(name string) (func(x []float64) float64, error) {
	i, err := p.index(name)
	if err != nil {
		return nil, err
	}
	return func(x []float64) float64 { return p.Constrain(x)[i] }, nil
}

func (p *Posterior) index(name string) (int, error) {
	if i := slices.Index(p.names, name); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("posterior: nothing is called %q; names look like %q, and count from 1", name, p.names[0])
}
