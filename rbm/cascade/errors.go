package cascade

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/boltzmann/boltzmann/internal/valid"
)

// checkCounts refuses the negative values of the settings that all runs of
// chains share.
func checkCounts(chains, warmup, sweeps, workers int) error {
	if chains == 1 {
		return errors.New("the setting Chains is 1; standard errors need at least 2")
	}
	return cmp.Or(valid.NotNegative("Chains", chains), valid.NotNegative("Warmup", warmup),
		valid.NotNegative("Sweeps", sweeps), valid.NotNegative("Workers", workers))
}

// wrap names the package in an error that leaves it.
func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cascade: %w", err)
}
