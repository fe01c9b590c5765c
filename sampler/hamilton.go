package sampler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/boltzmann/boltzmann/ebm"
)

// HMC is Hamiltonian Monte Carlo with a diagonal metric, for an [ebm.Grader].
// A sweep draws a momentum p, follows H = −log p_β(x) + ½‖p‖² for a random
// number of leapfrog steps, and accepts the end with probability
// min(1, exp(H₀ − H)). Discrete coordinates, if any, get a [Gibbs] sweep first,
// and their entries of the gradient are ignored.
//
// Its cost is bounded, and it evaluates the energy only at the end of a
// trajectory. [NUTS] finds the length of the trajectory for itself.
//
// See Neal, "MCMC Using Hamiltonian Dynamics" (2011).
type HMC struct {
	// Step is the leapfrog step size. If it is 0, [Tune] and [Sample] find it
	// and the metric for each β; without them it is 0.1.
	Step float64
	// MaxSteps bounds the number of leapfrog steps, which is uniform from 1
	// up; 0 means 30.
	MaxSteps int
	// Accept is the acceptance rate at which tuning aims, below 1; 0 means 0.8.
	Accept float64

	table *table
}

const (
	defaultStep   = 0.1
	defaultAccept = 0.8
	// maxError is the rise in the Hamiltonian that counts as a divergence.
	maxError = 1000
)

// NewChains implements [ebm.Kernel].
func (k HMC) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	if err := checkSetting("MaxSteps", k.MaxSteps); err != nil {
		return nil, err
	}
	return asChains(newHamiltonian("HMC", e, k, k.table, k.Step, k.Accept, s))
}

func (k HMC) tunable() (bool, *table)  { return k.Step == 0, k.table }
func (k HMC) with(t *table) ebm.Kernel { k.table = t; return k }
func (k HMC) targetAccept() float64    { return cmp.Or(k.Accept, defaultAccept) }

func (k HMC) warmUp(ctx context.Context, w *worker, c *chain, beta float64, sweeps int) error {
	return w.adaptMetric(ctx, k, k.targetAccept(), c, beta, sweeps)
}

func (k HMC) sweep(w *worker, c *chain, beta float64) (float64, error) {
	return w.hamiltonianSweep(c, beta, func() (float64, error) {
		// Jitter lets a chain leave a region too stiff for the usual step.
		step := c.step
		if k.Step == 0 && w.rng.Float64() < 0.1 {
			step *= math.Exp(-3 * w.rng.Float64())
		}
		z := &w.ends[0]
		w.launch(z, c, beta)
		chance, err := w.integrate(z, step, 1+w.rng.IntN(cmp.Or(k.MaxSteps, 30)))
		if err != nil {
			return 0, err
		}
		if w.diverged {
			c.divergences++
		}
		if w.rng.Float64() < chance {
			return chance, w.land(c, &z.position)
		}
		return chance, nil
	})
}

func newHamiltonian(name string, e ebm.Energy, m method, tuned *table, step, accept float64, s ebm.Streams) (*population, error) {
	t, err := newTarget(e)
	if err = cmp.Or(err, checkSetting("Step", step), checkSetting("Accept", accept)); err != nil {
		return nil, err
	}
	if accept >= 1 {
		return nil, fmt.Errorf("sampler: Accept is %g; it must be below 1", accept)
	}
	grader, ok := e.(ebm.Grader)
	if !ok {
		return nil, fmt.Errorf("sampler: %s needs %T to implement ebm.Grader; Metropolis needs no gradient: %w", name, e, errors.ErrUnsupported)
	}
	if len(t.continuous) == 0 {
		return nil, fmt.Errorf("sampler: %s needs a continuous coordinate, and %T has none; use Gibbs: %w", name, e, errors.ErrUnsupported)
	}
	p, err := newPopulation(t, m, startingTable(t, tuned, step, defaultStep), s)
	if err != nil {
		return nil, err
	}
	for _, w := range p.workers {
		w.hamiltonScratch = newHamiltonScratch(grader, t.dim())
	}
	for _, c := range p.chains {
		c.grad = padded(t.dim())
	}
	if w := p.workers[0]; s.N > 0 && p.chains[0].level != outside {
		if err := grader.Grad(w.energyGrad, w.baseGrad, p.chains[0].x); errors.Is(err, errors.ErrUnsupported) {
			return nil, fmt.Errorf("sampler: %s needs a gradient, and the ebm.Grader of %T declines; Metropolis needs none: %w", name, e, err)
		}
	}
	return p, nil
}

// position is a state with its level and the gradient of its log density.
type position struct {
	x, grad []float64
	level
}

func newPosition(dim int) position { return position{x: padded(dim), grad: padded(dim)} }

func (q *position) set(from *position) {
	copy(q.x, from.x)
	copy(q.grad, from.grad)
	q.level = from.level
}

// point is a point of phase space. Momenta are in units of the chain's scales,
// in which the metric is the identity, and are 0 in discrete coordinates.
type point struct {
	position
	momentum []float64
}

// hamiltonScratch is the trajectory that a worker is following.
type hamiltonScratch struct {
	grader               ebm.Grader
	energyGrad, baseGrad []float64

	from      *chain
	beta      float64
	launchedH float64
	diverged  bool
	ends      [2]point

	tree
}

func newHamiltonScratch(grader ebm.Grader, dim int) hamiltonScratch {
	s := hamiltonScratch{grader: grader, energyGrad: padded(dim), baseGrad: padded(dim)}
	for i := range s.ends {
		s.ends[i] = point{newPosition(dim), padded(dim)}
	}
	return s
}

// hamiltonianSweep updates the discrete coordinates, then the continuous ones by transition.
func (w *worker) hamiltonianSweep(c *chain, beta float64, transition func() (float64, error)) (float64, error) {
	if err := w.gibbs(c, beta); err != nil {
		return 0, err
	}
	if !finite(c.logDensity(beta)) {
		// An impossible state has no gradient to follow.
		return siteWalk{}.sweep(w, c, beta)
	}
	if err := w.cacheGradient(c, beta); err != nil {
		return 0, err
	}
	return transition()
}

func (w *worker) cacheGradient(c *chain, beta float64) error {
	if c.gradAt == beta {
		return nil
	}
	c.gradAt = none
	if err := w.gradient(c.grad, c.x, beta); err != nil {
		return err
	}
	c.gradAt = beta
	return nil
}

// gradient stores that of the log density in the continuous coordinates of dst.
func (w *worker) gradient(dst, x []float64, beta float64) error {
	if err := w.grader.Grad(w.energyGrad, w.baseGrad, x); err != nil {
		return fmt.Errorf("the gradient failed: %w", err)
	}
	return w.combine(dst, x, beta)
}

// combine makes the gradient of the log density from the worker's two, taken at x.
func (w *worker) combine(dst, x []float64, beta float64) error {
	for _, i := range w.continuous {
		var g float64
		if w.based != nil {
			g = w.baseGrad[i]
		}
		if beta != 0 {
			g -= beta * w.energyGrad[i]
		}
		if math.IsNaN(g) {
			return nanError(fmt.Sprintf("gradient in coordinate %d", i), g, x)
		}
		dst[i] = g
	}
	return nil
}

// launch starts a trajectory at the chain's state, with a fresh momentum.
func (w *worker) launch(z *point, c *chain, beta float64) {
	z.set(&position{c.x, c.grad, c.level})
	for _, i := range w.continuous {
		z.momentum[i] = w.rng.NormFloat64()
	}
	w.from, w.beta, w.diverged = c, beta, false
	w.launchedH = w.hamiltonian(z)
}

// land moves the chain to a position on the trajectory.
func (w *worker) land(c *chain, q *position) (err error) {
	if w.beta == 0 { // the trajectory had no use for energies
		if q.level, err = w.evaluate(q.x); err != nil {
			return err
		}
	}
	copy(c.x, q.x)
	copy(c.grad, q.grad)
	c.level = q.level
	return nil
}

func (w *worker) hamiltonian(z *point) float64 {
	return dot(z.momentum, z.momentum)/2 - z.logDensity(w.beta)
}

func dot(a, b []float64) (sum float64) {
	b = b[:len(a)]
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

// integrate takes leapfrog steps and returns the chance of accepting their end.
func (w *worker) integrate(z *point, step float64, steps int) (chance float64, err error) {
	var logWeight float64
	for n := 1; n <= steps && !w.diverged; n++ {
		if logWeight, err = w.leapfrog(z, step, n == steps); err != nil {
			return 0, err
		}
	}
	return acceptance(logWeight), nil
}

// leapfrog takes one step and, if asked to weigh the new point, returns
// H₀ − H. On a divergence it sets w.diverged and returns −Inf.
func (w *worker) leapfrog(z *point, step float64, weigh bool) (logWeight float64, err error) {
	scale, inRange := w.from.scale, true
	for _, i := range w.continuous {
		z.momentum[i] += step / 2 * scale[i] * z.grad[i]
		z.x[i] += step * scale[i] * z.momentum[i]
		inRange = inRange && finite(z.x[i])
	}
	if inRange {
		inRange, err = w.visit(&z.position, weigh)
	}
	if err != nil && !w.beyondReach(z.x) {
		return 0, err
	}
	if err == nil && inRange {
		for _, i := range w.continuous {
			z.momentum[i] += step / 2 * scale[i] * z.grad[i]
		}
		if !weigh {
			return 0, nil
		}
		if logWeight = w.launchedH - w.hamiltonian(z); logWeight >= -maxError {
			return logWeight, nil
		}
	}
	w.diverged = true
	return math.Inf(-1), nil
}

// visit evaluates the gradient at q.x, and its level if weigh is set, unless
// the state turns out to be impossible.
func (w *worker) visit(q *position, weigh bool) (possible bool, err error) {
	if q.level, err = w.partialLevel(q.x, weigh); err != nil || !finite(q.logDensity(w.beta)) {
		return false, err
	}
	return true, w.gradient(q.grad, q.x, w.beta)
}

// partialLevel leaves the energy at 0 unless it is wanted and matters.
func (w *worker) partialLevel(x []float64, wantEnergy bool) (level, error) {
	if wantEnergy && w.beta != 0 {
		return w.evaluate(x)
	}
	logBase, err := w.logBase(x)
	return level{logBase: logBase}, err
}

// beyondReach tells a model that fails at x because the trajectory has blown
// up, which is a divergence, from one that fails among plausible states, which
// is an error. It bisects the line from the launch to x for the edge of the
// failure, and reports whether the density vanishes on the way.
func (w *worker) beyondReach(x []float64) bool {
	good, bad, probe, grad := slices.Clone(w.from.x), slices.Clone(x), slices.Clone(x), make([]float64, len(x))
	for !slices.Equal(probe, good) {
		l, err := w.partialLevel(probe, true)
		if err == nil && -l.logDensity(w.beta) > w.launchedH+maxError {
			return true
		}
		if err == nil && w.gradient(grad, probe, w.beta) == nil {
			copy(good, probe)
		} else {
			copy(bad, probe)
		}
		for _, i := range w.continuous {
			probe[i] = good[i]/2 + bad[i]/2
		}
		if slices.Equal(probe, bad) {
			break
		}
	}
	return false
}
