package rbm

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/logspace"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
	"github.com/boltzmann/boltzmann/tempering"
)

// AISSettings configures [Model.AIS] and [Model.RAISE]. The zero value works.
// For any other spacing of β, or a run split over processes, pass
// [Model.BaseRateLadder] to [tempering.AIS].
type AISSettings struct {
	// Data gives the base rates, as for [Model.BaseRateLadder]; use the
	// training set.
	Data mat.Matrix
	// Steps is the number of equal steps in β; 0 means 10,000.
	Steps int
	// Chains is the number of annealing runs; 0 means 128.
	Chains int
	Seed   uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS.
	Workers int
	// Observer, unless nil, is called after every step.
	Observer func(ebm.Progress)
}

func (s AISSettings) resolve(m *Model) (tempering.Ladder, tempering.AISSettings, error) {
	run := tempering.AISSettings{Chains: cmp.Or(s.Chains, 128), Seed: s.Seed, Workers: s.Workers, Observer: s.Observer}
	if err := valid.NotNegativeFields(s); err != nil {
		return nil, run, wrap(err)
	}
	l, err := m.BaseRateLadder(s.Data, gibbs.EvenBetas(cmp.Or(s.Steps, 10_000)))
	return l, run, err
}

// AIS estimates log Z by annealed importance sampling from the base rate
// (Salakhutdinov and Murray, 2008). The estimate is low on average, so a
// likelihood computed from it is optimistic, and its error bar cannot see a
// mode that no chain reached. Check it with more steps and with [Model.RAISE].
func (m *Model) AIS(ctx context.Context, s AISSettings) (*tempering.AISResult, error) {
	l, run, err := s.resolve(m)
	if err != nil {
		return nil, err
	}
	return tempering.AIS(ctx, l, run)
}

// RAISE estimates log Z by annealing in reverse from rows of test (Burda,
// Grosse and Salakhutdinov, 2015), one chain from each of s.Chains rows chosen
// at random. The result is usually high, so a likelihood computed from it is
// conservative. Strictly, that likelihood is a stochastic lower bound for the
// distribution at which forward annealing ends, which tends to the model's as
// the steps grow. Agreement with [Model.AIS] supports both.
//
// The estimate is a plain mean over the chains, so its ESS is their number.
func (m *Model) RAISE(ctx context.Context, test mat.Matrix, s AISSettings) (ebm.Estimate, error) {
	if err := m.core.Visible.CheckData(test); err != nil {
		return ebm.Estimate{}, wrap(err)
	}
	l, run, err := s.resolve(m)
	if err != nil {
		return ebm.Estimate{}, err
	}
	n, _ := test.Dims()
	order, start := stream.New(s.Seed, "raise").Rand().Perm(n), mat.NewDense(run.Chains, m.core.Visible.Variables, nil)
	for i := range run.Chains {
		rows.Copy(start.RawRowView(i), test, order[i%n])
	}
	result, err := tempering.ReverseAIS(ctx, l, start, run)
	if err != nil {
		return ebm.Estimate{}, err
	}
	logZ := logspace.Mean(result.LogWeights)
	logZ.Value = result.LogZ0 - logZ.Value
	return logZ, nil
}

// BaseRateLadder returns the path from independent units to the model, for
// annealing or replica exchange. The model at β has the weights βW, the hidden
// biases βb and the visible biases βa + (1−β)a⁰, where a⁰ gives the units the
// means that they have in data. If data is nil, short pilot runs find an a⁰
// that suits the model. The betas must rise from 0 to 1.
//
// A state of the ladder is the visible variables; the hidden ones are summed
// out. Unlike a ladder of temperatures, it works with a Gaussian layer.
func (m *Model) BaseRateLadder(data mat.Matrix, betas []float64) (tempering.Ladder, error) {
	if err := gibbs.CheckBetas(betas); err != nil {
		return nil, wrap(err)
	}
	path, err := m.path(data, slices.Clone(betas))
	if err != nil {
		return nil, wrap(err)
	}
	return path, nil
}

// path is BaseRateLadder for checked betas, which it keeps.
func (m *Model) path(data mat.Matrix, betas []float64) (*gibbs.Path, error) {
	baseRate, err := m.baseRate(data)
	if err != nil {
		return nil, err
	}
	packed, err := m.packed()
	if err != nil {
		return nil, err
	}
	return gibbs.NewPath(m.core, packed, baseRate, betas), nil
}

// baseRate returns the biases of independent visible units with the means of
// data, or if data is nil, biases that suit the model.
func (m *Model) baseRate(data mat.Matrix) ([]float64, error) {
	if data == nil {
		return m.ownBaseRate()
	}
	mean, err := m.core.Visible.DataMeans(data, nil)
	if err != nil {
		return nil, err
	}
	n, _ := data.Dims()
	return m.core.Visible.BaseRates(mean, n), nil
}
