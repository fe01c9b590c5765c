package sampler

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/train"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/thermo"
)

// TrainSettings control [Train] and [NewTrainer]. The zero value works.
type TrainSettings struct {
	// Epochs or Updates, not both, is the length of the run; by default 2000 updates.
	Epochs, Updates int
	// BatchSize is the number of rows in an update; 0 means 128.
	BatchSize int
	// DropLast leaves out a short last batch.
	DropLast bool
	// Optimizer is Adam by default, and Rate falls linearly from 0.02 to 0.
	Optimizer optim.Optimizer
	Rate      optim.Schedule
	// L1 and L2 add L1·Σ|θ| + ½·L2·Σθ² to the loss of a row.
	L1, L2 float64

	// Kernel makes the chains; nil means the best that the model allows, as in
	// [Tune]. If its step is left to tuning, the step follows the model
	// through training, in units of each column's spread.
	Kernel ebm.Kernel
	// Chains is the number of persistent chains, which start at rows of the
	// data; 0 means 128.
	Chains int
	// Sweeps is the number of sweeps in an update; 0 means 1.
	Sweeps int

	// Thermostat sets the temperature T of the model being fitted; nil means 1.
	// The model may need to be [Temperable]. If every coordinate is continuous it sees the
	// acceptance rate, so give the kernel a fixed Step.
	Thermostat thermo.Thermostat
	// ThermostatEvery and ObserveEvery count updates; 0 means an epoch, or the
	// cadence that the [thermo.Thermostat] asks for. The observer also gets the last update.
	ThermostatEvery, ObserveEvery int
	Observer                      func(ebm.Report)

	Seed uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes the result.
	Workers int
}

// Train fits a model to data by maximum likelihood, starting from its present
// parameters, and returns the fitted model. Each row of the data is a whole
// state: there are no hidden coordinates.
//
// The gradient of the mean negative log-likelihood is
//
//	⟨∂E/∂θ⟩_data − ⟨∂E/∂θ⟩_model
//
// and the second mean is taken over chains that persist from one update to the
// next. They must keep up with the model: if the flip rate falls towards 0, use
// a lower Rate, more Sweeps or a thermostat. See Tieleman, "Training Restricted
// Boltzmann Machines Using Approximations to the Likelihood Gradient" (2008).
//
// If the run is cancelled or diverges, Train returns the last good model
// together with the error.
func Train[M Trainable[M]](ctx context.Context, model M, data mat.Matrix, s TrainSettings) (M, error) {
	t, err := NewTrainer(model, data, s)
	if err != nil {
		return model, err
	}
	err = t.Run(ctx)
	return t.Model(), err
}

// Trainer is [Train] one update at a time. It is not safe for concurrent use.
type Trainer[M Trainable[M]] struct {
	settings TrainSettings
	loop     *train.Shell
	// model holds the raw parameters, which are param.Values.
	model M
	param *train.Param
	// states has a row for each chain.
	states *mat.Dense
	// adapter is the kernel if tuning has to follow the model, and else nil.
	adapter     adaptive
	tuning      tuning
	partialSums []partialSum
}

// partialSum is the scratch space and the partial sum of one part of some rows.
// The parts do not depend on the number of workers, so neither does a sum.
type partialSum struct {
	x, grad, sum []float64
}

const (
	maxParts    = 16
	minPartRows = 16
)

// NewTrainer checks the data, the settings and the model's ParamGrad, and
// returns a trainer that has made no update. It never modifies model.
func NewTrainer[M Trainable[M]](model M, data mat.Matrix, s TrainSettings) (*Trainer[M], error) {
	if err := valid.NotNegativeFields(s); err != nil {
		return nil, wrap(err)
	}
	s.Chains, s.Sweeps = cmp.Or(s.Chains, 128), cmp.Or(s.Sweeps, 1)
	target, err := newTarget(model)
	if err != nil {
		return nil, err
	}
	t := &Trainer[M]{settings: s}
	if err := t.start(model, target, data); err != nil {
		return nil, wrap(err)
	}
	if t.settings.Kernel, err = choose(t.model, s.Kernel); err != nil {
		return nil, err
	}
	chains, err := t.settings.Kernel.NewChains(t.model, ebm.Streams{N: 1, Workers: 1})
	if err != nil {
		return nil, err
	}
	if a, ok := t.settings.Kernel.(adaptive); ok && a.targetAccept() < 1 && needsTuning(a, chains, []float64{1 / t.loop.Temperature()}) != nil {
		t.adapter = a
	}
	return t, nil
}

func (s TrainSettings) config() train.Config {
	if s.Epochs == 0 && s.Updates == 0 {
		s.Updates = 2000
	}
	if s.Optimizer == nil {
		s.Optimizer = optim.Adam{}
	}
	if s.Rate == nil {
		s.Rate = optim.Linear(0.02, 0)
	}
	return train.Config{
		Epochs: s.Epochs, Updates: s.Updates, BatchSize: cmp.Or(s.BatchSize, 128), DropLast: s.DropLast,
		Optimizer: s.Optimizer, Rate: s.Rate, Thermostat: s.Thermostat, ThermostatEvery: s.ThermostatEvery,
		ObserveEvery: s.ObserveEvery, Observer: s.Observer, Seed: s.Seed,
	}
}

func (t *Trainer[M]) start(model M, target *target, data mat.Matrix) error {
	loop, err := train.New(data, t.settings.config())
	if err != nil {
		return err
	}
	t.loop = train.NewShell(loop, train.Learner{
		Package: "sampler", Kind: checkpointKind, Version: checkpointVersion,
		Update: t.update, Settings: t.savedSettings, Put: t.put, Get: t.get,
	})
	params := slices.Clone(model.Params())
	if len(params) == 0 || valid.IndexNotFinite(params) >= 0 {
		return fmt.Errorf("%T needs at least one parameter, and all must be finite", model)
	}
	t.tuning.step = 0.5
	if t.tuning.scale, err = target.checkData(data); err != nil {
		return err
	}
	n, dim := data.Dims()
	rng := t.loop.Key("sampler first states").Rand()
	probes := make([][]float64, 8)
	for i := range probes {
		probes[i] = mat.Row(nil, rng.IntN(n), data)
	}
	if err := spotCheck(model, probes, t.loop.Regulated() || t.loop.Temperature() != 1, rng); err != nil {
		return err
	}
	t.model, t.param = model.WithParams(params), t.loop.NewParam("params", params)
	t.states = mat.NewDense(t.settings.Chains, dim, nil)
	for i := range t.settings.Chains {
		rows.Copy(t.states.RawRowView(i), data, rng.IntN(n))
	}
	for range partCount(max(t.settings.Chains, t.loop.BatchSize())) {
		t.partialSums = append(t.partialSums, partialSum{padded(dim), padded(len(params)), padded(len(params))})
	}
	return nil
}

// Model returns the model so far, which later updates do not change. If the
// thermostat stands at T, its energy is already divided by T.
func (t *Trainer[M]) Model() M {
	model := t.model.WithParams(slices.Clone(t.param.Values))
	if temperature := t.loop.Temperature(); temperature != 1 {
		return scaled(model, 1/temperature)
	}
	return model
}

// Progress returns the updates made and planned.
func (t *Trainer[M]) Progress() ebm.Progress { return t.loop.Progress() }

// Run makes the remaining updates. If ctx is cancelled it stops between two of
// them, and can be saved or run again.
func (t *Trainer[M]) Run(ctx context.Context) error { return t.loop.Run(ctx) }

// Step makes one update. If that leaves the finite numbers it returns an
// [*ebm.DivergenceError]. The model then stays as it was, and only
// [Trainer.Restore] lets the run go on.
func (t *Trainer[M]) Step() error { return t.loop.Update() }

func (t *Trainer[M]) update(batch train.Batch, rate float64) (ebm.Report, error) {
	beta := 1 / t.loop.Temperature()
	chains, move, err := t.sweep(beta)
	if err != nil {
		return ebm.Report{}, fmt.Errorf("%w (in update %d)", err, t.loop.Progress().Done+1)
	}

	grad := t.contrast(batch, chains, len(t.param.Values), t.model.ParamGrad)
	for i, v := range t.param.Values {
		grad[i] += t.settings.L2*v + t.settings.L1*float64(cmp.Compare(v, 0))
	}
	if valid.IndexNotFinite(grad) >= 0 {
		return ebm.Report{}, t.loop.Diverged("gradient")
	}
	params := make([]float64, len(grad))
	if t.loop.Step(params, t.param, 0, grad, rate); valid.IndexNotFinite(params) >= 0 {
		return ebm.Report{}, t.loop.Diverged("parameters")
	}
	model := t.model.WithParams(params)
	gap := beta * t.contrast(batch, chains, 1, func(dst, x []float64) { dst[0] = model.Energy(x) })[0]
	if !valid.Finite(gap) {
		return ebm.Report{}, t.loop.Diverged("energies")
	}

	t.model, t.param.Values, t.states = model, params, chains.Data.(*mat.Dense)
	if t.adapter != nil {
		t.tuning.step = clampScale(t.tuning.step * math.Exp(0.3*(move.Accept-t.adapter.targetAccept())))
	}
	report := ebm.Report{Flip: move.Flip, Gap: gap, WeightNorm: floats.Norm(params, 2)}
	return report, t.loop.Finish(thermo.Observation{Flip: move.Flip, Gap: gap})
}

// sweep returns the next states of the persistent chains. Chains belong to one
// model, so each update makes new ones, on a seed of its own: their states are
// then all that a checkpoint needs.
func (t *Trainer[M]) sweep(beta float64) (next train.Batch, move ebm.Move, err error) {
	s, kernel := t.settings, t.settings.Kernel
	if t.adapter != nil {
		kernel = t.adapter.with(&table{{beta, t.tuning}})
	}
	chains, err := kernel.NewChains(t.model, ebm.Streams{Seed: uint64(t.loop.Key("sampler chains")), N: s.Chains, Workers: s.Workers})
	if err != nil {
		return next, move, err
	}
	for i := range s.Chains {
		if err := chains.SetState(i, t.states.RawRowView(i)); err != nil {
			return next, move, err
		}
	}
	moves := make([]ebm.Move, s.Chains)
	if err := chains.Sweep(moves, slices.Repeat([]float64{beta}, s.Chains), s.Sweeps); err != nil {
		return next, move, err
	}
	states := mat.NewDense(s.Chains, t.model.Dim(), nil)
	for i := range s.Chains {
		chains.State(states.RawRowView(i), i)
	}
	return train.Batch{Data: states, Rows: rows.Range(s.Chains)}, meanMove(moves), nil
}

func partCount(rows int) int { return min(maxParts, (rows+minPartRows-1)/minPartRows) }

// contrast returns the mean over the data of f, which gives n numbers for a
// state, minus its mean over the chains.
func (t *Trainer[M]) contrast(data, chains train.Batch, n int, f func(dst, x []float64)) []float64 {
	difference := make([]float64, n)
	for side, b := range [...]train.Batch{data, chains} {
		partialSums := t.partialSums[:partCount(len(b.Rows))]
		_ = parallel.For(t.settings.Workers, len(partialSums), func(_, j int) error { // the body cannot fail
			s := partialSums[j]
			clear(s.sum[:n])
			for _, row := range b.Rows[j*len(b.Rows)/len(partialSums) : (j+1)*len(b.Rows)/len(partialSums)] {
				rows.Copy(s.x, b.Data, row)
				f(s.grad[:n], s.x)
				floats.Add(s.sum[:n], s.grad[:n])
			}
			return nil
		})
		for _, s := range partialSums {
			floats.AddScaled(difference, float64(1-2*side)/float64(len(b.Rows)), s.sum[:n])
		}
	}
	return difference
}
