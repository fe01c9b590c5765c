package cascade

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/ebm/optim"
	"github.com/boltzmann/boltzmann/rbm"
)

const (
	// firstGrowth is the share by which the first mode grows in an update.
	firstGrowth = 0.014
	// shrinkage is the size of the first weights, against those of the trainer's own start.
	shrinkage = 0.01
)

// Prepare sets up a run that shows the cascade on data, for any kinds of unit. It returns
// settings for [rbm.Train] or [rbm.NewTrainer], and the monitor that is among their Hooks.
//
// Describe the layers in s, as for any run. Of the following, Prepare fills in those that
// s and watch leave unset:
//
//   - a Start whose weights are a hundredth of the usual size, so that the modes emerge well apart;
//   - plain SGD, at the constant Rate at which the first mode grows by 1.4% an update;
//   - PCD with 10 sweeps, in whole batches of 250 rows that are centred on their own means;
//   - twice the Updates that the weakest watched mode would need on its own to become critical,
//     but at most 5 times as many as the first mode needs;
//   - a check Every 10 updates.
//
// The scales of continuous units are held fixed. RowWeights and AllowMissing are refused.
func Prepare(data mat.Matrix, s rbm.TrainSettings, watch MonitorSettings) (rbm.TrainSettings, *Monitor, error) {
	watch.Every, watch.Seed, watch.Workers = cmp.Or(watch.Every, 10), cmp.Or(watch.Seed, s.Seed), cmp.Or(watch.Workers, s.Workers)
	monitor, err := NewMonitor(data, watch)
	if err := cmp.Or(err, wrap(checkPreparable(s))); err != nil {
		return s, nil, err
	}
	s.BatchSize, s.CenterRate, s.DropLast, s.FixedScales = cmp.Or(s.BatchSize, 250), cmp.Or(s.CenterRate, 1), true, true
	if s.Method == nil {
		s.Method = rbm.PCD{Sweeps: 10}
	}
	if s.Optimizer == nil {
		s.Optimizer = optim.SGD{}
	}
	if s.Start == nil {
		if s.Start, err = shrunkenStart(data, s); err != nil {
			return s, nil, wrap(err)
		}
		s.Hidden, s.VisibleKind, s.HiddenKind, s.States, s.Alphabet, s.Columns = 0, 0, 0, 0, "", nil
	}
	if err := pace(data, &s, monitor); err != nil {
		return s, nil, wrap(err)
	}
	s.Hooks = append(slices.Clone(s.Hooks), monitor)
	return s, monitor, nil
}

// checkPreparable refuses settings under which the growth of the modes is not known.
func checkPreparable(s rbm.TrainSettings) error {
	plain := s.Optimizer == nil || s.Optimizer == optim.Optimizer(optim.SGD{})
	constant := s.Rate == nil || s.Rate(0, 2) == s.Rate(1, 2)
	switch {
	case s.RowWeights != nil:
		return errors.New("the monitor counts all rows alike; draw rows in proportion to RowWeights, and leave that nil")
	case s.AllowMissing:
		return errors.New("the monitor needs whole rows; fill in the gaps or drop their rows, and leave AllowMissing off")
	case s.BatchSize == 1:
		return errors.New("a batch of one row is its own mean, and teaches nothing; raise BatchSize")
	case !plain && s.Rate == nil, (!plain || !constant) && s.Epochs == 0 && s.Updates == 0:
		return errors.New("the rate and the length can be chosen only for plain SGD at a constant rate; set both Rate and Updates")
	}
	return nil
}

// shrunkenStart is the trainer's own start with smaller weights. The hidden biases keep the
// mean input that those lose, which is large for data far from 0.
func shrunkenStart(data mat.Matrix, s rbm.TrainSettings) (*rbm.Model, error) {
	trainer, err := rbm.NewTrainer(data, s)
	if err != nil {
		return nil, err
	}
	usual := trainer.Model()
	visible, hidden, w := usual.Visible(), usual.Hidden(), usual.Weights()
	p, err := newProfile(layerOf(visible), data)
	if err != nil {
		return nil, err
	}
	w.Scale(shrinkage, w)
	clear(hidden.Bias)
	for unit, mean := range p.mean {
		floats.AddScaled(hidden.Bias, -mean, w.RawRowView(unit))
	}
	return rbm.New(visible, hidden, w)
}

// pace sets the rate and the length from the growth of the modes.
func pace(data mat.Matrix, s *rbm.TrainSettings, monitor *Monitor) error {
	p, modes, err := profileFor(s.Start, data, monitor.settings.Modes)
	if err != nil {
		return err
	}
	growth, err := p.growthRates(s.Start, modes, !s.Uncentered)
	if err != nil {
		return err
	}
	if !(growth[0] > 1e-6) {
		return errors.New("the columns of the data are uncorrelated, so no mode will grow")
	}
	if s.Rate == nil {
		// The limit keeps the noise of the biases from swamping a weak mode.
		s.Rate = optim.Constant(firstGrowth / max(growth[0], 0.14))
	}
	if s.Epochs != 0 || s.Updates != 0 {
		return nil
	}
	first, err := newTracker(p, 1, monitor.settings).track(s.Start, warmStart{})
	if err != nil {
		return err
	}
	// A mode starts at the size of the weights' noise along it, and its growth slows as those
	// before it order.
	const noiseAlongMode, slowing, mostUpdates = 0.3, 2, 1e7
	time := max(-math.Log(noiseAlongMode*first.rho[0]), 1) / s.Rate(0, 1)
	updates := time * min(slowing/max(growth[modes-1], 0), 5/growth[0])
	if !(updates < mostUpdates) {
		return fmt.Errorf("the modes would need %.2g updates; raise the Rate, or start from weights that are not 0", updates)
	}
	s.Updates = monitor.settings.Every * int(math.Ceil(updates/float64(monitor.settings.Every)))
	return nil
}
