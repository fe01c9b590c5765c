package dbm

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
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/train"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/thermo"
)

// LayeredTrainSettings control the training of a Layered model. The zero value works.
type LayeredTrainSettings struct {
	// Epochs or Updates, not both, is the length of the run; 0 means 10 epochs.
	Epochs, Updates int
	// BatchSize is 64 if 0. DropLast leaves out a short last batch.
	BatchSize int
	DropLast  bool
	// Optimizer defaults to Adam with β₁ = ½, which the chains follow better
	// than more momentum, and Rate to a straight line from 0.005 to 0.
	Optimizer optim.Optimizer
	Rate      optim.Schedule
	// L2 adds ½·L2·‖W‖² to the loss.
	L2 float64
	// Uncentered takes the plain gradient. By default each step is taken in
	// coordinates where every unit has its running mean subtracted (Montavon
	// and Müller, "Deep Boltzmann Machines and the Centering Trick", 2012),
	// which lets all layers learn together with no pretraining.
	Uncentered bool

	// Chains is the number of persistent chains, by default that of a batch.
	// They make Sweeps sweeps an update; 0 means 5.
	Chains, Sweeps int
	// Tolerance and MaxIterations end the mean field on a row of data; 0 means
	// 0.05 and 200.
	Tolerance     float64
	MaxIterations int

	// Thermostat sets the temperature of both phases; nil means 1. It observes
	// the flip rate of the visible units, and the gap between the mean-field
	// free energies of the batch and of the chains' visible units and labels.
	Thermostat thermo.Thermostat
	// ThermostatEvery and ObserveEvery count updates; 0 means an epoch. The
	// observer also gets the last update.
	ThermostatEvery, ObserveEvery int
	Observer                      func(ebm.Report)

	// Missing marks values that the training data lacks, as in [Layered.Infer].
	// Mean field fills them in.
	Missing mat.Matrix
	// Start, if not nil, holds the parameters to start from. By default the
	// weights are N(0, 0.01²), and the biases put every unit at its mean: that
	// of the data, or ½ if it is hidden.
	Start *LayeredParameters
	Seed  uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
}

// TrainLayered fits a Layered model by approximate maximum likelihood.
//
// sizes gives the number of units in each layer, from the visible one up, and
// the data has a column for each visible unit. If labels is not nil the top
// layer is a label, with a unit for each class; labels then has the class of
// each row, or −1 where it is unknown.
//
// Each update ascends
//
//	∂Wˡ = ⟨μˡ⁻¹(μˡ)ᵀ⟩ − ⟨xˡ⁻¹(xˡ)ᵀ⟩     ∂bˡ = ⟨μˡ⟩ − ⟨xˡ⟩
//
// where μ is the mean field given a row of the batch, and x is the state of a
// persistent Gibbs chain.
//
// Once training has begun, an error comes with the last sound model. That holds
// for cancellation, for an [*ebm.DivergenceError], and for [ErrNotConverged],
// which says that a finished run used some rows that had missed the tolerance.
func TrainLayered(ctx context.Context, sizes []int, data mat.Matrix, labels []int, s LayeredTrainSettings) (*Layered, error) {
	t, err := NewLayeredTrainer(sizes, data, labels, s)
	if err != nil {
		return nil, err
	}
	err = t.Run(ctx)
	return t.Model(), err
}

// LayeredTrainer is a run of TrainLayered that can be stepped, saved and
// resumed. It is not safe for concurrent use.
type LayeredTrainer struct {
	layeredShape
	settings LayeredTrainSettings
	loop     *train.Loop
	evidence *evidence
	labels   []int
	// The parameters are not divided by the temperature.
	weights []*train.Param
	bias    *train.Param
	means   []float64 // of the units on the data, as a running average

	net     *layeredNet[float32] // the parameters over netT
	netT    float64              // 0 when net is out of date
	chains  *layeredChains
	ones    []float64 // the chains' β
	solvers []*layeredSolver[float32]
	readers []*rowReader // one for each solver
	ascent  *layeredAscent

	unconverged int   // rows, over the whole run
	failure     error // a divergence, which spoils the optimiser's state
}

// NewLayeredTrainer checks the data and settings and returns a run at its
// start. It keeps the data and the labels.
func NewLayeredTrainer(sizes []int, data mat.Matrix, labels []int, s LayeredTrainSettings) (*LayeredTrainer, error) {
	shape, err := newLayeredShape(sizes, labels != nil)
	if err = cmp.Or(err, s.fillDefaults()); err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}
	loop, err := train.New(data, train.Config{
		Epochs: s.Epochs, Updates: s.Updates, BatchSize: s.BatchSize, DropLast: s.DropLast,
		Optimizer: s.Optimizer, Rate: s.Rate, Thermostat: s.Thermostat, ThermostatEvery: s.ThermostatEvery,
		ObserveEvery: s.ObserveEvery, Observer: s.Observer, Seed: s.Seed,
	})
	if err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}
	s.Chains = cmp.Or(s.Chains, loop.BatchSize())
	e, err := newEvidence(shape.variables(), data, s.Missing)
	if err != nil {
		return nil, err
	}
	means, err := shape.dataMeans(e, labels)
	if err != nil {
		return nil, err
	}
	m, err := shape.firstModel(means, s)
	if err != nil {
		return nil, err
	}
	t := &LayeredTrainer{
		layeredShape: shape, settings: s, loop: loop, evidence: e, labels: labels,
		bias: loop.NewParam("bias", slices.Clone(m.bias)), means: slices.Clone(m.start),
		net: m.newNet32(), ones: slices.Repeat([]float64{1}, s.Chains),
	}
	for l, w := range m.weights {
		t.weights = append(t.weights, loop.NewParam(layeredWeightName(l), slices.Clone(w)))
	}
	t.chains = newLayeredChains(t.net, ebm.Streams{Seed: s.Seed, N: s.Chains, Workers: s.Workers}, t.means)
	t.allocate()
	return t, nil
}

func (s *LayeredTrainSettings) fillDefaults() error {
	if err := cmp.Or(
		valid.NotNegative("L2", s.L2), valid.NotNegative("Chains", s.Chains),
		valid.NotNegative("Sweeps", s.Sweeps), valid.NotNegative("Tolerance", s.Tolerance),
		valid.NotNegative("MaxIterations", s.MaxIterations), valid.NotNegative("Workers", s.Workers),
	); err != nil {
		return err
	}
	if s.Epochs == 0 && s.Updates == 0 {
		s.Epochs = 10
	}
	if s.Optimizer == nil {
		s.Optimizer = optim.Adam{Beta1: 0.5}
	}
	if s.Rate == nil {
		s.Rate = optim.Linear(0.005, 0)
	}
	s.BatchSize, s.Sweeps = cmp.Or(s.BatchSize, 64), cmp.Or(s.Sweeps, 5)
	s.Tolerance, s.MaxIterations = cmp.Or(s.Tolerance, 0.05), cmp.Or(s.MaxIterations, 200)
	return nil
}

// firstModel returns the model that training starts from.
func (s *layeredShape) firstModel(means []float64, settings LayeredTrainSettings) (*Layered, error) {
	if settings.Start != nil {
		m, err := newLayered(*settings.Start)
		if err != nil {
			return nil, fmt.Errorf("dbm: Start: %w", err)
		}
		if err := s.checkSame(&m.layeredShape); err != nil {
			return nil, fmt.Errorf("dbm: Start %w", err)
		}
		return m, nil
	}
	bias := make([]float64, len(means))
	for i, p := range means {
		if bias[i] = math.Log(p); i < s.binary() {
			bias[i] -= math.Log1p(-p)
		}
	}
	// The biases cancel the mean input, so that the means are a fixed point.
	rng := stream.New(settings.Seed, "layered weights").Rand()
	weights := make([][]float64, s.top())
	for l := range weights {
		for i := s.first[l]; i < s.first[l+1]; i++ {
			for j := s.first[l+1]; j < s.first[l+2]; j++ {
				w := 0.01 * rng.NormFloat64()
				weights[l] = append(weights[l], w)
				bias[i] -= w * means[j]
				bias[j] -= w * means[i]
			}
		}
	}
	return s.model(weights, bias, means), nil
}

// checkSame returns the end of a sentence about other, unless it is like s.
func (s *layeredShape) checkSame(other *layeredShape) error {
	if slices.Equal(other.sizes, s.sizes) && other.label == s.label {
		return nil
	}
	return fmt.Errorf("has the layers %v (label: %t), and this run has %v (label: %t)", other.sizes, other.label, s.sizes, s.label)
}

// dataMeans checks all of the data, and returns the mean of each unit with
// add-one smoothing. That of a hidden unit is ½.
func (s *layeredShape) dataMeans(e *evidence, labels []int) ([]float64, error) {
	if len(e.variable) != s.sizes[0] {
		return nil, fmt.Errorf("dbm: the data has %d columns; training takes the %d visible units, and the labels apart",
			len(e.variable), s.sizes[0])
	}
	if err := e.layout.checkLabels(labels, e.count); err != nil {
		return nil, err
	}
	on, seen := slices.Repeat([]float64{1}, s.units()), slices.Repeat([]float64{2}, s.units())
	reader, known := e.reader(), make([]int, s.dim())
	for row := range e.count {
		if err := reader.read(known, row); err != nil {
			return nil, err
		}
		for i, value := range known[:s.sizes[0]] {
			if value != none {
				on[i] += float64(value)
				seen[i]++
			}
		}
		if s.label && labels[row] != none {
			on[s.binary()+labels[row]]++
		}
	}
	labelled := floats.Sum(on[s.binary():])
	for i := s.binary(); i < len(seen); i++ {
		seen[i] = labelled
	}
	floats.Div(on, seen)
	return on, nil
}

// Run makes the remaining updates. It stops only between two of them, so a
// cancelled run can be saved or run again. Its errors are those of [TrainLayered].
func (t *LayeredTrainer) Run(ctx context.Context) error {
	err := t.loop.Run(ctx, func() error {
		if err := t.Step(); !errors.Is(err, ErrNotConverged) {
			return err
		}
		return nil
	})
	return cmp.Or(err, t.notConverged(t.unconverged))
}

func (t *LayeredTrainer) notConverged(rows int) error {
	if rows == 0 {
		return nil
	}
	return fmt.Errorf("dbm: %w: %d training rows were used though they missed the tolerance of %g in %d iterations; raise MaxIterations or Tolerance",
		ErrNotConverged, rows, t.settings.Tolerance, t.settings.MaxIterations)
}

// Progress returns the numbers of updates made and planned.
func (t *LayeredTrainer) Progress() ebm.Progress { return t.loop.Progress() }

// Model returns the present model. Its parameters are divided by the
// thermostat's temperature, so that β = 1 is the distribution being trained.
func (t *LayeredTrainer) Model() *Layered {
	scaled := func(p *train.Param) []float64 {
		return floats.ScaleTo(make([]float64, len(p.Values)), 1/t.loop.Temperature(), p.Values)
	}
	var weights [][]float64
	for _, p := range t.weights {
		weights = append(weights, scaled(p))
	}
	return t.model(weights, scaled(t.bias), slices.Clone(t.means))
}
