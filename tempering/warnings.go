package tempering

import (
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/sampler/diagnose"
)

// A ladder has dozens of series, so these limits are looser than those for one:
// at the usual R-hat of 1.01, some rung of a sound run would nearly always fail.
const (
	worstRHat        = 1.05
	fewestESS        = 100
	worstRejection   = 0.9
	fewestRoundTrips = 10
)

// Diagnose examines the draws and lists reasons to distrust the run: a gap in
// the ladder, few round trips, and rungs whose energy or observables are frozen,
// or have an R-hat above 1.05 or a bulk ESS below 100. An empty list is no proof
// of mixing, as no diagnostic sees a mode that every chain missed.
func (r *Run) Diagnose() (warnings []string) {
	if len(r.Stats.Rejection) == 0 {
		return []string{"the run is empty"}
	}
	if k := floats.MaxIdx(r.Stats.Rejection); r.Stats.Rejection[k] > worstRejection {
		warnings = append(warnings, fmt.Sprintf("rungs %d and %d refuse %.0f%% of their swaps: put rungs between them",
			k, k+1, 100*r.Stats.Rejection[k]))
	}
	if r.Stats.RoundTrips < fewestRoundTrips {
		warnings = append(warnings, fmt.Sprintf("the replicas made only %d round trips, so the weights of separate modes may be wrong: run more scans",
			r.Stats.RoundTrips))
	}
	if r.Scans < diagnose.MinDraws {
		return append(warnings, fmt.Sprintf("%d scans are too few to judge the mixing", r.Scans))
	}
	warnings = append(warnings, r.mixingWarnings("the energy", r.Energies)...)
	for j, table := range r.Values {
		warnings = append(warnings, r.mixingWarnings(fmt.Sprintf("observable %d", j), table)...)
	}
	return warnings
}

func (r *Run) mixingWarnings(name string, table [][]float64) (warnings []string) {
	summaries, errs := make([]*diagnose.Summary, len(table)), make([]error, len(table))
	_ = parallel.For(r.workers, len(table), func(_, k int) error {
		summaries[k], errs[k] = diagnose.Summarize(slices.Collect(slices.Chunk(table[k], r.Scans)))
		return nil
	})
	var frozen, unmixed []int
	rHat, ess := 0.0, float64(r.Chains*r.Scans)
	for k, s := range summaries {
		// Any other error is an infinite energy at β = 0, which is legal.
		switch err := errs[k]; {
		case errors.Is(err, diagnose.ErrFrozen):
			frozen = append(frozen, k)
		case err == nil && (s.RHat > worstRHat || s.BulkESS < fewestESS):
			unmixed, rHat, ess = append(unmixed, k), max(rHat, s.RHat), min(ess, s.BulkESS)
		}
	}
	if frozen != nil {
		warnings = append(warnings, fmt.Sprintf("%s is frozen on rungs %v: the chains are stuck, or it is constant there", name, frozen))
	}
	if unmixed != nil {
		warnings = append(warnings, fmt.Sprintf("%s has not mixed on rungs %v (R-hat up to %.2f, ESS down to %.0f): run more scans or sweeps",
			name, unmixed, rHat, ess))
	}
	return warnings
}
