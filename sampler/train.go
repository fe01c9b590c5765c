package sampler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/chains"
	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/train"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/thermo"
)

// TrainSettings control [Train] and [NewTrainer]. The zero value works.
//
// Setting Epochs, Updates, Optimizer, Rate or a thermostat other than [thermo.Fixed]
// fixes the budget. The run is then exactly that many steps of stochastic gradient descent,
// and a gradient that has not vanished is no error: read [Trainer.Warnings].
type TrainSettings struct {
	// Epochs or Updates, not both, is the length of a run with a fixed budget; 0 means
	// 2000 updates.
	Epochs, Updates int
	// BatchSize is the number of rows in an update; 0 means up to 1024, or 128 with a
	// fixed budget.
	BatchSize int
	// DropLast leaves out a short last batch.
	DropLast bool
	// Optimizer and Rate are those of a run with a fixed budget; nil means Adam, and a
	// rate that falls linearly from 0.02 to 0.
	Optimizer optim.Optimizer
	Rate      optim.Schedule
	// L1 and L2 add L1·Σ|θ| + ½·L2·Σθ² to the loss of a row.
	L1, L2 float64

	// Kernel makes the chains; nil means the best that the model allows, as in
	// [Tune]. If its step is left to tuning, the step follows the model
	// through training, in units of each column's spread. With a fixed budget, a
	// kernel that you set makes the chains' only moves: they do not jump.
	Kernel ebm.Kernel
	// Chains is the number of persistent chains, which start at rows of the
	// data; 0 means up to 1024, or 128 with a fixed budget.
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
// next, as in Tieleman, "Training Restricted Boltzmann Machines Using Approximations to
// the Likelihood Gradient" (2008). Two things keep them true to the model when it has
// several modes. They try jumps to draws from a mixture that is fitted to the data, by
// the rule of Metropolis and Hastings. And they carry importance weights, which follow
// each change of the parameters.
//
// By default an update steps along the natural gradient, which does not depend on the
// units of the data or of the parameters. The step is damped, and moves the distribution
// by at most 0.15 nats. It halves whenever the parameters only fluctuate, until the
// fluctuation is small beside their statistical error, as judged on at most 20,000 rows,
// and the likelihood no longer rises by more than its standard error allows.
// Train then checks the fit: it draws afresh from the model as [Sample] does, and the two
// means must agree for every parameter. If they do not, it goes on from those draws. After
// three such failures or 3000 updates, or if the model is improper or cannot be sampled,
// it returns its last model together with an [*ebm.UnreliableError].
//
// The maximum may be a local one. A model that can close in on single rows, such as a
// mixture with free widths, has none unless you set L2. If the run is cancelled or diverges, Train returns the
// last good model together with the error.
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
	// proposal gives the chains' jumps, and is nil if they make none.
	proposal *mixture
	// order is a shuffle of the rows of data.
	data  mat.Matrix
	order []int

	// plan is nil if the budget is fixed. The rest serves a run that has one.
	plan *plan
	// storage has a row for the score of each chain, each guard and each of the rows of a batch.
	storage [][]float64
	batch   int
	// ctx is that of Run, which every long part of an update heeds.
	ctx     context.Context
	refusal *ebm.UnreliableError
}

// partialSum is the scratch space and the partial sum of one part of some rows.
// The parts do not depend on the number of workers, so neither does a sum.
type partialSum struct {
	x, grad, sum []float64
}

const (
	maxParts    = 16
	minPartRows = 16
	chainBlock  = 128
	// maxScores bounds the numbers that the natural gradient stores.
	maxScores = 1 << 29
)

// NewTrainer checks the data, the settings and the model's ParamGrad, and
// returns a trainer that has made no update. It never modifies model.
func NewTrainer[M Trainable[M]](model M, data mat.Matrix, s TrainSettings) (*Trainer[M], error) {
	if err := cmp.Or(valid.NotNegativeFields(s), valid.UpdateSweeps(s.Sweeps)); err != nil {
		return nil, wrap(err)
	}
	if s.Chains > maxChains || s.Sweeps > maxSweeps>>(2*maxChecks) {
		return nil, fmt.Errorf("sampler: Chains is %d and Sweeps %d; they may be at most %d and %d", s.Chains, s.Sweeps, maxChains, maxSweeps>>(2*maxChecks))
	}
	target, err := newTarget(model)
	if err != nil {
		return nil, err
	}
	s.Sweeps = cmp.Or(s.Sweeps, 1)
	t := &Trainer[M]{settings: s, data: data, ctx: context.Background()}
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

func (s TrainSettings) fixesBudget() bool {
	return s.Epochs > 0 || s.Updates > 0 || s.Optimizer != nil || s.Rate != nil || regulates(s.Thermostat)
}

func (s TrainSettings) config() train.Config {
	if !s.fixesBudget() {
		s.Rate = optim.Constant(firstRate) // the plan has its own
	}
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
	config, update := t.settings.config(), t.update
	if !t.settings.fixesBudget() {
		update = t.adapt
		if config.Observer != nil {
			config.Observer, config.ObserveEvery = t.observe, 1
		}
	}
	loop, err := train.New(data, config)
	if err != nil {
		return err
	}
	t.loop = train.NewShell(loop, train.Learner{
		Package: "sampler", Kind: checkpointKind, Version: checkpointVersion,
		Update: update, Settings: t.savedSettings, Put: t.put, Get: t.get,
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
	t.order = t.loop.Key("sampler rows").Rand().Perm(n)
	if t.settings.Kernel == nil || !t.settings.fixesBudget() {
		fitted := t.someRows(min(n, 2000, max(100, 1_000_000/dim)))
		t.proposal = target.fitProposal(fitted, t.tuning.scale, t.loop.Key("sampler clusters"))
	}
	chains, batch := cmp.Or(t.settings.Chains, 128), t.loop.BatchSize()
	if !t.settings.fixesBudget() {
		chains, batch = cmp.Or(t.settings.Chains, naturalRows(len(params))), min(n, cmp.Or(t.settings.BatchSize, naturalRows(len(params))))
		if chains+batch > maxScores/len(params) {
			return fmt.Errorf("%d parameters are too many for the natural gradient with %d chains and %d rows; lower Chains and BatchSize, or set Updates", len(params), chains, batch)
		}
		t.plan, t.batch = newPlan(params, chains, 0), batch
		t.storage = slices.Collect(slices.Chunk(make([]float64, (chains+chains/guardShare+batch)*len(params)), len(params)))
	}
	t.states = mat.NewDense(chains, dim, nil)
	for i := range chains {
		rows.Copy(t.states.RawRowView(i), data, rng.IntN(n))
	}
	for range partCount(max(chains, batch)) {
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

// Progress returns the updates made and planned. Unless the budget is fixed, the plan is
// the most that the run may take, and falls to the updates made when it ends.
func (t *Trainer[M]) Progress() ebm.Progress {
	progress := t.loop.Progress()
	if t.plan != nil {
		progress.Total = t.plan.end
	}
	return progress
}

// observe passes on the reports of a run with a plan, whose batches and end the loop does not know.
func (t *Trainer[M]) observe(r ebm.Report) {
	batch := t.batch
	r.Progress, r.Epoch = t.Progress(), r.Done*batch/len(t.order)
	if r.Done%cmp.Or(t.settings.ObserveEvery, (len(t.order)+batch-1)/batch) == 0 || r.Done == r.Total {
		t.settings.Observer(r)
	}
}

// Run makes the remaining updates. If ctx is cancelled it drops the update under way,
// and can be saved or run again.
func (t *Trainer[M]) Run(ctx context.Context) error {
	t.ctx = ctx
	defer func() { t.ctx = context.Background() }()
	for t.Progress().Done < t.Progress().Total {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := t.Step(); errors.Is(err, ctx.Err()) && err != nil {
			return ctx.Err()
		} else if err != nil {
			return err
		}
	}
	return t.loop.Failure()
}

// Step makes one update. If that leaves the finite numbers it returns an
// [*ebm.DivergenceError], and if the run is given up an [*ebm.UnreliableError]. The model then stays as it was, and only
// [Trainer.Restore] lets the run go on.
func (t *Trainer[M]) Step() error { return t.loop.Update() }

func (t *Trainer[M]) update(batch train.Batch, rate float64) (ebm.Report, error) {
	beta := 1 / t.loop.Temperature()
	states := mat.DenseCopyOf(t.states)
	if t.proposal != nil {
		t.jump(states, 1)
	}
	move, err := t.sweep(states, t.settings.Sweeps)
	if err != nil {
		return ebm.Report{}, err
	}
	chains := train.Batch{Data: states, Rows: rows.Range(states.RawMatrix().Rows)}

	grad := t.contrast(batch, chains, len(t.param.Values), t.model.ParamGrad)
	if err := t.ctx.Err(); err != nil {
		return ebm.Report{}, err
	}
	// The optimiser's state is about to change, so the update can no longer be dropped.
	defer func(ctx context.Context) { t.ctx = ctx }(t.ctx)
	t.ctx = context.Background()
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

	t.model, t.param.Values, t.states = model, params, states
	t.followModel(move, 0.3)
	report := ebm.Report{Flip: move.Flip, Gap: gap, WeightNorm: floats.Norm(params, 2)}
	return report, t.loop.Finish(thermo.Observation{Flip: move.Flip, Gap: gap})
}

// followModel corrects the kernel's step by the acceptance rate of a sweep.
func (t *Trainer[M]) followModel(move ebm.Move, gain float64) {
	if t.adapter != nil {
		t.tuning.step = clampScale(t.tuning.step * math.Exp(gain*(move.Accept-t.adapter.targetAccept())))
	}
}

// sweep moves the states of the persistent chains, in place. Chains belong to one
// model, so each update makes new ones, on a seed of its own: their states are
// then all that a checkpoint needs.
func (t *Trainer[M]) sweep(states *mat.Dense, sweeps int) (move ebm.Move, err error) {
	defer func() {
		if err != nil {
			err = cmp.Or(t.ctx.Err(), fmt.Errorf("%w (in update %d)", err, t.loop.Progress().Done+1))
		}
	}()
	n, beta, kernel := states.RawMatrix().Rows, 1/t.loop.Temperature(), t.settings.Kernel
	if t.adapter != nil {
		kernel = t.adapter.with(&table{{beta, t.tuning}})
	}
	if nuts, ok := kernel.(NUTS); ok && t.plan != nil {
		// The step suits the narrowest mode, so a whole trajectory in the widest would be long.
		nuts.MaxDepth = cmp.Or(nuts.MaxDepth, 4)
		kernel = nuts
	}
	moves := make([]ebm.Move, n)
	// Making chains cannot be cancelled, so they are made a block at a time.
	for first := 0; first < n; first += chainBlock {
		if err := t.ctx.Err(); err != nil {
			return move, err
		}
		size := min(chainBlock, n-first)
		running, err := kernel.NewChains(t.model, ebm.Streams{Seed: uint64(t.loop.Key("sampler chains")), First: first, N: size, Workers: t.settings.Workers})
		if err != nil {
			return move, err
		}
		heed(t.ctx, running)
		if err := chains.SetStart(running, t.model.Dim(), states.Slice(first, first+size, 0, t.model.Dim()), size); err != nil {
			return move, err
		}
		if err := running.Sweep(moves[first:][:size], slices.Repeat([]float64{beta}, size), sweeps); err != nil {
			return move, err
		}
		for i := range size {
			running.State(states.RawRowView(first+i), i)
		}
	}
	return meanMove(moves), nil
}

func partCount(rows int) int { return min(maxParts, (rows+minPartRows-1)/minPartRows) }

// contrast returns the mean over the data of f, which gives n numbers for a
// state, minus its mean over the chains.
func (t *Trainer[M]) contrast(data, chains train.Batch, n int, f func(dst, x []float64)) []float64 {
	difference := make([]float64, n)
	for side, b := range [...]train.Batch{data, chains} {
		t.addSum(difference, float64(1-2*side)/float64(len(b.Rows)), len(b.Rows), func(p partialSum, i int) {
			rows.Copy(p.x, b.Data, b.Rows[i])
			f(p.grad[:n], p.x)
			floats.Add(p.sum[:n], p.grad[:n])
		})
	}
	return difference
}
