package sampler

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// BatchGrader is an Energy that is a sum of terms, such as one for each datum,
// and can differentiate some of them alone.
type BatchGrader interface {
	// Terms returns the number of terms.
	Terms() int
	// BatchGrad overwrites energy with the gradient at x of the sum of the
	// listed terms, which may repeat, and logBase with that of the whole log
	// base measure. It may return errors.ErrUnsupported.
	BatchGrad(energy, logBase, x []float64, terms []int) error
}

// SGLD is stochastic-gradient Langevin dynamics, for continuous coordinates.
// A sweep is one step,
//
//	x ← x + (ε/2)·(∇log base − β·(n/|B|)·Σ_{i∈B} ∇Eᵢ) + √ε·z
//
// with z standard normal and B drawn with replacement from the n terms.
//
// It is the one kernel here that is not exact, because no step is checked
// against the density. In a direction of curvature a the variance is too large
// by the factor 1/(1 − εa/4), or more with minibatches, and the chain blows up
// if εa ≥ 4. Halve the step to see how much a result depends on it. Only a step
// that the base measure excludes is refused.
//
// A sweep never evaluates the energy: Energies does, once for each new state.
//
// See Welling and Teh, "Bayesian Learning via Stochastic Gradient Langevin
// Dynamics" (2011).
type SGLD struct {
	// Step is ε, which is never tuned; 0 means 1e-4.
	Step float64
	// BatchSize is |B|, and needs a [BatchGrader]. If it is 0, or n or more, a
	// step uses the whole gradient.
	BatchSize int
}

// NewChains implements [ebm.Kernel].
func (k SGLD) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	t, err := newTarget(e)
	if err = cmp.Or(err, wrap(valid.NotNegativeFields(k))); err != nil {
		return nil, err
	}
	if len(t.discrete) > 0 {
		return nil, fmt.Errorf("sampler: SGLD cannot move coordinate %d of %T, which is ebm.Discrete; use NUTS or Metropolis: %w",
			t.discrete[0], e, errors.ErrUnsupported)
	}
	m := langevin{step: cmp.Or(k.Step, 1e-4)}
	whole := t.grader != nil
	batcher, batches := e.(BatchGrader)
	switch {
	case k.BatchSize > 0 && !batches:
		return nil, fmt.Errorf("sampler: SGLD with a BatchSize needs %T to implement sampler.BatchGrader: %w", e, errors.ErrUnsupported)
	case !whole && !batches:
		return nil, fmt.Errorf("sampler: SGLD needs %T to implement ebm.Grader or sampler.BatchGrader: %w", e, errors.ErrUnsupported)
	case batches && (!whole || k.BatchSize > 0):
		if m.batcher, m.terms = batcher, batcher.Terms(); m.terms < 1 {
			return nil, fmt.Errorf("sampler: %T has %d Terms; it needs at least 1", e, m.terms)
		}
		m.batchSize = min(cmp.Or(k.BatchSize, m.terms), m.terms)
	}
	return newPopulation(t, m, nil, s)
}

type langevin struct {
	step             float64
	batcher          BatchGrader // nil for the model's whole gradient
	terms, batchSize int
}

// gradient fills the worker's gradients and returns the weight of the energy's.
func (m langevin) gradient(w *worker, x []float64) (weight float64, err error) {
	if m.batcher == nil {
		return 1, w.grader.Grad(w.energyGrad, w.baseGrad, x)
	}
	w.terms = w.terms[:0]
	for term := range m.batchSize {
		if m.batchSize < m.terms {
			term = w.rng.IntN(m.terms)
		}
		w.terms = append(w.terms, term)
	}
	return float64(m.terms) / float64(m.batchSize), m.batcher.BatchGrad(w.energyGrad, w.baseGrad, x, w.terms)
}

func (m langevin) sweep(w *worker, c *chain, beta float64) (float64, error) {
	if c.level == outside {
		return 0, errNoStart
	}
	weight, err := m.gradient(w, c.x)
	if err != nil {
		return 0, fmt.Errorf("SGLD needs a gradient: %w", err)
	}
	next, noise := w.ends[0].x, math.Sqrt(m.step)
	if err := w.combine(next, c.x, beta*weight); err != nil {
		return 0, err
	}
	for i, grad := range next {
		// Much beyond this size a square overflows.
		if next[i] = c.x[i] + m.step/2*grad + noise*w.rng.NormFloat64(); !(math.Abs(next[i]) < 1e150) {
			return 0, fmt.Errorf("SGLD blew up in coordinate %d at sweep %d; lower its Step, which is %g", i, c.sweeps, m.step)
		}
	}
	logBase, err := w.logBase(next)
	if err != nil || math.IsInf(logBase, -1) {
		return 0, err
	}
	copy(c.x, next)
	c.level, c.stale = level{logBase: logBase}, true
	return 1, nil
}
