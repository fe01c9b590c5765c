package cascade

import (
	"errors"

	"github.com/boltzmann/boltzmann/internal/valid"
)

var errNilModel = errors.New("the model is nil")

// checkChains refuses a single chain, as standard errors come from the spread
// between chains.
func checkChains(chains int) error {
	if chains == 1 {
		return errors.New("the setting Chains is 1; standard errors need at least 2")
	}
	return nil
}

// wrap names the package in an error that leaves it.
func wrap(err error) error { return valid.Wrap("cascade", err) }
