package tempering

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/sampler"
	"github.com/boltzmann/boltzmann/tempering/internal/doubt"
)

const quenchChains, quenchSweeps = 32, 10

// quench searches for modes by sweeping fresh states on the last rung at once. They fall
// into modes by the width of their basins, where slow cooling goes by their weights at a
// high temperature. It returns their ends, and their depths as [settle] measures them.
// A search on which the model fails finds nothing, as it visits states that no run would.
func quench(ctx context.Context, l Ladder, streams ebm.Streams, sweeps int) (states [][]float64, depths []float64) {
	ladders := []Ladder{l}
	if t, ok := l.(*Temperatures); ok {
		// A model's own chains may redraw a whole layer first, and so forget half of a start.
		_, own := t.energy.(ebm.Kernel)
		if _, fast := t.energy.(ebm.Differ); own && fast && continuous(t.energy) == nil {
			ladders = append(ladders, &Temperatures{energy: t.energy, kernel: sampler.Gibbs{}, betas: t.betas})
		}
	}
	streams.Seed = uint64(stream.New(streams.Seed, "quench"))
	for _, l := range ladders {
		r, err := newReplicas(l, streams)
		if err != nil {
			continue
		}
		if found, err := settle(ctx, l, r, sweeps); err == nil {
			states, depths = append(states, statesOf(r, l.Dim())...), append(depths, found...)
		}
	}
	return states, depths
}

// deepestQuench returns the deepest end of a [quench], or a depth of +Inf if there is none.
func deepestQuench(ctx context.Context, l Ladder, seed uint64, workers int) (state []float64, depth float64) {
	states, depths := quench(ctx, l, ebm.Streams{Seed: seed, N: quenchChains, Workers: workers}, quenchSweeps)
	if states == nil {
		return nil, math.Inf(1)
	}
	return states[floats.MinIdx(depths)], floats.Min(depths)
}

func statesOf(s ebm.States, dim int) [][]float64 {
	states := newTable(s.Len(), dim)
	for i, x := range states {
		s.State(x, i)
	}
	return states
}

// settle sweeps the replicas on the last rung. It returns their depths: the log ratios
// towards the rung before, which on a ladder of temperatures rise with the energy.
func settle(ctx context.Context, l Ladder, r Replicas, sweeps int) ([]float64, error) {
	last, depths := slices.Repeat([]int{l.Rungs() - 1}, r.Len()), make([]float64, r.Len())
	for range sweeps {
		if err := sweep(ctx, r, nil, last, 1); err != nil {
			return nil, err
		}
	}
	return depths, r.LogRatio(depths, last, slices.Repeat([]int{l.Rungs() - 2}, r.Len()))
}

// misses reports whether a quenched depth lies far below every draw of the last rung.
func (r *Run) misses(depth float64) bool {
	last := len(r.Betas) - 1
	energies := r.Energies[last]
	return depth/(r.Betas[last]-r.Betas[last-1]) < floats.Min(energies)-finiteSpread(energies)-3/r.Betas[last]
}

func missedModeDoubt() doubt.List {
	return doubt.New("use the model's own log Z if it has one, as an RBM does, or give a Kernel whose moves cross between the modes",
		"cooling at once found a deep, narrow mode that slow cooling does not reach")
}
