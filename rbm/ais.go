package rbm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
	"github.com/boltzmann/boltzmann/rbm/internal/modes"
	"github.com/boltzmann/boltzmann/tempering"
)

// LogZSettings configures [Model.LogZ]. The zero value works.
type LogZSettings struct {
	// Data gives the base rates for annealing, as for [Model.BaseRateLadder]. Use the
	// training set if you have it.
	Data mat.Matrix
	Seed uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never changes a result.
	Workers int
	// Observer, unless nil, is called after every step of annealing. The total grows if
	// more steps turn out to be needed.
	Observer func(ebm.Progress)
}

// LogZ returns the logarithm of the model's normaliser, for [Model.LogLikelihood].
//
// It is the exact sum, with a standard error of 0, where that takes no more than a few
// seconds: up to about 22 binary units in the smaller layer. Otherwise it is the checked
// annealing of [Model.AIS]. If that fails its checks and the model is too large for
// [Model.ExactLogZ], the best estimate comes with an [ebm.UnreliableError].
func (m *Model) LogZ(ctx context.Context, s LogZSettings) (ebm.Estimate, error) {
	if err := valid.NotNegativeFields(s); err != nil {
		return ebm.Estimate{}, wrap(err)
	}
	if s.Data != nil {
		if err := m.core.Visible.CheckShape(s.Data); err != nil {
			return ebm.Estimate{}, wrap(err)
		}
	}
	if !m.core.Coupled() {
		return ebm.Estimate{Value: m.core.UncoupledLogZ()}, nil
	}
	if m.core.QuickToSum(quickSum) {
		return m.exactLogZ(ctx, s.Workers)
	}
	result, err := m.AIS(ctx, AISSettings{Data: s.Data, Seed: s.Seed, Workers: s.Workers, Observer: s.Observer})
	if result == nil {
		return ebm.Estimate{}, err
	}
	if err != nil {
		if exact, err := m.exactLogZ(ctx, s.Workers); !errors.Is(err, errors.ErrUnsupported) {
			return exact, err
		}
	}
	return result.LogZ, err
}

// quickSum is the cost of checked annealing, in the terms of core.Model.QuickToSum.
const quickSum = 1 << 22

// AISSettings configures [Model.AIS] and [Model.RAISE]. The zero value works.
//
// With Steps and Chains both 0, the call checks itself and works as long as it must. If
// you set either, you get exactly that run of block Gibbs sampling. For any other spacing
// of β, or a run split over processes, pass [Model.BaseRateLadder] to [tempering.AIS].
type AISSettings struct {
	// Data gives the base rates, as for [Model.BaseRateLadder]; use the
	// training set.
	Data mat.Matrix
	// Steps is the number of equal steps in β, at most 10⁸. If only Chains is set, it is 10,000.
	Steps int
	// Chains is the number of annealing runs. If only Steps is set, it is 128.
	Chains int
	Seed   uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never changes a result.
	Workers int
	// Observer, unless nil, is called after every step. In a checked run the total grows
	// if more steps turn out to be needed.
	Observer func(ebm.Progress)
}

func (s AISSettings) checked() bool { return s.Steps == 0 && s.Chains == 0 }

// budget returns the steps and the chains of a run that is not checked.
func (s AISSettings) budget() (steps, chains int) {
	return cmp.Or(s.Steps, 10_000), cmp.Or(s.Chains, 128)
}

// problem checks s, and returns what package modes needs to anneal the model.
func (m *Model) problem(ctx context.Context, s AISSettings) (modes.Problem, error) {
	p := modes.Problem{Model: m.core, Seed: s.Seed, Workers: s.Workers, Observer: s.Observer}
	err := cmp.Or(valid.NotNegativeFields(s), m.checkChains(s.Chains), checkSteps("Steps", s.Steps))
	if err == nil {
		p.Packed, err = m.packed()
	}
	if err == nil {
		p.BaseRate, err = m.baseRate(ctx, s.Data)
	}
	return p, err
}

// annealer returns the model's annealer, after its pilot runs.
func (m *Model) annealer(ctx context.Context, s AISSettings) (*modes.Annealer, error) {
	p, err := m.problem(ctx, s)
	if err != nil {
		return nil, err
	}
	return modes.NewAnnealer(ctx, p)
}

// checkSteps returns an error if a setting asks for more steps or sweeps than any use has.
func checkSteps(name string, steps int) error {
	const most = 100_000_000
	if steps > most {
		return fmt.Errorf("the setting %s is %d, and the limit is %d; leave it at 0 to get as many as the model needs", name, steps, most)
	}
	return nil
}

// checkChains returns an error if so many chains could not be held in memory.
func (m *Model) checkChains(chains int) error {
	const maxUnits = 1 << 31
	if most := maxUnits / int64(m.core.Visible.Units()+m.core.Hidden.Units()); int64(chains) > most {
		return fmt.Errorf("the setting Chains is %d, and the limit for this model is %d; make several calls, each with a Seed of its own", chains, most)
	}
	return nil
}

// AIS estimates log Z by annealed importance sampling, from independent units to the
// model (Salakhutdinov and Murray, 2008). [Model.LogZ] calls it where it is needed.
//
// With default settings the run is checked. Block Gibbs sampling cannot pass between
// distant modes, so the chains also flip units, singly and in sets, with the other layer
// summed out. They anneal from two base rates, which must agree; later rounds keep to the
// better one if they do. A mean-field search looks
// for modes that they have missed, and annealing in reverse from those modes must find no
// weight that would change the result. The steps double until all that holds and the
// standard error is below 0.2. After 4 rounds and 32,000 steps or more, an error below 0.3
// is accepted, and any other result comes with an [ebm.UnreliableError]. The LogWeights of
// a checked run each average one chain from each base rate in use.
//
// If you set Steps or Chains, failed checks are listed in the result's Warnings. The search
// is then made only if it adds little to the run. A cancelled run returns only the
// context's error.
func (m *Model) AIS(ctx context.Context, s AISSettings) (*tempering.AISResult, error) {
	p, err := m.problem(ctx, s)
	if err != nil {
		return nil, wrap(err)
	}
	if !s.checked() {
		steps, chains := s.budget()
		return modes.Anneal(ctx, p, steps, chains)
	}
	a, err := modes.NewAnnealer(ctx, p)
	if err != nil {
		return nil, wrap(err)
	}
	result, err := a.LogZ(ctx)
	return result, wrap(err)
}

// RAISE estimates log Z by annealing in reverse from rows of test (Burda,
// Grosse and Salakhutdinov, 2015), one chain from each of 128 or s.Chains rows chosen
// at random. The result is high on average, so a likelihood computed from it is
// conservative. Strictly, that likelihood is a stochastic lower bound for the
// distribution at which forward annealing ends, which tends to the model's as
// the steps grow. The estimate is a plain mean over the chains, so its ESS is their number.
//
// With default settings it follows the checked run of [Model.AIS] backwards, with the same
// moves, and its standard error includes its distance from that run's result. It takes up
// to 8 times the steps to bring that error below 0.3. Failing that, as it may if the model
// has no mode near some rows, it returns its result with an [ebm.UnreliableError].
func (m *Model) RAISE(ctx context.Context, test mat.Matrix, s AISSettings) (ebm.Estimate, error) {
	if err := m.core.Visible.CheckData(test); err != nil {
		return ebm.Estimate{}, wrap(err)
	}
	p, err := m.problem(ctx, s)
	if err != nil {
		return ebm.Estimate{}, wrap(err)
	}
	n, _ := test.Dims()
	steps, chains := s.budget()
	order, start := stream.New(s.Seed, "raise").Rand().Perm(n), mat.NewDense(chains, m.core.Visible.Variables, nil)
	for i := range chains {
		rows.Copy(start.RawRowView(i), test, order[i%n])
	}
	if !s.checked() {
		return modes.Reverse(ctx, p, start, steps)
	}
	a, err := modes.NewAnnealer(ctx, p)
	if err != nil {
		return ebm.Estimate{}, wrap(err)
	}
	logZ, err := a.Reverse(ctx, start)
	return logZ, wrap(err)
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
	path, err := m.path(context.Background(), data, slices.Clone(betas))
	if err != nil {
		return nil, wrap(err)
	}
	return path, nil
}

// path is BaseRateLadder for checked betas, which it keeps.
func (m *Model) path(ctx context.Context, data mat.Matrix, betas []float64) (*gibbs.Path, error) {
	p, err := m.problem(ctx, AISSettings{Data: data})
	if err != nil {
		return nil, err
	}
	return gibbs.NewPath(m.core, p.Packed, p.BaseRate, betas), nil
}

// baseRate returns the biases of independent visible units with the means of
// data, or if data is nil, biases that suit the model.
func (m *Model) baseRate(ctx context.Context, data mat.Matrix) ([]float64, error) {
	if data == nil {
		return cached(&m.ownBaseRate, func() ([]float64, error) {
			packed, err := m.packed()
			if err != nil {
				return nil, err
			}
			return gibbs.FindBaseRate(ctx, m.core, packed)
		})
	}
	mean, err := m.core.Visible.DataMeans(ctx, data, nil)
	if err != nil {
		return nil, err
	}
	n, _ := data.Dims()
	return m.core.Visible.BaseRates(mean, n), nil
}

// cached is like sync.OnceValues, but forgets an error, which may be a cancellation.
// Concurrent callers may each compute the value, which is the same for all.
func cached[T any](cache *atomic.Pointer[T], compute func() (T, error)) (T, error) {
	if value := cache.Load(); value != nil {
		return *value, nil
	}
	value, err := compute()
	if err == nil {
		cache.Store(&value)
	}
	return value, err
}
