package sampler

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/sampler/diagnose"
)

// Result is the draws of [Sample], with the evidence on whether to trust them.
type Result struct {
	// Kernel is the kernel that was given or picked, without the chains' tuning.
	Kernel ebm.Kernel
	// Draws has a matrix for each chain, with one draw a row.
	Draws []*mat.Dense
	// Energies[c][t] is the energy of draw t of chain c.
	Energies [][]float64
	// Betas[t] is the β of draw t, and Moves[t] the mean over chains of the
	// single sweeps since the draw before.
	Betas []float64
	Moves []ebm.Move

	// RHat and ESS are the worst R-hat and bulk ESS among the energy and up to
	// 100 coordinates, evenly spaced: see package diagnose. With nothing to
	// judge by, they are +Inf and 0. Chains in symmetric copies of one mode
	// have a large R-hat, yet agree on every invariant quantity.
	RHat, ESS float64
	// Frozen lists the chains whose draws are all the same.
	Frozen []int
	// Divergences counts the trajectories of HMC or NUTS that blew up after the
	// warm-up, and DepthCapped those that NUTS cut short at its MaxDepth.
	Divergences, DepthCapped int
	// Warnings says in words what is wrong, and is empty if nothing seems to
	// be. No diagnostic can see a mode that every chain missed.
	Warnings []string
}

// Trace returns f of every draw, by chain, as package diagnose takes it.
// f must not modify x.
func (r *Result) Trace(f func(x []float64) float64) [][]float64 {
	trace := make([][]float64, len(r.Draws))
	for c, draws := range r.Draws {
		n, _ := draws.Dims()
		trace[c] = make([]float64, n)
		for t := range n {
			trace[c][t] = f(draws.RawRowView(t))
		}
	}
	return trace
}

// Mean estimates the expectation of f, with an error that allows for
// autocorrelation. If f never changes it returns [diagnose.ErrFrozen].
func (r *Result) Mean(f func(x []float64) float64) (ebm.Estimate, error) {
	return diagnose.Mean(r.Trace(f))
}

// maxDiagnosed keeps the diagnosis of a large model cheaper than its sampling.
const maxDiagnosed = 100

func (r *Result) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *Result) diagnose(e ebm.Energy, workers int) {
	r.RHat, r.ESS = math.Inf(1), 0
	if r.Divergences > 0 {
		r.warn("%d trajectories diverged, so the draws may miss a narrow region: raise the kernel's Accept, or reparameterise", r.Divergences)
	}
	if r.DepthCapped > 0 {
		r.warn("%d trajectories were cut short, which slows mixing: raise MaxDepth, or reparameterise", r.DepthCapped)
	}
	if low, high := floats.Min(r.Betas), floats.Max(r.Betas); high > 1.01*low {
		r.warn("the thermostat moved β between %.4g and %.4g, so the draws follow no single distribution", low, high)
	}
	if len(r.Betas) < diagnose.MinDraws {
		r.warn("%d draws a chain are too few to diagnose", len(r.Betas))
		return
	}
	for c, draws := range r.Draws {
		// A matrix equals itself shifted by a row only if all rows are equal.
		if raw := draws.RawMatrix(); slices.Equal(raw.Data[raw.Cols:], raw.Data[:len(raw.Data)-raw.Cols]) {
			r.Frozen = append(r.Frozen, c)
		}
	}
	if len(r.Frozen) > 0 {
		r.warn("%d of %d chains are frozen: use a higher temperature, replica exchange or a smaller step", len(r.Frozen), len(r.Draws))
	}
	if len(r.Frozen) < len(r.Draws) {
		r.diagnoseMixing(watched(e), workers)
	}
}

// watched returns evenly spaced coordinates from among those that can change.
func watched(e ebm.Energy) []int {
	d, _ := e.(ebm.Discrete)
	var free []int
	for i := range e.Dim() {
		if d == nil || len(d.Values(i)) != 1 {
			free = append(free, i)
		}
	}
	picked := make([]int, min(len(free), maxDiagnosed))
	for j := range picked {
		picked[j] = free[j*len(free)/len(picked)]
	}
	return picked
}

// diagnoseMixing passes on the warnings about the energy and the worst coordinate.
func (r *Result) diagnoseMixing(coordinates []int, workers int) {
	summaries := make([]*diagnose.Summary, 1+len(coordinates)) // nil where frozen
	err := parallel.For(workers, len(summaries), func(_, j int) (err error) {
		trace := r.Energies
		if j > 0 {
			trace = r.Trace(func(x []float64) float64 { return x[coordinates[j-1]] })
		}
		if summaries[j], err = diagnose.Summarize(trace); errors.Is(err, diagnose.ErrFrozen) {
			return nil
		}
		return err
	})
	if err != nil {
		r.warn("the draws cannot be diagnosed: %v", err)
		return
	}
	var (
		rHats, sizes  []float64
		worst, frozen int
	)
	for j, s := range summaries {
		if s == nil {
			frozen += min(j, 1) // a constant energy is no fault
			continue
		}
		rHats, sizes = append(rHats, s.RHat), append(sizes, s.BulkESS)
		if j > 0 && len(s.Warnings) > 0 && (worst == 0 || s.RHat > summaries[worst].RHat) {
			worst = j
		}
	}
	if len(rHats) > 0 {
		r.RHat, r.ESS = slices.Max(rHats), slices.Min(sizes)
	}
	if summaries[0] != nil {
		for _, warning := range summaries[0].Warnings {
			r.warn("energy: %s", warning)
		}
	}
	if worst > 0 {
		for _, warning := range summaries[worst].Warnings {
			r.warn("coordinate %d: %s", coordinates[worst-1], warning)
		}
	}
	if frozen > 0 {
		r.warn("%d of the %d coordinates examined are frozen in every chain", frozen, len(coordinates))
	}
}
