package rbm

import (
	"cmp"
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/progress"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/rbm/internal/trajectory"
	"github.com/boltzmann/boltzmann/tempering"
)

// TrajectorySettings configures [Trajectory.Sample]. The zero value works. For
// observables on every rung, or a run split over processes, pass the trajectory
// to [tempering.Sample].
type TrajectorySettings struct {
	// Chains is the number of replicas on each rung; 0 means 100.
	Chains int
	// Scans, each of which sweeps every rung and proposes swaps, follow Warmup
	// scans that are discarded; 0 means 500 of either.
	Scans, Warmup int
	// SweepsPerScan is the number of sweeps between swaps; 0 means 1.
	SweepsPerScan int
	// Draws is the number of samples from each chain, spread evenly over the
	// scans; 0 means 1, at the end.
	Draws int
	Seed  uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS.
	Workers int
	// Observer, unless nil, is called after every scan.
	Observer func(ebm.Progress)
}

// TrajectorySamples is the result of replica exchange along a [Trajectory].
type TrajectorySamples struct {
	// Visible holds samples of the last model, one a row: the first draw of
	// every chain, then the second, and so on.
	Visible *mat.Dense
	// LogZ is that of the last model, from Bennett's acceptance ratio between
	// each rung and the next. RungLogZ holds it for every rung.
	LogZ     ebm.Estimate
	RungLogZ []ebm.Estimate
	// Stats has the round trips, and the swap rates as 1 − Rejection. Judge the
	// run by its round trips: it is they that set the weights of the modes.
	Stats tempering.ExchangeStats
	// Warnings lists reasons to distrust the run.
	Warnings []string
}

// Sample draws fresh samples of the last model, and estimates its log Z, by
// parallel trajectory tempering. Each rung starts from the reweighted chains of
// the one before. A cancelled run returns only the context's error.
func (t *Trajectory) Sample(ctx context.Context, s TrajectorySettings) (*TrajectorySamples, error) {
	if err := valid.NotNegativeFields(s); err != nil {
		return nil, wrap(err)
	}
	s.Chains, s.Scans, s.Warmup, s.Draws = cmp.Or(s.Chains, 100), cmp.Or(s.Scans, 500), cmp.Or(s.Warmup, 500), cmp.Or(s.Draws, 1)
	// Bennett's estimate needs two proposals between each pair of rungs.
	if s.Scans < max(s.Draws, 4) {
		return nil, fmt.Errorf("rbm: %d Scans are too few; there must be at least 4, and one for each of the %d Draws", s.Scans, s.Draws)
	}
	ladder := &warmLadder{Trajectory: t, ctx: ctx}
	visible, drawn := mat.NewDense(s.Draws*s.Chains, t.Dim(), nil), 0
	run, err := tempering.Sample(ctx, ladder, nil, tempering.SampleSettings{
		Chains: s.Chains, Scans: s.Scans, Warmup: s.Warmup, SweepsPerScan: s.SweepsPerScan, Seed: s.Seed, Workers: s.Workers,
		Observer: func(p ebm.Progress) {
			if (p.Done-s.Warmup)*s.Draws >= (drawn+1)*s.Scans {
				for chain, replica := range ladder.top {
					ladder.State(visible.RawRowView(drawn*s.Chains+chain), replica)
				}
				drawn++
			}
			progress.Report(s.Observer, p.Done, p.Total)
		},
	})
	if err != nil {
		return nil, err
	}
	logZ, err := run.LogZ(tempering.Bennett)
	if err != nil {
		return nil, err
	}
	for k := range logZ {
		logZ[k].Value += t.rungs.Models[0].UncoupledLogZ()
	}
	return &TrajectorySamples{Visible: visible, LogZ: logZ[len(logZ)-1], RungLogZ: logZ, Stats: run.Stats, Warnings: run.Diagnose()}, nil
}

// warmLadder is a trajectory for one exchange, and that exchange's replicas. It
// starts them near equilibrium and knows which were last swept on the top rung.
type warmLadder struct {
	*Trajectory
	*trajectory.Replicas
	ctx context.Context
	top []int
}

func (l *warmLadder) NewReplicas(s ebm.Streams) (tempering.Replicas, error) {
	r, err := l.Trajectory.NewReplicas(s)
	if err != nil {
		return nil, err
	}
	l.Replicas = r.(*trajectory.Replicas)
	return l, l.Anneal(l.ctx, stream.New(s.Seed, "climb"))
}

func (l *warmLadder) Sweep(moves []ebm.Move, rung []int, n int) error {
	err := l.Replicas.Sweep(moves, rung, n)
	l.top = append(l.top[:0], l.OnLastRung()...)
	return err
}
