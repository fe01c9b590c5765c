package bayes

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/sampler"
)

// Model describes a Bayesian model and its data. The functions must be safe for
// concurrent use, and must neither keep nor modify theta unless they say so.
type Model struct {
	// Dim is the number of parameters, and Len the number of data.
	Dim, Len int
	// LogPrior returns the log prior density, or −Inf outside its support. The
	// evidence needs a proper prior, and tempering refuses any other at β = 0.
	LogPrior func(theta []float64) float64
	// LogLikelihood returns log p(datum i | theta), with all its constants. It is
	// called only within the prior's support.
	LogLikelihood func(theta []float64, i int) float64
	// LogLikelihoods stores the log-likelihood of datum i in dst[i], for every i. Give
	// it in place of LogLikelihood if the data share work, such as a softmax of theta.
	LogLikelihoods func(dst, theta []float64)
	// Counts, unless nil, says how often each of the Len data was observed. A repeated
	// row then costs one evaluation. The [Posterior] has a datum for every observation,
	// with the repeats side by side, so [LOO] leaves out one observation at a time.
	Counts []int

	// PriorGrad and LikelihoodGrad store the gradients of LogPrior and
	// LogLikelihood in grad, which they receive zeroed. Give both or neither; HMC,
	// NUTS and SGLD need them.
	PriorGrad      func(grad, theta []float64)
	LikelihoodGrad func(grad, theta []float64, i int)
	// LikelihoodsGrad stores the gradient of Σᵢ weights[i] · log p(datum i | theta)
	// in grad, which it receives zeroed. It may be given in place of LikelihoodGrad.
	LikelihoodsGrad func(grad, theta, weights []float64)
	// DrawPrior, if given, overwrites theta with a draw from the prior. It gives
	// chains their start, and replica exchange fresh states at β = 0.
	DrawPrior func(theta []float64, rng *rand.Rand)
}

// Posterior is a [Model] as an Energy: the energy is minus the log-likelihood,
// and the prior is the base measure, which is never tempered.
type Posterior struct {
	model Model
	// counts holds how often each of the model's data was observed, and ends the
	// running total.
	counts []float64
	ends   []int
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
	case m.LogPrior == nil || (m.LogLikelihood == nil) == (m.LogLikelihoods == nil):
		return nil, errors.New("bayes: the model needs both LogPrior and one of LogLikelihood and LogLikelihoods")
	case m.LikelihoodGrad != nil && m.LikelihoodsGrad != nil:
		return nil, errors.New("bayes: the model has both LikelihoodGrad and LikelihoodsGrad; give one")
	case (m.PriorGrad == nil) != (m.LikelihoodGrad == nil && m.LikelihoodsGrad == nil):
		return nil, errors.New("bayes: the model has a gradient for only one of the prior and the likelihood; give both or neither")
	case m.Counts != nil && len(m.Counts) != m.Len:
		return nil, fmt.Errorf("bayes: the model has %d Counts for its Len of %d", len(m.Counts), m.Len)
	}
	if err := valid.NotNegative("a count", m.Counts...); err != nil {
		return nil, valid.Wrap("bayes", err)
	}
	if err := valid.AtMost("Len", m.Len, 1<<27); err != nil {
		return nil, valid.Wrap("bayes", err)
	}
	total := float64(m.Len)
	for _, count := range m.Counts {
		total += float64(count) - 1
	}
	if total < 1 || max(total, float64(m.Dim)) > math.MaxInt32 {
		return nil, fmt.Errorf("bayes: the model has %d parameters and %g observations; each must be from 1 to 2³¹ − 1", m.Dim, total)
	}
	p := &Posterior{model: m, counts: slices.Repeat([]float64{1}, m.Len), ends: rows.Range(m.Len + 1)[1:]}
	for i, count := range m.Counts {
		p.counts[i], p.ends[i] = float64(count), count
		if i > 0 {
			p.ends[i] += p.ends[i-1]
		}
	}
	return p, nil
}

// Dim returns the number of parameters.
func (p *Posterior) Dim() int { return p.model.Dim }

// Len returns the number of data, with their repeats.
func (p *Posterior) Len() int { return p.ends[len(p.ends)-1] }

// LogBase returns the log prior density.
func (p *Posterior) LogBase(theta []float64) float64 { return p.model.LogPrior(theta) }

func (p *Posterior) supports(theta []float64) bool { return !math.IsInf(p.LogBase(theta), -1) }

// Energy returns minus the log-likelihood, or +Inf outside the prior's support.
func (p *Posterior) Energy(theta []float64) float64 {
	if !p.supports(theta) {
		return math.Inf(1)
	}
	var energy float64
	p.eachLikelihood(theta, func(i int, ll float64) { energy -= p.counts[i] * ll })
	return energy
}

// eachLikelihood visits the log-likelihood of each of the model's data that was observed.
func (p *Posterior) eachLikelihood(theta []float64, visit func(i int, ll float64)) {
	var all []float64
	if p.model.LogLikelihoods != nil {
		all = make([]float64, p.model.Len)
		p.model.LogLikelihoods(all, theta)
	}
	for i, count := range p.counts {
		switch {
		case count == 0:
		case all != nil:
			visit(i, all[i])
		default:
			visit(i, p.model.LogLikelihood(theta, i))
		}
	}
}

// LogLikelihoods implements [Pointwise]. Outside the prior's support they are −Inf.
func (p *Posterior) LogLikelihoods(dst, theta []float64) {
	repeat := func(dst []float64, ll float64) {
		for i := range dst {
			dst[i] = ll
		}
	}
	if !p.supports(theta) {
		repeat(dst[:p.Len()], math.Inf(-1))
		return
	}
	p.eachLikelihood(theta, func(i int, ll float64) { repeat(dst[p.ends[i]-int(p.counts[i]):p.ends[i]], ll) })
}

// Grad implements [ebm.Grader], if the model has gradients. Outside the prior's
// support both gradients are 0.
func (p *Posterior) Grad(energy, logBase, theta []float64) error {
	return p.grad(energy, logBase, theta, p.model.Len, func(i int) (int, float64) { return i, p.counts[i] })
}

// Terms implements [sampler.BatchGrader], with a term for each datum.
func (p *Posterior) Terms() int { return p.Len() }

// BatchGrad is Grad over the listed data alone.
func (p *Posterior) BatchGrad(energy, logBase, theta []float64, terms []int) error {
	return p.grad(energy, logBase, theta, len(terms), func(k int) (int, float64) {
		i, _ := slices.BinarySearch(p.ends, terms[k]+1)
		return i, 1
	})
}

// grad sums over the model's data that term(0) … term(n−1) name, with their weights.
func (p *Posterior) grad(energy, logBase, theta []float64, n int, term func(int) (datum int, weight float64)) error {
	if p.model.PriorGrad == nil {
		return fmt.Errorf("bayes: ebm.Grader needs the model's PriorGrad and LikelihoodGrad: %w", errors.ErrUnsupported)
	}
	clear(energy)
	clear(logBase)
	if !p.supports(theta) {
		return nil
	}
	if p.model.LikelihoodsGrad != nil {
		weights := make([]float64, p.model.Len)
		for k := range n {
			i, weight := term(k)
			weights[i] += weight
		}
		p.model.LikelihoodsGrad(energy, theta, weights)
		floats.Scale(-1, energy)
	}
	for k := 0; k < n && p.model.LikelihoodGrad != nil; k++ {
		if i, weight := term(k); weight > 0 {
			// The prior's gradient comes last, so its slice is free until then.
			p.model.LikelihoodGrad(logBase, theta, i)
			floats.AddScaled(energy, -weight, logBase)
			clear(logBase)
		}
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
