package sampler

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// NaNError reports a state at which the model gave NaN, or an infinity that
// would make the density infinite. The chain stays at its last good state.
type NaNError struct {
	// Chain is the chain's index in its population, as in Sweep and State.
	// From Tune it is an index into betas.
	Chain int
	// State is where the value arose, which may be a proposal.
	State []float64
	// Quantity names what was evaluated, and Value is the result.
	Quantity string
	Value    float64
}

func (e *NaNError) Error() string {
	if math.IsInf(e.Value, 0) {
		return fmt.Sprintf("sampler: chain %d: the %s is %g at %s, so the density is infinite there and probably improper; "+
			"bound the energy from below, or give the model a proper base measure", e.Chain, e.Quantity, e.Value, valid.FormatState(e.State))
	}
	return fmt.Sprintf("sampler: chain %d: the %s is %g at %s; mark an impossible state by an energy of +Inf or a log base of −Inf",
		e.Chain, e.Quantity, e.Value, valid.FormatState(e.State))
}

func nanError(quantity string, value float64, x []float64) error {
	return &NaNError{State: slices.Clone(x), Quantity: quantity, Value: value}
}

// inChain adds the chain's index to an error from one of its moves.
func inChain(i int, err error) error {
	if err == nil {
		return nil
	}
	if nan, ok := errors.AsType[*NaNError](err); ok {
		nan.Chain = i
		return err
	}
	return fmt.Errorf("sampler: chain %d: %w", i, err)
}

// wrap names the package in an error that leaves it.
func wrap(err error) error { return valid.Wrap("sampler", err) }
