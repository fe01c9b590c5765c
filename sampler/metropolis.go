package sampler

import (
	"cmp"
	"context"
	"math"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// Metropolis is the single-site Metropolis sampler, which needs nothing but
// the Energy and uses Delta if there is one. A sweep visits the coordinates in
// order, proposes x′ with that coordinate changed, and accepts it with
// probability min(1, p_β(x′)/p_β(x)).
//
// A continuous coordinate takes a normal step. A discrete one is offered
// another of its values, but is passed over one time in eight: otherwise a hot
// chain would flip every spin in every sweep and visit only two states. If the
// model has both kinds, the acceptance rate is that of the continuous ones.
type Metropolis struct {
	// Step is the standard deviation of the normal steps. If it is 0, [Tune]
	// and [Sample] find one for each coordinate and β that is accepted 44% of
	// the time; without them it is 1.
	Step float64

	table *table
}

const (
	// bestSiteAccept is the most efficient rate for a walk in one dimension.
	bestSiteAccept = 0.44
	passOver       = 1.0 / 8
)

// NewChains implements [ebm.Kernel].
func (k Metropolis) NewChains(e ebm.Energy, s ebm.Streams) (ebm.Chains, error) {
	t, err := newTarget(e)
	if err = cmp.Or(err, wrap(valid.NotNegativeFields(k))); err != nil {
		return nil, err
	}
	return newPopulation(t, siteWalk{}, startingTable(t, k.table, k.Step, 1), s)
}

func (k Metropolis) tunable() (bool, *table)  { return k.Step == 0, k.table }
func (k Metropolis) with(t *table) ebm.Kernel { k.table = t; return k }
func (Metropolis) targetAccept() float64      { return bestSiteAccept }

// siteWalk is a Metropolis sweep that, given a gain, also moves each
// coordinate's scale towards the best acceptance rate.
type siteWalk struct{ gain float64 }

func (s siteWalk) sweep(w *worker, c *chain, beta float64) (float64, error) {
	var accepted, proposed float64
	for i, values := range w.values {
		var v float64
		switch {
		case len(values) == 0:
			v = c.x[i] + c.step*c.scale[i]*w.rng.NormFloat64()
		case w.rng.Float64() < passOver:
			continue
		default:
			v = otherValue(values, c.x[i], w.rng)
		}
		to, err := w.propose(c, i, v)
		if err != nil {
			return 0, err
		}
		chance := logspace.Acceptance(c.logRatio(to, beta))
		// A chain that is still lost learns nothing about the scale.
		if s.gain > 0 && len(values) == 0 && valid.Finite(c.logDensity(beta)) {
			c.scale[i] = clampScale(c.scale[i] * math.Exp(s.gain*(chance-bestSiteAccept)))
		}
		if chance == 1 || w.rng.Float64() < chance {
			w.accept(c, i, v, to)
		}
		if len(values) == 0 || len(w.continuous) == 0 {
			accepted += chance
			proposed++
		}
	}
	if proposed == 0 {
		return 1, nil
	}
	return accepted / proposed, nil
}

// warmUp adapts at a high gain for the first half, so as to cross many decades
// and follow the chain to the typical set, and then at a falling one.
func (Metropolis) warmUp(ctx context.Context, w *worker, c *chain, beta float64, sweeps int) error {
	for t := range sweeps {
		if err := ctx.Err(); err != nil {
			return err
		}
		gain := min(1, 4/float64(max(1, t-sweeps/2)))
		if _, err := w.advance(siteWalk{gain}, c, beta); err != nil {
			return err
		}
	}
	return nil
}
