package rbm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/train"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/thermo"
)

// Train fits a model to data, one sample a row, by maximum likelihood. Every
// value is checked before the first update; a bad one gives an [ebm.DataError].
// If the run is cancelled or ends with an [ebm.DivergenceError], the last finite
// model is returned with the error.
func Train(ctx context.Context, data mat.Matrix, s TrainSettings) (*Model, error) {
	t, err := NewTrainer(data, s)
	if err != nil {
		return nil, err
	}
	err = t.Run(ctx)
	return t.Model(), err
}

// Trainer is a training run that can be driven update by update, saved and
// resumed. It is not safe for concurrent use.
type Trainer struct {
	settings TrainSettings
	loop     *train.Loop
	// redrawn is the data, if it changes with the epoch.
	redrawn ebm.Redrawer
	frame   *frame
	params  *parameters
	// baseRate holds the biases of independent units that match the data.
	baseRate []float64

	machine *kernel.Machine
	// The two phases, on params.packed.
	batch, chains phase
	sampler       negativeSampler
	// sweeps starts as the method's, and SetSweeps changes it.
	sweeps, plannedSweeps int
	// rateFactor is the share of the schedule's rate that the latest update used.
	rateFactor float64

	// current is what Model returns, or nil if an update has outdated it.
	current *Model
	// failure keeps a half-made update from being continued or saved.
	failure error
}

// phase is a population whose lanes are averaged with weights that sum to 1.
type phase struct {
	*population
	weights []float32
}

// NewTrainer checks data and s, and returns a run at its start. The data must
// not change while it is in use.
func NewTrainer(data mat.Matrix, s TrainSettings) (*Trainer, error) {
	t, err := newTrainer(data, s)
	return t, wrap(err)
}

func newTrainer(data mat.Matrix, s TrainSettings) (*Trainer, error) {
	if valid.IsNil(data) {
		return nil, errors.New("the data are nil")
	}
	n, columns := data.Dims()
	s, err := s.resolve(n)
	if err != nil {
		return nil, err
	}
	t := &Trainer{settings: s, rateFactor: 1}
	t.redrawn, _ = data.(ebm.Redrawer)
	if t.loop, err = train.New(data, train.Config{
		Epochs: s.Epochs, Updates: s.Updates, BatchSize: s.BatchSize, DropLast: s.DropLast,
		Optimizer: s.Optimizer, Rate: s.Rate, Thermostat: s.Thermostat, ThermostatEvery: s.ThermostatEvery,
		Observer: t.observer(), ObserveEvery: s.ObserveEvery, Seed: s.Seed,
	}); err != nil {
		return nil, err
	}
	start, mean, err := t.startingPoint(data, n, columns)
	if err != nil {
		return nil, err
	}
	t.machine = kernel.New(start.level, s.Workers)
	if t.params, err = newParameters(t.loop, start, mean, s, t.machine.Workers()); err != nil {
		return nil, err
	}
	t.batch = t.newPhase(t.loop.BatchSize())
	t.baseRate = start.visible.baseRates(mean, n)
	t.loop.Keep("base_rate", t.baseRate)
	plan, err := s.Method.plan(t)
	if err != nil {
		return nil, err
	}
	t.sampler, t.sweeps, t.chains = plan.sampler, plan.sweeps, t.newPhase(plan.chains)
	t.plannedSweeps = t.sweeps
	t.chains.setRows(t.frame.data(data), stream.New(s.Seed, "first chains").Rand().Perm(n))
	return t, nil
}

// observer passes on reports with the rate that was really used.
func (t *Trainer) observer() func(ebm.Report) {
	if t.settings.Observer == nil {
		return nil
	}
	return func(r ebm.Report) {
		r.Rate *= t.rateFactor
		t.settings.Observer(r)
	}
}

// startingPoint checks the data and chooses t.frame. It returns the first model
// and the data's means, both in that frame.
func (t *Trainer) startingPoint(data mat.Matrix, n, columns int) (start *Model, mean []float64, err error) {
	s := t.settings
	if start = s.Start; start == nil {
		if start, err = s.blankModel(columns); err != nil {
			return nil, nil, err
		}
	}
	if mean, err = start.visible.dataMeans(data, s.RowWeights); err != nil {
		return nil, nil, err
	}
	var deviation []float64
	if !start.visible.discrete() {
		if deviation, err = deviations(data, mean, s.RowWeights); err != nil {
			return nil, nil, err
		}
	}
	if s.Start == nil {
		if start, err = initialModel(start, mean, deviation, n, s.Seed); err != nil {
			return nil, nil, err
		}
	}
	if deviation != nil && !s.Uncentered {
		t.frame, mean = &frame{mean, deviation}, make([]float64, columns)
	}
	start, err = t.frame.enter(start)
	return start, mean, err
}

func (t *Trainer) newPhase(lanes int) phase {
	return phase{newPopulation(t.machine, t.params.packed, lanes), slices.Repeat([]float32{1 / float32(lanes)}, lanes)}
}

// Run makes the updates that remain of the planned run. If ctx is cancelled it
// stops between two updates, so the trainer can be saved or run on.
func (t *Trainer) Run(ctx context.Context) error { return t.loop.Run(ctx, t.Step) }

// Step makes one update on the next batch of the trainer's data. Past the
// planned end it needs a schedule that has not fallen to 0.
func (t *Trainer) Step() error {
	b := t.loop.Batch()
	if t.redrawn != nil {
		if err := t.params.packed.visible.checkRedrawn(t.redrawn, b.Data, b.Rows); err != nil {
			return fmt.Errorf("rbm: the data redrawn for update %d: %w", t.Progress().Done+1, err)
		}
	}
	return t.update(b.Data, b.Rows, t.loop.BatchSize(), t.settings.RowWeights)
}

// StepOn makes one update on all rows of a batch of the caller's, in place of
// the trainer's next. The data given to [NewTrainer] then serve only to start
// the model and to size an epoch, and may be a part of the whole.
func (t *Trainer) StepOn(batch mat.Matrix) error {
	if err := t.params.packed.visible.checkData(batch); err != nil {
		return wrap(err)
	}
	n, _ := batch.Dims()
	return t.update(batch, count(n), n, nil)
}

// update steps on some rows of data, of which a full batch has size.
func (t *Trainer) update(data mat.Matrix, rows []int, size int, rowWeights []float64) error {
	if t.failure != nil {
		return t.failure
	}
	rate, err := t.loop.Rate()
	if err != nil {
		return wrap(err)
	}
	share := t.loadBatch(data, rows, size, rowWeights)
	report, err := t.learn(rate, share)
	if err != nil {
		t.failure = wrap(err)
		return t.failure
	}
	for _, hook := range t.settings.Hooks {
		if err := hook.AfterUpdate(t); err != nil {
			return fmt.Errorf("rbm: hook %T after update %d: %w", hook, t.Progress().Done, err)
		}
	}
	if t.loop.Reporting() {
		report.WeightNorm = t.params.weightNorm()
		t.loop.Report(report)
	}
	return nil
}

// loadBatch fills the positive phase, and returns the rows' total weight as a
// share of an average full batch. Scaling the step by it leaves the expected
// gradient that of the weighted data.
func (t *Trainer) loadBatch(data mat.Matrix, rows []int, size int, rowWeights []float64) (share float64) {
	if t.batch.lanes != size {
		t.batch = t.newPhase(size)
	}
	t.batch.setRows(t.frame.data(data), rows)
	var total float64
	if rowWeights != nil {
		for _, row := range rows {
			total += rowWeights[row]
		}
	}
	clear(t.batch.weights)
	for lane, row := range rows {
		if t.batch.weights[lane] = 1 / float32(len(rows)); total > 0 {
			t.batch.weights[lane] = float32(rowWeights[row] / total)
		}
	}
	if rowWeights == nil {
		total = float64(len(rows))
	}
	return total / float64(size)
}

// learn is one update: the chains, the step, and the thermostat.
func (t *Trainer) learn(rate, share float64) (r ebm.Report, err error) {
	measure := t.loop.Regulated() || t.loop.WillReport()
	sweeps, err := t.sampler.prepare(t)
	if err != nil {
		return r, err
	}
	r.Flip, r.HiddenFlip = t.advanceChains(sweeps, measure)

	review, reviewed := t.sampler.(reviewer)
	if reviewed {
		t.rateFactor = review.rateFactor()
		review.beforeStep(t)
	}
	if err := t.params.step(t.batch, t.chains, rate*t.rateFactor, share); err != nil {
		return r, err
	}
	t.parametersChanged()

	if measure {
		r.Gap = t.batch.meanFreeEnergy() - t.chains.meanFreeEnergy()
	}
	if !valid.Finite(r.Gap) {
		t.params.swap()
		return r, &ebm.DivergenceError{Update: t.Progress().Done + 1, Quantity: "free energy"}
	}
	observation := thermo.Observation{Flip: r.Flip, Gap: r.Gap}
	if !t.chains.visible.discrete() {
		observation.Flip = r.HiddenFlip
	}
	if err := t.loop.Finish(observation); err != nil {
		return r, err
	}
	if temperature := t.loop.Temperature(); temperature != t.params.temperature {
		if !t.params.pack(temperature) {
			return r, &ebm.DivergenceError{Update: t.Progress().Done, Quantity: "parameters divided by the temperature"}
		}
		t.parametersChanged()
	}
	if reviewed {
		err = review.afterStep(t)
	}
	return r, err
}

func (t *Trainer) parametersChanged() {
	t.batch.forgetFields()
	t.chains.forgetFields()
	t.current = nil
}

// advanceChains makes the update's Gibbs sweeps. Each update has its own random
// streams, so measuring changes no later draw.
func (t *Trainer) advanceChains(sweeps int, measure bool) (flip, hiddenFlip float64) {
	c := t.chains
	c.seed(t.loop.Key("chains"), 0)
	c.draw(&c.hidden)
	if measure {
		c.mark(&c.visible)
		c.mark(&c.hidden)
	}
	c.draw(&c.visible)
	c.sweep(nil, sweeps-1)
	if !measure {
		return 0, 0
	}
	c.draw(&c.hidden)
	return min(c.mean(c.flipRates(&c.visible)), 1), min(c.mean(c.flipRates(&c.hidden)), 1)
}

// mean averages one value a lane.
func (p phase) mean(values []float64) float64 {
	var sum, total float64
	for lane, weight := range p.weights {
		sum += float64(weight) * values[lane]
		total += float64(weight)
	}
	return sum / total
}

func (p phase) meanFreeEnergy() float64 {
	p.freeEnergies(p.results)
	return p.mean(p.results)
}

// Model returns the model as it stands: the parameters divided by the present
// temperature. Later updates do not change it.
func (t *Trainer) Model() *Model {
	if t.current == nil {
		m, err := t.params.model()
		if err == nil {
			m, err = t.frame.leave(m)
		}
		if err != nil {
			panic("rbm: parameters that fit a float32 make no model: " + err.Error())
		}
		t.current = m
	}
	return t.current
}

// Progress returns the updates made and planned.
func (t *Trainer) Progress() ebm.Progress { return t.loop.Progress() }

// Chains returns the visible states behind the latest update's negative phase,
// one a row; under [PTT], as its swaps have since left them. They follow the
// data closely, and are no fair samples of the model.
func (t *Trainer) Chains() *mat.Dense {
	return t.frame.leaveStates(t.chains.visible.matrix(count(t.chains.lanes)))
}

// SetSweeps changes the method's Sweeps for the updates that follow.
func (t *Trainer) SetSweeps(n int) error {
	if n < 1 {
		return fmt.Errorf("rbm: an update needs at least one sweep, not %d", n)
	}
	t.sweeps = n
	return nil
}
