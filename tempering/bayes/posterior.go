package bayes

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/sampler"
)

// Model describes a Bayesian model and its data. The functions must be safe for
// concurrent use, and must neither keep nor modify theta unless they say so.
type Model struct {
	// Dim is the number of parameters, and Len the number of data.
	Dim, Len int
	// LogPrior returns the log prior density, or −Inf outside its support. Free
	// energies need it normalised.
	LogPrior func(theta []float64) float64
	// LogLikelihood returns log p(datum i | theta), with all its constants. It is
	// called only within the prior's support.
	LogLikelihood func(theta []float64, i int) float64

	// PriorGrad and LikelihoodGrad store the gradients of the two functions
	// above in grad, which they receive zeroed. Give both or neither; HMC, NUTS
	// and SGLD need them.
	PriorGrad      func(grad, theta []float64)
	LikelihoodGrad func(grad, theta []float64, i int)
	// DrawPrior, if given, overwrites theta with a draw from the prior. It gives
	// chains their start, and replica exchange fresh states at β = 0.
	DrawPrior func(theta []float64, rng *rand.Rand)
}

// Posterior is a [Model] as an Energy: the energy is minus the log-likelihood,
// and the prior is the base measure, which is never tempered.
type Posterior struct {
	model Model
}

var (
	_ Pointwise           = (*Posterior)(nil)
	_ ebm.Based           = (*Posterior)(nil)
	_ ebm.Grader          = (*Posterior)(nil)
	_ ebm.BaseDrawer      = (*Posterior)(nil)
	_ sampler.BatchGrader = (*Posterior)(nil)
)

// NewPosterior returns the posterior of m.
func NewPosterior(m Model) (*Posterior, error) {
	switch {
	case m.Dim < 1 || m.Len < 1:
		return nil, fmt.Errorf("bayes: the model has Dim %d and Len %d; both must be at least 1", m.Dim, m.Len)
	case m.LogPrior == nil || m.LogLikelihood == nil:
		return nil, errors.New("bayes: the model needs both LogPrior and LogLikelihood")
	case (m.PriorGrad == nil) != (m.LikelihoodGrad == nil):
		return nil, errors.New("bayes: the model has only one of PriorGrad and LikelihoodGrad; give both or neither")
	}
	return &Posterior{model: m}, nil
}

// Dim returns the number of parameters.
func (p *Posterior) Dim() int { return p.model.Dim }

// Len returns the number of data.
func (p *Posterior) Len() int { return p.model.Len }

// LogBase returns the log prior density.
func (p *Posterior) LogBase(theta []float64) float64 { return p.model.LogPrior(theta) }

func (p *Posterior) supports(theta []float64) bool { return !math.IsInf(p.LogBase(theta), -1) }

// Energy returns minus the log-likelihood, or +Inf outside the prior's support.
func (p *Posterior) Energy(theta []float64) float64 {
	if !p.supports(theta) {
		return math.Inf(1)
	}
	var energy float64
	for i := range p.model.Len {
		energy -= p.model.LogLikelihood(theta, i)
	}
	return energy
}

// LogLikelihoods implements [Pointwise]. Outside the prior's support they are −Inf.
func (p *Posterior) LogLikelihoods(dst, theta []float64) {
	supported := p.supports(theta)
	for i := range p.model.Len {
		dst[i] = math.Inf(-1)
		if supported {
			dst[i] = p.model.LogLikelihood(theta, i)
		}
	}
}

// Grad implements [ebm.Grader], if the model has gradients. Outside the prior's
// support both gradients are 0.
func (p *Posterior) Grad(energy, logBase, theta []float64) error {
	return p.grad(energy, logBase, theta, p.model.Len, func(i int) int { return i })
}

// Terms implements [sampler.BatchGrader], with a term for each datum.
func (p *Posterior) Terms() int { return p.model.Len }

// BatchGrad is Grad over the listed data alone.
func (p *Posterior) BatchGrad(energy, logBase, theta []float64, terms []int) error {
	return p.grad(energy, logBase, theta, len(terms), func(k int) int { return terms[k] })
}

// grad sums over datum(0) … datum(n−1).
func (p *Posterior) grad(energy, logBase, theta []float64, n int, datum func(int) int) error {
	if p.model.PriorGrad == nil {
		return fmt.Errorf("bayes: ebm.Grader needs the model's PriorGrad and LikelihoodGrad: %w", errors.ErrUnsupported)
	}
	clear(energy)
	clear(logBase)
	if !p.supports(theta) {
		return nil
	}
	for k := range n {
		// The prior's gradient comes last, so its slice is free until then.
		p.model.LikelihoodGrad(logBase, theta, datum(k))
		floats.Sub(energy, logBase)
		clear(logBase)
	}
	p.model.PriorGrad(logBase, theta)
	return nil
}

// DrawBase implements [ebm.BaseDrawer], if the model has DrawPrior. The prior's
// mass is taken to be 1.
func (p *Posterior) DrawBase(theta []float64, src rand.Source) (logMass float64, err error) {
	if p.model.DrawPrior == nil {
		return 0, fmt.Errorf("bayes: ebm.BaseDrawer needs the model's DrawPrior: %w", errors.ErrUnsupported)
	}
	p.model.DrawPrior(theta, rand.New(src))
	return 0, nil
}
