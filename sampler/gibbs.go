package sampler

import (
	"errors"
	"fmt"
	"math"

	"github.com/boltzmann/boltzmann/ebm"
)

// Gibbs is the single-site heat-bath sampler. A sweep visits the coordinates
// in order and redraws each from its exact conditional distribution,
//
//	p(xᵢ = v | the rest) ∝ base(x) · exp(−β · Energy(x)) at xᵢ = v.
//
// Every coordinate must be [ebm.Discrete]. A visit evaluates the Energy once
// for each value other than the current one, or Delta if the model is an
// [ebm.Differ], which makes a sweep of a lattice linear in its size.
type Gibbs struct{}

// NewChains implements [ebm.Kernel].
func (k Gibbs) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	t, err := newTarget(e)
	if err != nil {
		return nil, err
	}
	if len(t.continuous) > 0 {
		return nil, fmt.Errorf("sampler: Gibbs needs ebm.Discrete to give values for coordinate %d of %T; for continuous ones use Metropolis or NUTS: %w",
			t.continuous[0], e, errors.ErrUnsupported)
	}
	return asChains(newPopulation(t, k, nil, s))
}

func (Gibbs) sweep(w *worker, c *chain, beta float64) (float64, error) {
	return 1, w.gibbs(c, beta)
}

type gibbsScratch struct {
	levels  []level
	weights []float64
	// memo holds recent flip probabilities: a lattice has only a few, and an
	// exponential costs more than the rest of a visit.
	memo [memoSize]struct {
		logRatio float64
		// excess is the probability minus a half, in units of 2⁻⁶³, so that the
		// zero entry is a true one.
		excess int64
	}
}

const (
	memoBits = 8
	memoSize = 1 << memoBits
)

// gibbs redraws every discrete coordinate.
func (w *worker) gibbs(c *chain, beta float64) error {
	for sites := w.discrete; len(sites) > 0; sites = sites[1:] {
		if w.differ != nil && c.finite() {
			if sites = w.flipPairs(c, sites, beta); len(sites) == 0 {
				break
			}
		}
		if err := w.redraw(c, sites[0], beta); err != nil {
			return err
		}
	}
	return nil
}

// flipPairs is the fast path, for two-valued coordinates with finite Deltas.
// It returns the sites from the first one that is not of that kind.
func (w *worker) flipPairs(c *chain, sites []int, beta float64) []int {
	x, toggles, differ := c.x, w.toggle, w.differ
	c.gradAt = none
	c.notePeak()
	for n, i := range sites {
		if toggles[i] == 0 {
			return sites[n:]
		}
		other := math.Float64frombits(math.Float64bits(x[i]) ^ toggles[i])
		energy, logBase := differ.Delta(x, i, other)
		logRatio := logBase - beta*energy
		entry := &w.memo[math.Float64bits(logRatio)*0x9e3779b97f4a7c15>>(64-memoBits)]
		if entry.logRatio != logRatio {
			// A huge Delta needs the slow path's watch on rounding.
			if !(math.Abs(logRatio) < 1e6) {
				return sites[n:]
			}
			entry.logRatio, entry.excess = logRatio, int64((1/(1+math.Exp(-logRatio))-0.5)*(1<<63))
		}
		if int64(w.src.Uint64())>>1 < entry.excess {
			x[i] = other
			c.energy += energy
			c.logBase += logBase
			if math.Abs(energy) > c.peak {
				c.peak = math.Abs(energy)
			}
		}
	}
	return nil
}

// redraw draws coordinate i from its conditional distribution.
func (w *worker) redraw(c *chain, i int, beta float64) (err error) {
	values := w.values[i]
	if len(w.levels) < len(values) {
		w.levels, w.weights = make([]level, len(values)), padded(len(values))
	}
	levels, weights := w.levels[:len(values)], w.weights[:len(values)]
	best := c.level
	for j, v := range values {
		if levels[j] = c.level; v == c.x[i] {
			continue
		}
		if levels[j], err = w.propose(c, i, v); err != nil {
			return err
		}
		if best.logRatio(levels[j], beta) > 0 {
			best = levels[j]
		}
	}
	var total float64
	for j, l := range levels {
		if l == best {
			total++
		} else {
			total += math.Exp(best.logRatio(l, beta))
		}
		weights[j] = total
	}
	j := 0
	for u := total * w.rng.Float64(); j < len(values)-1 && weights[j] <= u; {
		j++
	}
	w.accept(c, i, values[j], levels[j])
	return nil
}
