package cayley

import (
	"context"
	"errors"
	"fmt"
	"math"
)

// Coexistence locates a first-order transition: it follows two phases of one
// model to the β at which their [Phase.Bethe] values are equal, and returns
// them there. The error wraps [ErrNoTransition] if that leads either phase
// to a fold, or if their values do not cross.
func Coexistence(ctx context.Context, a, b *Phase) (*Phase, *Phase, error) {
	if a == nil || b == nil || a.equation.Model != b.equation.Model {
		return nil, nil, errors.New("cayley: coexistence needs two phases of one model")
	}
	for _, p := range []*Phase{a, b} {
		if _, err := p.Bethe(); err != nil {
			return nil, nil, err
		}
	}
	const maxSteps = 60
	beta, anchor := a.Beta, a.Beta
	for range maxSteps {
		nextA, errA := a.continueTo(ctx, beta)
		nextB, errB := b.continueTo(ctx, beta)
		if err := errors.Join(errA, errB); errors.Is(err, errStalled) {
			beta = (beta + anchor) / 2
			continue
		} else if err != nil {
			return nil, nil, err
		}
		a, b, anchor = nextA, nextB, beta
		// Newton's method, with ∂B/∂β = (k+1)/2 · Bond.
		gap, slope := a.bethe-b.bethe, (a.equation.order+1)/2*(a.Bond-b.Bond)
		if math.Abs(slope) <= 1e-5*a.equation.peak {
			break // There is no latent heat: the phases merge, or tie everywhere.
		}
		if math.Abs(gap) < 1e-13*max(1, math.Abs(a.bethe)) {
			return a, b, nil
		}
		beta = min(max(beta-gap/slope, beta/2), 2*beta)
	}
	return nil, nil, fmt.Errorf("cayley: %w between the two phases; the search ended at β = %.6g", ErrNoTransition, anchor)
}

// continueTo follows the phase to beta, and stalls if a fold comes first.
func (p *Phase) continueTo(ctx context.Context, beta float64) (*Phase, error) {
	if math.Abs(beta-p.Beta) <= 1e-14*max(beta, p.equation.betaUnit()) {
		return p, nil
	}
	heading := math.Copysign(1, beta-p.Beta)
	branch, err := newPath(p.equation, p.law, p.Beta, heading)
	for err == nil {
		if err = branch.advance(ctx); err != nil {
			break
		}
		if r, ok := branch.passes(beta); ok {
			return newPhase(r.evaluation)
		}
		if branch.to.heading()*heading <= 0 {
			err = stalledAt(branch.to.beta)
		}
	}
	return nil, err
}
