package tempering

import (
	"errors"
	"fmt"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// rungsOf returns the number of rungs of a ladder, which must have at least 2.
func rungsOf(l Ladder) (int, error) {
	if l == nil {
		return 0, errors.New("tempering: the ladder is nil")
	}
	rungs := l.Rungs()
	if rungs < 2 {
		return 0, fmt.Errorf("tempering: a ladder needs at least 2 rungs, and this one has %d", rungs)
	}
	return rungs, nil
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
