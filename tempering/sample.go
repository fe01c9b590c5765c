package tempering

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/chains"
	"github.com/boltzmann/boltzmann/internal/progress"
	"github.com/boltzmann/boltzmann/internal/valid"
)

const (
	defaultChains = 4
	defaultScans  = 2000
	defaultWarmup = 500
)

// Observable is a function of a state, such as an order parameter. It must be
// safe for concurrent use, and must neither keep nor modify x.
type Observable func(x []float64) float64

// SampleSettings configures [Sample]. The zero value works.
type SampleSettings struct {
	// Chains is the number of independent copies of the ladder; 0 means 4.
	Chains int
	// First numbers the first of them, for a run that is split over processes.
	First int
	// Scans is the number of draws that each chain makes on each rung; 0 means
	// 2000. They follow Warmup scans that are discarded; 0 means 500.
	Scans, Warmup int
	// SweepsPerScan is the number of sweeps between swaps; 0 means 1.
	SweepsPerScan int
	// Start, unless nil, holds the state that every chain starts from: one row
	// for all rungs, or one for each.
	Start mat.Matrix
	// KeepStates records every draw's state, at 8 bytes a coordinate.
	KeepStates bool
	Seed       uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
	// Observer, unless nil, is called after every scan.
	Observer func(ebm.Progress)
}

// Run is the record of a replica exchange.
type Run struct {
	// Draws has Betas and Energies only if the ladder is a [Temperatures].
	Draws
	// Stats describes the scans after the warm-up.
	Stats ExchangeStats
	// Scans is the number of draws that each chain made on each rung.
	Scans int

	rungs, workers int
	// ratio holds, by rung and draw, the log ratio towards the rung that a swap
	// was proposed with. Temperatures have their energies instead.
	ratio  [][]float64
	tally  tally
	origin origin
}

// Sample runs an [Exchange] on l and records the observables on every rung.
// Rung 0 is drawn afresh in every scan if the replicas are a [Refresher].
//
// A cancelled run returns the scans that it has recorded, or nil if there are
// none, together with the context's error.
func Sample(ctx context.Context, l Ladder, observables []Observable, s SampleSettings) (*Run, error) {
	if err := s.check(observables); err != nil {
		return nil, err
	}
	s.Chains, s.Scans, s.Warmup = cmp.Or(s.Chains, defaultChains), cmp.Or(s.Scans, defaultScans), cmp.Or(s.Warmup, defaultWarmup)
	x, err := newRefreshing(l, ExchangeSettings{Chains: s.Chains, First: s.First, SweepsPerScan: s.SweepsPerScan, Seed: s.Seed, Workers: s.Workers})
	if err != nil {
		return nil, err
	}
	if err := x.startFrom(s.Start); err != nil {
		return nil, err
	}
	rec := newRecorder(x, observables, s)
	total := s.Warmup + s.Scans
	for range s.Warmup {
		if err := x.scan(ctx, nil); err != nil {
			return nil, err
		}
		progress.Report(s.Observer, x.scans, total)
	}
	x.ResetStats()
	for range s.Scans {
		if err := x.scan(ctx, rec.observe); err != nil {
			if rec.done > 0 && errors.Is(err, ctx.Err()) {
				return rec.finish(), err
			}
			return nil, err
		}
		rec.endScan()
		progress.Report(s.Observer, x.scans, total)
	}
	return rec.finish(), nil
}

func (s SampleSettings) check(observables []Observable) error {
	for j, f := range observables {
		if f == nil {
			return fmt.Errorf("tempering: observable %d is nil", j)
		}
	}
	return wrap(valid.NotNegativeFields(s))
}

// newRefreshing returns an exchange that refreshes rung 0 if that is possible
// and of any use.
func newRefreshing(l Ladder, s ExchangeSettings) (*Exchange, error) {
	x, err := NewExchange(l, s)
	if err != nil {
		return nil, err
	}
	if t, ok := l.(*Temperatures); ok && t.sweepsExactlyAtZero() {
		return x, nil
	}
	if r, ok := x.replicas.(Refresher); ok {
		// The first scan replaces this trial draw, so it changes no result.
		err := r.Refresh(0, &x.src)
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return nil, err
		}
		x.settings.Refresh = err == nil
	}
	return x, nil
}

// scan makes one scan, calling observe, unless it is nil, before the swaps.
func (x *Exchange) scan(ctx context.Context, observe func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := x.Sweep(); err != nil {
		return err
	}
	if observe != nil {
		if err := observe(); err != nil {
			return err
		}
	}
	return x.Swap()
}

// startFrom sets the states of an exchange that has made no swap.
func (x *Exchange) startFrom(start mat.Matrix) error {
	return wrap(chains.SetStart(x.replicas, x.ladder.Dim(), start, x.rungs))
}

// LogZ estimates log Z_k − log Z_0 for every rung k of any ladder. The errors
// come from a jackknife that deletes a block of scans from all rungs at once.
func (r *Run) LogZ(method Estimator) ([]ebm.Estimate, error) {
	if r.ratio == nil {
		return r.Draws.LogZ(method)
	}
	return method.accumulate(r.rungs, r.Chains, func(k int) (forward, backward []float64) {
		for draw := range r.ratio[k] {
			if scan := r.origin.Warmup + draw%r.Scans; scan%2 == k%2 {
				forward, backward = append(forward, r.ratio[k][draw]), append(backward, r.ratio[k+1][draw])
			}
		}
		return forward, backward
	})
}
