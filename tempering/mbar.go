package tempering

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/tempering/internal/doubt"
)

// MBARSettings configures [NewMBAR]. The zero value works.
type MBARSettings struct {
	// Tolerance bounds the residual; 0 means 10⁻¹⁰.
	Tolerance float64
	// MaxIterations bounds the steps of the solver; 0 means 100. If you set it,
	// failed checks are reported in Warnings alone.
	MaxIterations int
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
}

// MBAR reweights the draws of all rungs to any β, by the multistate Bennett
// acceptance ratio of Shirts and Chodera (2008). With N_k draws on rung k, it
// solves
//
//	D_s = Σ_k N_k exp(F_k − β_k E_s)      exp(−F_k) = Σ_s exp(−β_k E_s) / D_s
//
// for the free energies F_k, and gives draw s the weight exp(−β E_s) / D_s.
// The weights are interpolated between a few energies, to about ten digits, so
// the work grows in proportion to the number of draws however many rungs there are.
//
// Errors come from a jackknife: the draws of every rung are cut into at most 20
// blocks, and the equations are solved again without each block in turn.
//
// An MBAR is safe for concurrent use.
type MBAR struct {
	// Residual measures how far the equations are from holding.
	Residual float64
	// Converged reports that Residual met the tolerance, and that the energies
	// of neighbouring rungs overlap, without which the equations fix nothing.
	Converged bool
	// Warnings lists the checks that failed.
	Warnings []string

	*pool
	// deleted is the block that this view leaves out, or the number of blocks.
	deleted int
	// logD returns log D of every draw, in this view.
	logD func() []float64
}

// NewMBAR solves the MBAR equations for d. It copies what it needs of d.
//
// If neighbouring rungs share too few energies, or the draws of a rung are worth
// fewer than 50 independent ones because they are correlated, it returns the result
// together with an [ebm.UnreliableError].
func NewMBAR(ctx context.Context, d Draws, s MBARSettings) (*MBAR, error) {
	m, doubts, err := solveMBAR(ctx, d, s)
	if err != nil {
		return nil, err
	}
	doubts = append(doubts, d.correlation()...)
	if m.Warnings = doubts.Warnings(); s.MaxIterations > 0 {
		return m, nil
	}
	return m, doubts.Err("tempering", "the free energies")
}

// solveMBAR is NewMBAR without a judgement of how well the draws have mixed.
func solveMBAR(ctx context.Context, d Draws, s MBARSettings) (*MBAR, doubt.List, error) {
	if err := cmp.Or(wrap(valid.NotNegativeFields(s)), ctx.Err()); err != nil {
		return nil, nil, err
	}
	if err := d.check(); err != nil {
		return nil, nil, err
	}
	s.Tolerance, s.MaxIterations = cmp.Or(s.Tolerance, 1e-10), cmp.Or(s.MaxIterations, 100)
	p, err := newPool(ctx, d, s.Workers)
	if err != nil {
		return nil, nil, err
	}
	whole, overlap, err := p.solve(ctx, d, s)
	if err != nil {
		return nil, nil, err
	}
	var doubts doubt.List
	if k := floats.MinIdx(overlap); tooLittleOverlap(overlap[k], d.shortest()) {
		doubts = overlapDoubt(k, overlap[k])
	} else if !(whole.residual <= s.Tolerance) {
		doubts = doubt.New("raise MaxIterations or Tolerance", "MBAR did not converge: its residual is %.2g", whole.residual)
	}
	m := &MBAR{Residual: whole.residual, Converged: doubts == nil, pool: p}
	return m.without(p.blocks), doubts, nil
}

func mustBeBeta(beta float64) {
	if err := valid.NotNegative("β", beta); err != nil {
		panic(wrap(err).Error())
	}
}

// Weights returns the weight at beta of every draw, rung after rung in the
// order of [Draws]. They sum to 1, so Σ w_s g(x_s) estimates the mean of any g.
// It panics if beta is negative or not finite.
func (m *MBAR) Weights(beta float64) []float64 {
	mustBeBeta(beta)
	w := slices.Concat(m.energies...)
	for s, logD := range m.logD() {
		w[s] = tilt(beta, w[s]) - logD
	}
	return logspace.Normalize(w, w)
}

// Jackknife gives error bars to statistics of the caller's own. It calls
// statistics with m, for the values, and then once for each block with a view
// of m in which that block's draws have weight 0. Every call must return as
// many values; calls may be concurrent.
//
// Each ESS is that of the energy, summed over the rungs.
func (m *MBAR) Jackknife(statistics func(*MBAR) []float64) []ebm.Estimate {
	return m.jackknife(m.workers, statistics)
}

// without returns the view that leaves out a block.
func (m *MBAR) without(block int) *MBAR {
	view := *m
	view.deleted, view.logD = block, sync.OnceValue(func() []float64 { return m.logDOfDraws(block) })
	return &view
}

func (m *MBAR) jackknife(workers int, statistics func(*MBAR) []float64) []ebm.Estimate {
	values := slices.Clone(statistics(m))
	deleted := newTable(len(values), m.blocks)
	_ = parallel.For(workers, m.blocks, func(_, b int) error {
		again := statistics(m.without(b))
		if len(again) != len(values) {
			panic(fmt.Sprintf("tempering: Jackknife's function returned %d values and then %d", len(values), len(again)))
		}
		for j, v := range again {
			deleted[j][b] = v
		}
		return nil
	})
	estimates := make([]ebm.Estimate, len(values))
	for j, v := range values {
		estimates[j] = ebm.Estimate{Value: v, StdErr: logspace.JackknifeError(deleted[j]), ESS: m.ess}
	}
	return estimates
}
