package rbm

import (
	"cmp"
	"context"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/progress"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
)

// SampleSettings configures [Model.Sample]. The zero value works.
type SampleSettings struct {
	// Chains is the number of samples; 0 means one for each row of Start, or 100.
	Chains int
	// Sweeps is the length of each chain; 0 means 2,000.
	Sweeps int
	// Start holds the chains' first visible states, repeated as needed. Without
	// it they start from independent units and spend the first half of their
	// sweeps annealing to the model, which weights its modes better than
	// starting cold. Where the weights of distant modes matter, that is not
	// enough: use [Trajectory.Sample] or replica exchange.
	Start mat.Matrix
	Seed  uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS.
	Workers int
	// Observer, unless nil, is called after every sweep.
	Observer func(ebm.Progress)
}

// Samples are the last states of independent chains, one a row.
type Samples struct {
	Visible, Hidden *mat.Dense
	// Flip and HiddenFlip are the fractions of discrete variables that the last
	// sweep changed. A HiddenFlip near 0 means that the chains are frozen, and
	// the samples tell more of where they started than of the model.
	Flip, HiddenFlip float64
}

// Sample runs block Gibbs chains. A cancelled run returns the chains as they
// stand, with the context's error.
func (m *Model) Sample(ctx context.Context, s SampleSettings) (*Samples, error) {
	if err := valid.NotNegativeFields(s); err != nil {
		return nil, wrap(err)
	}
	sweeps := cmp.Or(s.Sweeps, 2000)
	p, err := m.startChains(s)
	if err != nil {
		return nil, wrap(err)
	}
	for done := 1; done <= sweeps && err == nil; done++ {
		if s.Start == nil {
			p.SetBeta(min(2*float64(done)/float64(sweeps), 1))
		}
		p.Visible.Mark()
		p.Hidden.Mark()
		p.Sweep(nil, 1)
		progress.Report(s.Observer, done, sweeps)
		err = ctx.Err()
	}
	return &Samples{
		Visible: p.Visible.Matrix(), Hidden: p.Hidden.Matrix(),
		Flip: stat.Mean(p.Visible.FlipRates(), nil), HiddenFlip: stat.Mean(p.Hidden.FlipRates(), nil),
	}, err
}

func (m *Model) startChains(s SampleSettings) (*gibbs.Population, error) {
	streams := ebm.Streams{Seed: s.Seed, N: cmp.Or(s.Chains, 100), Workers: s.Workers}
	if s.Start == nil {
		return m.baseRateChains(streams, "sample")
	}
	if err := m.core.Visible.CheckData(s.Start); err != nil {
		return nil, err
	}
	packed, err := m.packed()
	if err != nil {
		return nil, err
	}
	n, _ := s.Start.Dims()
	streams.N = cmp.Or(s.Chains, n)
	p, err := gibbs.NewSeeded(m.core.Level, packed, streams, "sample")
	if err != nil {
		return nil, err
	}
	p.Visible.SetRows(s.Start, rows.Range(n))
	p.Hidden.Draw()
	return p, nil
}

// baseRateChains returns exact draws at β = 0 of the path from the model's own
// base rate.
func (m *Model) baseRateChains(s ebm.Streams, purpose string) (*gibbs.Population, error) {
	path, err := m.path(nil, nil)
	if err != nil {
		return nil, err
	}
	return path.NewChains(s, purpose)
}
