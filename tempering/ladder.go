package tempering

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// Ladder is a sequence of unnormalised distributions p*_0 … p*_K over one
// space, from an easy one to the one of interest. Temperatures, an RBM's path
// from its base rate and a training trajectory are all ladders.
type Ladder interface {
	// Dim returns the length of a state.
	Dim() int
	// Rungs returns the number of distributions, K+1.
	Rungs() int
	// NewReplicas returns a population that can move on any rung.
	NewReplicas(ebm.Streams) (Replicas, error)
}

// Replicas is a population on a ladder. The caller keeps track of the rung
// that each replica is on, so an exchange swaps labels and moves no state. It
// is not safe for concurrent use.
type Replicas interface {
	ebm.States
	// DrawFirst replaces every state with an exact draw from rung 0 and returns
	// that rung's log Z. It may return errors.ErrUnsupported.
	DrawFirst() (logZ float64, err error)
	// Sweep advances replica i by n sweeps that leave rung[i] invariant, and
	// describes the result in moves[i] unless moves is nil.
	Sweep(moves []ebm.Move, rung []int, n int) error
	// LogRatio stores log p*_to[i] − log p*_from[i] at state i in dst[i]. A
	// ladder may sum out coordinates that its Sweep draws afresh, so states
	// are to be observed after a sweep, never straight after a change of rung.
	LogRatio(dst []float64, from, to []int) error
}

// Refresher is a [Replicas] that can replace one state with an exact draw from
// rung 0. [ExchangeSettings.Refresh] needs it. A ladder whose sweep at rung 0 is
// already an exact draw, as for an RBM without weights, gains nothing from it.
type Refresher interface {
	// Refresh replaces state i, taking every random number from src. It may
	// return errors.ErrUnsupported.
	Refresh(i int, src rand.Source) error
}

// checkRun checks a ladder and the numbers among the settings of a run on it.
func checkRun(l Ladder, settings any) error {
	if l == nil {
		return errors.New("tempering: the ladder is nil")
	}
	return cmp.Or(checkRungs(l.Rungs()), wrap(valid.NotNegativeFields(settings)))
}

func checkRungs(rungs int) error {
	if rungs < 2 {
		return fmt.Errorf("tempering: a ladder needs at least 2 rungs, and this one has %d", rungs)
	}
	return nil
}

// newReplicas holds a ladder to the size of population that was asked for.
func newReplicas(l Ladder, s ebm.Streams) (Replicas, error) {
	r, err := l.NewReplicas(s)
	if err != nil {
		return nil, err
	}
	if r.Len() != s.N {
		return nil, fmt.Errorf("tempering: %T made %d replicas when asked for %d", l, r.Len(), s.N)
	}
	return r, nil
}

// wrap names the package in an error that leaves it.
func wrap(err error) error { return valid.Wrap("tempering", err) }

func describeState(s ebm.States, i, dim int) string {
	x := make([]float64, dim)
	s.State(x, i)
	return valid.FormatState(x)
}

func ratioError(l Ladder, r Replicas, i, from, to int, ratio float64) error {
	where := fmt.Sprintf("replica %d, in %s", i, describeState(r, i, l.Dim()))
	return fmt.Errorf("tempering: the log density ratio from rung %d to rung %d is %g for %s; "+
		"the model must give every state that it visits a finite log density", from, to, ratio, where)
}
