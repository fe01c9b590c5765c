package rbm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/train"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/thermo"
)

// TrainSettings configures training. The zero value trains a binary–binary model
// well on most data.
type TrainSettings struct {
	// Hidden is the number of hidden units; 0 means 100.
	Hidden int
	// VisibleKind and HiddenKind are the kinds of the layers.
	VisibleKind, HiddenKind Kind
	// States or Alphabet describes a categorical visible layer, as in [Layer].
	States   int
	Alphabet string
	// Start, if not nil, is the model to start from, and the fields above must
	// be left alone. Otherwise the weights start small and random, the visible
	// units match the data's means and the hidden biases are 0.
	Start *Model

	// Method finds the model's half of the gradient; nil means PCD{Sweeps: 5}.
	Method Method
	// Epochs or Updates, not both, is the length of the run. The default is 10
	// epochs or 5,000 updates, whichever is longer.
	Epochs, Updates int
	// BatchSize is the number of rows in an update; 0 means 128. The rows are
	// shuffled for every epoch. A short last batch takes a step in proportion to
	// its size, so that all rows count alike, unless DropLast leaves it out.
	BatchSize int
	DropLast  bool
	// RowWeights, if not nil, has a non-negative weight for each row of the
	// data. Only their ratios matter.
	RowWeights []float64

	// Optimizer is nil for plain SGD. If Rate is nil too, a Gaussian hidden layer
	// gets Adam, as the largest stable rate of SGD then depends on the data;
	// except under [PTT], which finds that rate itself.
	Optimizer optim.Optimizer
	// Rate is nil for a rate that falls linearly to 0 from a value that suits
	// the optimiser and the kinds of the layers.
	Rate optim.Schedule
	// L1 and L2 add L1·Σ|w| + L2·Σw²/2 to the loss. Biases are not penalised.
	// With centred Gaussian data the penalties, like the reported weight norm,
	// are on the weights of the standardised columns.
	L1, L2 float64
	// Uncentered steps along the plain gradient. By default the trainer measures
	// units from their running means over the data, and a Gaussian visible unit
	// in the data's standard deviations. That is the same family of models, and
	// makes training independent of how the data are coded.
	Uncentered bool
	// CenterRate, in (0, 1], is a batch's share in those running means; 0 means 0.01.
	CenterRate float64
	// FixedScales keeps the scales of a Gaussian layer from being learned. A new
	// model's are the data's deviations on the visible layer and 1 on the hidden
	// one. A learned scale never falls below a hundredth of its start.
	FixedScales bool

	// Thermostat sets the temperature T of both phases; nil means 1. The step is
	// not divided by T. The model being trained is the parameters divided by T,
	// and that is what [Trainer.Model] returns.
	Thermostat thermo.Thermostat
	// ThermostatEvery is the number of updates whose mean makes one observation;
	// 0 means an epoch. A thermostat's constants are per observation.
	ThermostatEvery int
	// Observer, unless nil, gets every ObserveEvery-th update (0 means each
	// epoch's last) and the final one. It never changes a result.
	Observer     func(ebm.Report)
	ObserveEvery int
	// Hooks run, in order, after every update.
	Hooks []Hook

	Seed uint64
	// Workers bounds the number of goroutines; 0 means GOMAXPROCS. It never
	// changes a result.
	Workers int
}

// Hook is a part of a training run that may keep state and steer the trainer.
// To be saved in a checkpoint it must also implement encoding.BinaryMarshaler
// and encoding.BinaryUnmarshaler.
type Hook interface {
	// AfterUpdate is called once an update is complete. An error ends the run.
	AfterUpdate(t *Trainer) error
}

// resolve checks s and fills in its defaults, for data with n rows.
func (s TrainSettings) resolve(n int) (TrainSettings, error) {
	if err := cmp.Or(
		valid.NotNegative("Hidden", s.Hidden), valid.NotNegative("States", s.States), valid.NotNegative("Workers", s.Workers),
		valid.NotNegative("L1", s.L1), valid.NotNegative("L2", s.L2),
	); err != nil {
		return s, err
	}
	if !(s.CenterRate >= 0 && s.CenterRate <= 1) {
		return s, fmt.Errorf("the setting CenterRate is %g; it must lie in (0, 1]", s.CenterRate)
	}
	if i := slices.Index(s.Hooks, nil); i >= 0 {
		return s, fmt.Errorf("hook %d is nil", i)
	}
	if s.Start != nil {
		if s.Hidden != 0 || s.VisibleKind != 0 || s.HiddenKind != 0 || s.States != 0 || s.Alphabet != "" {
			return s, errors.New("the Start model fixes the layers; leave Hidden, the kinds, States and Alphabet alone")
		}
		s.VisibleKind, s.HiddenKind = s.Start.visible.Kind, s.Start.hidden.Kind
	}
	s.Hidden, s.BatchSize, s.CenterRate = cmp.Or(s.Hidden, 100), cmp.Or(s.BatchSize, 128), cmp.Or(s.CenterRate, 0.01)
	if s.Epochs == 0 && s.Updates == 0 {
		s.Updates = max(5000, 10*((n+s.BatchSize-1)/s.BatchSize))
	}
	if s.Method == nil {
		s.Method = PCD{Sweeps: 5}
	}
	if s.Optimizer == nil {
		s.Optimizer = optim.SGD{}
		if _, guarded := s.Method.(PTT); s.HiddenKind == Gaussian && s.Rate == nil && !guarded {
			s.Optimizer = optim.Adam{}
		}
	}
	if s.Rate == nil {
		s.Rate = optim.Linear(s.defaultRate(), 0)
	}
	s.Hooks = slices.Clone(s.Hooks)
	var err error
	s.RowWeights, err = unitMean(s.RowWeights, n)
	return s, err
}

// defaultRate is the first learning rate. A spin has twice a bit's range, which
// doubles both a weight's gradient and its effect. A Gaussian unit is
// unbounded, and too large a step grows without limit.
func (s TrainSettings) defaultRate() float64 {
	shrink := 1.0
	for _, kind := range []Kind{s.VisibleKind, s.HiddenKind} {
		switch kind {
		case Spin:
			shrink *= 2
		case Gaussian:
			shrink *= 5
		}
	}
	if sgd, ok := train.ByValue(s.Optimizer).(optim.SGD); ok {
		return 0.3 * (1 - sgd.Momentum) / (shrink * shrink)
	}
	return 0.01 / shrink
}

// unitMean returns a copy of the row weights with mean 1.
func unitMean(weights []float64, n int) ([]float64, error) {
	if weights == nil {
		return nil, nil
	}
	if len(weights) != n {
		return nil, fmt.Errorf("there are %d RowWeights for %d rows", len(weights), n)
	}
	for row, w := range weights {
		if !(w >= 0) || math.IsInf(w, 1) {
			return nil, fmt.Errorf("row %d has the weight %g; weights must be finite and not negative", row, w)
		}
	}
	largest := floats.Max(weights)
	if largest == 0 {
		return nil, errors.New("all RowWeights are 0")
	}
	scaled := make([]float64, n)
	for row, w := range weights {
		scaled[row] = w / largest
	}
	floats.Scale(float64(n)/floats.Sum(scaled), scaled)
	return scaled, nil
}

// blankModel returns a model of the layers that s asks for, with all parameters 0.
func (s TrainSettings) blankModel(columns int) (*Model, error) {
	states := cmp.Or(s.States, utf8.RuneCountInString(s.Alphabet), 1)
	return newModel(
		Layer{Kind: s.VisibleKind, Bias: make([]float64, columns*states), States: s.States, Alphabet: s.Alphabet},
		Layer{Kind: s.HiddenKind, Bias: make([]float64, s.Hidden)}, nil)
}

// initialModel returns the model of blank's shape from which training starts,
// for n rows of data with the given means and, if Gaussian, deviations.
func initialModel(blank *Model, mean, deviation []float64, n int, seed uint64) (*Model, error) {
	visible := blank.Visible()
	copy(visible.Scale, deviation)
	l, err := newLayer("visible", visible)
	if err != nil {
		return nil, err
	}
	visible.Bias = l.baseRates(mean, n)
	visibleGain, _ := blank.visible.coding()
	hiddenGain, _ := blank.hidden.coding()
	rng := stream.New(seed, "weights").Rand()
	w := mat.NewDense(blank.visible.units(), blank.hidden.units(), nil)
	for i := range blank.visible.units() {
		size := 0.01 / (visibleGain * hiddenGain)
		if deviation != nil {
			size /= deviation[i]
		}
		for j := range blank.hidden.units() {
			w.Set(i, j, size*rng.NormFloat64())
		}
	}
	return blank.derive(visible, blank.Hidden(), w)
}
