package dbm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/isa"
	"github.com/boltzmann/boltzmann/internal/parallel"
	"github.com/boltzmann/boltzmann/internal/simd"
	"github.com/boltzmann/boltzmann/internal/train"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/thermo"
)

// TrainSettings control the training of a [Model]. The zero value is a recipe
// that works on MNIST.
type TrainSettings struct {
	// Epochs or Updates, not both, gives the length of the run. The default is
	// 10 epochs.
	Epochs, Updates int
	// BatchSize defaults to 32. A worker takes 16 rows at a time, so multiples
	// of 16 × Workers are fastest.
	BatchSize int
	// DropLast leaves out a short last batch.
	DropLast bool
	// Optimizer defaults to Adam, and Rate to a straight line from 0.02 to 0.
	// A link that reads n > 256 entries for a row of A learns at 256/n of the rate.
	Optimizer optim.Optimizer
	Rate      optim.Schedule

	// HideRate is the probability that a visible value is hidden from the model
	// and scored, drawn afresh for each batch; the default is 0.6. The label is
	// always hidden. A model does best near the rate it was trained at.
	HideRate float64
	// Hide, if not nil, draws other patterns: it marks the columns of one row
	// to hide, using no randomness but src. HideRate should then be their mean
	// fraction, as it still sets the initial Center.
	Hide func(hidden []bool, src rand.Source)
	// Missing marks values that the training data itself lacks, as in
	// [Model.Infer]. They are neither shown nor scored.
	Missing mat.Matrix

	// LabelWeight is the label's share of the loss, up to 1; the hidden visible
	// values have the rest. The default is 0.3 if there is a label.
	LabelWeight float64
	// Focus is the γ of the focal loss −(1−p)^γ·log p on visible values, which
	// discounts the easy ones. Zero is cross-entropy.
	Focus float64
	// Balance is a β below 1 that weighs a category with n targets in the batch
	// by (1−β)/(1−βⁿ), in favour of rare ones. Zero weighs all alike.
	Balance float64

	// Tolerance bounds each row's mean-field residual, and the relative residual
	// of its adjoint equation. The default is 0.02. Below 10⁻⁴ the work is in
	// double precision, which is many times slower.
	Tolerance float64
	// MaxIterations limits each of the two solvers; the default is 200.
	MaxIterations int

	// Start, if not nil, holds the parameters to start from. By default the
	// weights are random, and the biases and Center come from the data.
	Start *Parameters
	Seed  uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
	// Observer, if not nil, gets a report every ObserveEvery updates (0 means
	// every epoch) and after the last.
	Observer     func(ebm.Report)
	ObserveEvery int
}

func (s TrainSettings) resolve(l *layout) (TrainSettings, error) {
	err := cmp.Or(
		valid.NotNegative("HideRate", s.HideRate), valid.NotNegative("LabelWeight", s.LabelWeight),
		valid.NotNegative("Focus", s.Focus), valid.NotNegative("Balance", s.Balance),
		valid.NotNegative("Tolerance", s.Tolerance), valid.NotNegative("MaxIterations", s.MaxIterations),
		valid.NotNegative("Workers", s.Workers),
	)
	switch {
	case err != nil:
		return s, fmt.Errorf("dbm: %w", err)
	case s.HideRate > 1 || s.LabelWeight > 1:
		return s, fmt.Errorf("dbm: HideRate is %g and LabelWeight is %g; neither may exceed 1", s.HideRate, s.LabelWeight)
	case s.Balance >= 1 || s.Tolerance >= 1:
		return s, fmt.Errorf("dbm: Balance is %g and Tolerance is %g; both must be below 1", s.Balance, s.Tolerance)
	case s.LabelWeight > 0 && l.label == none:
		return s, fmt.Errorf("dbm: LabelWeight is %g, but no tier has the role Label", s.LabelWeight)
	case len(l.visible) == 0:
		return s, errors.New("dbm: training needs a tier whose role is Visible")
	}
	if s.Updates == 0 {
		orDefault(&s.Epochs, 10)
	}
	if s.Optimizer == nil {
		s.Optimizer = optim.Adam{}
	}
	if s.Rate == nil {
		s.Rate = optim.Linear(0.02, 0)
	}
	if l.label != none {
		orDefault(&s.LabelWeight, 0.3)
	}
	orDefault(&s.BatchSize, 32)
	orDefault(&s.HideRate, 0.6)
	orDefault(&s.Tolerance, 0.02)
	orDefault(&s.MaxIterations, 200)
	return s, nil
}

// Train fits a monotone model by hiding values and learning to predict them.
//
// The data has a column for each visible variable. labels has the class of each
// row, or −1 where it is unknown; it is nil if the structure has no label.
//
// Once training has begun, an error comes with the last sound model. That holds
// for cancellation, for an [*ebm.DivergenceError], and for [ErrNotConverged],
// which says that a finished run used some rows that had missed the tolerance.
func Train(ctx context.Context, structure Structure, data mat.Matrix, labels []int, s TrainSettings) (*Model, error) {
	t, err := NewTrainer(structure, data, labels, s)
	if err != nil {
		return nil, err
	}
	err = t.Run(ctx)
	return t.Model(), err
}

// Trainer is a run of [Train] that can be stepped, saved and resumed. It is not
// safe for concurrent use.
type Trainer struct {
	settings           TrainSettings
	model              *Model
	loop               *train.Loop
	weights, bias, tau *train.Param
	teacher            *teacher
	gradient           *gradient
	differentiate      func(g *gradient, m *Model, lessons []lesson) error
	unconverged        int
	failure            error // of an update that has spoilt the optimiser's state
}

// NewTrainer checks its arguments, which are those of [Train], and returns a
// trainer that has made no update. It keeps the data and the labels.
func NewTrainer(structure Structure, data mat.Matrix, labels []int, s TrainSettings) (*Trainer, error) {
	structure, err := structure.resolve()
	if err != nil {
		return nil, err
	}
	l := newLayout(structure)
	if s, err = s.resolve(l); err != nil {
		return nil, err
	}
	t := &Trainer{settings: s, gradient: newGradient(l)}
	if t.teacher, err = newTeacher(l, data, labels, s); err != nil {
		return nil, err
	}
	t.loop, err = train.New(data, train.Config{
		Epochs: s.Epochs, Updates: s.Updates, BatchSize: s.BatchSize, DropLast: s.DropLast, Optimizer: s.Optimizer, Rate: s.Rate,
		ObserveEvery: s.ObserveEvery, Observer: s.Observer, Seed: s.Seed,
	})
	if err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}

	var p Parameters
	if s.Start == nil {
		p = l.initialParameters(t.teacher.counts, s.HideRate, s.Seed)
	} else if p, err = l.resolveParameters(*s.Start); err != nil {
		return nil, err
	}
	t.model = newModel(l, p, s.Workers)
	t.weights, t.bias, t.tau = t.loop.NewParam("weights", p.Weights), t.loop.NewParam("bias", p.Bias), t.loop.NewParam("tau", p.Tau)

	o := objective{
		focus:            make([]float64, len(l.variables)),
		forward:          InferSettings{Tolerance: s.Tolerance, MaxIterations: s.MaxIterations},
		adjointTolerance: s.Tolerance,
	}
	for _, i := range l.visible {
		o.focus[i] = s.Focus
	}
	if s.Tolerance >= singleTolerance {
		t.differentiate = newCrew[float32](o, isa.Best(), s.Workers).differentiate
	} else {
		t.differentiate = newCrew[float64](o, isa.Best(), s.Workers).differentiate
	}
	return t, nil
}

// Model returns the model as it stands. Later updates do not change it.
func (t *Trainer) Model() *Model { return t.model }

// Progress returns the numbers of updates made and planned.
func (t *Trainer) Progress() ebm.Progress { return t.loop.Progress() }

// Run makes the remaining updates. When ctx is cancelled it stops between two
// of them, where [Trainer.Save] can record the run. Its errors are those of [Train].
func (t *Trainer) Run(ctx context.Context) error {
	err := t.loop.Run(ctx, func() error {
		if err := t.Step(); !errors.Is(err, ErrNotConverged) {
			return err
		}
		return nil
	})
	if err == nil && t.unconverged > 0 {
		return t.notConverged(t.unconverged)
	}
	return err
}

func (t *Trainer) notConverged(rows int) error {
	return fmt.Errorf("dbm: %w: %d training rows were used though they missed the tolerance of %g in %d iterations; raise MaxIterations or Tolerance",
		ErrNotConverged, rows, t.settings.Tolerance, t.settings.MaxIterations)
}

// Step makes one update. If a row missed the tolerance, the update is made all
// the same and the error wraps [ErrNotConverged]. After any other error the
// model is unchanged, and after an [*ebm.DivergenceError] only [Trainer.Restore]
// lets the run go on.
func (t *Trainer) Step() error {
	if t.failure != nil {
		return t.failure
	}
	rate, err := t.loop.Rate()
	if err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	lessons, err := t.teacher.prepare(t.loop.Batch(), t.loop.Key("dbm masks"))
	if err != nil {
		return err
	}
	g := t.gradient
	if err := t.differentiate(g, t.model, lessons); err != nil {
		return err
	}
	if sum := g.loss + floats.Sum(g.weights) + floats.Sum(g.bias) + floats.Sum(g.tau); !valid.Finite(sum) {
		return t.diverged("gradient")
	}
	// The old values belong to a model, and must not change.
	p := Parameters{
		Weights: make([]float64, len(g.weights)), Bias: make([]float64, len(g.bias)),
		Tau: make([]float64, len(g.tau)), Center: t.model.params.Center,
	}
	for _, k := range t.model.layout.kernels {
		t.loop.Step(p.Weights[k.weight:][:k.size()], t.weights, k.weight, g.weights[k.weight:][:k.size()], rate*k.pace())
	}
	t.loop.Step(p.Bias, t.bias, 0, g.bias, rate)
	t.loop.Step(p.Tau, t.tau, 0, g.tau, rate)
	if max(firstUnsound(p.Weights), firstUnsound(p.Bias), firstUnsound(p.Tau)) != none {
		return t.diverged("parameters")
	}
	t.install(p)
	t.unconverged += g.unconverged
	if err := t.loop.Finish(thermo.Observation{}); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	if t.loop.Reporting() {
		t.loop.Report(ebm.Report{Loss: g.loss, Unconverged: g.unconverged, WeightNorm: floats.Norm(p.Weights, 2)})
	}
	if g.unconverged > 0 {
		return t.notConverged(g.unconverged)
	}
	return nil
}

func (t *Trainer) install(p Parameters) {
	t.weights.Values, t.bias.Values, t.tau.Values = p.Weights, p.Bias, p.Tau
	t.model = newModel(t.model.layout, p, t.settings.Workers)
}

func (t *Trainer) diverged(quantity string) error {
	t.failure = fmt.Errorf("dbm: %w", &ebm.DivergenceError{Update: t.loop.Progress().Done + 1, Quantity: quantity})
	return t.failure
}

// crew shares the lessons of an update between workers. Each batch of sixteen
// has derivatives of its own, so their sum does not depend on who did which.
type crew[T simd.Float] struct {
	objective objective
	level     isa.Level
	learners  []*learner[T]
	parts     []*derivatives[T]
}

func newCrew[T simd.Float](o objective, level isa.Level, workers int) *crew[T] {
	return &crew[T]{objective: o, level: level, learners: make([]*learner[T], min(parallel.Workers(workers), 1024))}
}

func (c *crew[T]) differentiate(g *gradient, m *Model, lessons []lesson) error {
	batches := (len(lessons) + simd.Lanes - 1) / simd.Lanes
	for len(c.parts) < batches {
		c.parts = append(c.parts, newDerivatives[T](m.layout))
	}
	o := newOperator[T](m, c.level)
	err := parallel.For(len(c.learners), batches, func(worker, i int) error {
		if c.learners[worker] == nil {
			c.learners[worker] = newLearner(o)
		}
		c.learners[worker].operator = o
		first := i * simd.Lanes
		return c.learners[worker].differentiate(c.parts[i], lessons[first:min(first+simd.Lanes, len(lessons))], c.objective)
	})
	if err == nil {
		assemble(g, m, c.parts[:batches], len(c.learners))
	}
	return err
}
