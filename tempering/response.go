package tempering

import (
	"cmp"
	"context"
	"errors"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/progress"
)

const (
	fastSweeps = 4
	// maxCancelledDraws are analysed in about 50 ms.
	maxCancelledDraws = 1 << 17
)

// ResponseSettings configures [Response]. The zero value works.
type ResponseSettings struct {
	// Betas is the ladder to start from, in increasing order; nil means one
	// that ends at β = 1 (see [Tune]). Its ends stay, and the rungs between
	// them are moved and added to unless FixedBetas is set.
	Betas      []float64
	FixedBetas bool
	// Kernel is the sampler; nil picks the best that the model allows.
	Kernel ebm.Kernel
	// Chains is the number of independent copies of the ladder; 0 means 4.
	Chains int
	// Scans is the number of draws that each chain makes on each rung. With
	// 0 it is 2000, and the call checks itself and works longer if it must. If you
	// set it you get exactly that run, and failed checks are reported in Warnings.
	Scans int
	// Warmup is the number of scans that are discarded before them, and the
	// length of the tuning before those; 0 means 500.
	Warmup int
	// SweepsPerScan is the number of sweeps between swaps; 0 means 1, or 4 for a
	// model with fast chains of its own, where a sweep costs less than analysing
	// its draw.
	SweepsPerScan int
	// Start, unless nil, holds the states to start from: one row for all rungs,
	// or one for each β that was given.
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

// Curves is the thermodynamics of a model over a range of β.
type Curves struct {
	// Points samples the curves finely enough to plot them.
	Points []Point
	// MBAR evaluates them at any β, finds their peaks, and gives weights and
	// error bars for statistics of the caller's own.
	MBAR *MBAR
	// Run holds the draws and the statistics of the exchange.
	Run *Run
	// Warnings lists the checks that failed. If there are any, no Point is Reliable.
	Warnings []string
}

// Response takes a model and observables to their response curves, with error
// bars. It is [Tune], [Sample] and [NewMBAR] in one call. Its time grows in
// proportion to the rungs and to the scans.
//
// Unless Scans is set, the run is checked and lengthened as in [Sample], up to 27
// times. Curves that still fail come with an [ebm.UnreliableError]. An improper prior
// or posterior is refused as in [NewTemperatures].
//
// A run cancelled after its warm-up returns the curves of the draws that it has
// made, together with the context's error. To do so promptly it thins the run to about
// 130,000 draws over all rungs. [Sample] keeps every draw when it is cancelled.
func Response(ctx context.Context, e ebm.Energy, observables []Observable, s ResponseSettings) (*Curves, error) {
	if _, fast := e.(ebm.Kernel); fast {
		s.SweepsPerScan = cmp.Or(s.SweepsPerScan, fastSweeps)
	}
	tuning := TuneSettings{
		Kernel: s.Kernel, FixedBetas: s.FixedBetas, Warmup: s.Warmup, SweepsPerScan: s.SweepsPerScan,
		Start: s.Start, Seed: s.Seed, Workers: s.Workers,
	}
	sampling := SampleSettings{
		Chains: s.Chains, Scans: s.Scans, Warmup: s.Warmup, SweepsPerScan: s.SweepsPerScan,
		KeepStates: s.KeepStates, Seed: s.Seed, Workers: s.Workers,
	}
	if err := sampling.check(observables); err != nil {
		return nil, err
	}
	pilot := tuning.scans()
	total := pilot + cmp.Or(s.Warmup, defaultWarmup) + cmp.Or(s.Scans, defaultScans)
	tuning.Observer = func(p ebm.Progress) { progress.Report(s.Observer, p.Done, total) }
	sampling.Observer = func(p ebm.Progress) { progress.Report(s.Observer, pilot+p.Done, pilot+p.Total) }

	ladder, err := Tune(ctx, e, s.Betas, tuning)
	if err != nil {
		return nil, err
	}
	sampling.Start = carryStart(s.Start, s.Betas, ladder.betas)
	checked := s.Scans == 0
	run, doubts, stopped := sample(ctx, ladder, observables, sampling, checked)
	if run == nil {
		return nil, stopped
	}
	mbar, unsolved, err := solveMBAR(ctx, run.Draws, MBARSettings{Workers: s.Workers})
	if err != nil && ctx.Err() != nil { // The draws are worth keeping.
		stride := run.Scans/max(maxCancelledDraws/(run.Chains*run.rungs), 2) + 1
		run.keep(run.Scans/stride, stride)
		stopped = ctx.Err()
		mbar, unsolved, err = solveMBAR(context.WithoutCancel(ctx), run.Draws, MBARSettings{Workers: s.Workers})
	}
	if err != nil {
		return nil, errors.Join(stopped, err)
	}
	doubts = append(doubts, unsolved...)
	mbar.Warnings = doubts.Warnings()
	curves := &Curves{Points: mbar.Curve(), MBAR: mbar, Run: run, Warnings: doubts.Warnings()}
	if stopped != nil || !checked {
		return curves, stopped
	}
	return curves, doubts.Err("tempering", "the response curves")
}
