package rbm

import (
	"cmp"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/kernel"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/valid"
)

// follower is weighted chains that stay in equilibrium with a changing model:
// annealed importance sampling with resampling, on a path not known in advance.
type follower struct {
	*population
	// free holds the chains' free energies under the model that they last saw.
	free, logWeights []float64
	// offset is log Z at the last resampling, and variance that of its error.
	offset, variance float64
}

// resampleBelow is the share of effective chains that calls for resampling.
const resampleBelow = 0.3

// newFollower returns exact draws from a model without weights.
func newFollower(machine *kernel.Machine, first *packed, lanes int, logZ float64, key stream.Key) *follower {
	f := &follower{
		population: newPopulation(machine, first, lanes),
		free:       make([]float64, lanes), logWeights: make([]float64, lanes), offset: logZ,
	}
	f.move(key, false, 1)
	return f
}

// reweigh makes the chains a weighted sample of another model. It leaves the
// changes of their log weights in f.results.
func (f *follower) reweigh(model *packed) error {
	if valid.IndexNotFinite(f.freeEnergiesUnder(f.results, model)) >= 0 {
		return errors.New("a chain's free energy is not finite; the parameters are too large")
	}
	for i, free := range f.results {
		f.results[i], f.free[i] = f.free[i]-free, free
	}
	floats.Add(f.logWeights, f.results)
	return nil
}

// move resamples the chains, if told to or if their weights are uneven, and
// sweeps them.
func (f *follower) move(key stream.Key, resample bool, sweeps int) {
	if logZ := f.logZ(); resample || logZ.ESS < resampleBelow*float64(f.lanes) {
		f.gather(f.population, systematic(normalized(f.logWeights), key.At(0).Rand().Float64()))
		f.offset, f.variance = logZ.Value, logZ.StdErr*logZ.StdErr
		clear(f.logWeights)
	}
	f.seed(key.At(1), 0)
	f.sweep(nil, sweeps)
	f.freeEnergies(f.free)
}

// logZ takes the stretches between resamplings to be independent.
func (f *follower) logZ() ebm.Estimate {
	n, weights := float64(f.lanes), normalized(f.logWeights)
	squares := floats.Dot(weights, weights)
	return ebm.Estimate{
		Value:  f.offset + floats.LogSumExp(f.logWeights) - math.Log(n),
		StdErr: math.Sqrt(f.variance + max(squares-1/n, 0)), ESS: 1 / squares,
	}
}

// normalized returns weights that sum to 1, given their logs.
func normalized(logWeights []float64) []float64 {
	weights, peak := make([]float64, len(logWeights)), floats.Max(logWeights)
	for i, l := range logWeights {
		weights[i] = math.Exp(l - peak)
	}
	floats.Scale(1/floats.Sum(weights), weights)
	return weights
}

// systematic picks as many indices as there are weights, at evenly spaced points
// of their running sum. The shift lies in [0, 1).
func systematic(weights []float64, shift float64) []int {
	picks, i, sum := make([]int, len(weights)), 0, weights[0]
	for k := range picks {
		for sum <= (float64(k)+shift)/float64(len(picks)) && i < len(weights)-1 {
			i++
			sum += weights[i]
		}
		picks[k] = i
	}
	return picks
}

// approach is the way from independent units to the model at which a run, or a
// hook, begins. It is the path of [Model.BaseRateLadder].
type approach struct {
	goal     *Model
	baseRate []float64
	key      stream.Key
}

// approach leads to the present model, in the trainer's frame.
func (t *Trainer) approach(purpose string) (approach, error) {
	goal, err := t.params.model()
	return approach{goal, t.baseRate, t.loop.Key(purpose)}, err
}

func (a approach) at(beta float64) (*Model, *packed, error) {
	visible, hidden, w := a.goal.Visible(), a.goal.Hidden(), a.goal.Weights()
	floats.Scale(beta, visible.Bias)
	floats.AddScaled(visible.Bias, 1-beta, a.baseRate)
	floats.Scale(beta, hidden.Bias)
	floats.Scale(beta, w.RawMatrix().Data)
	m, err := a.goal.derive(visible, hidden, w)
	if err != nil {
		return nil, nil, err
	}
	p, err := m.packAbout(nil)
	return m, p, err
}

// follow returns chains that have come all the way. Unless visit is nil, it sees
// them at every model, from the first on.
func (a approach) follow(machine *kernel.Machine, lanes int, visit func(*follower, *Model, stream.Key)) (*follower, error) {
	// Each step is sized to change the log weights by about this deviation.
	const deviation, firstStep, leastStep = 0.1, 1.0 / 256, 1e-4
	m, packed, err := a.at(0)
	if err != nil {
		return nil, err
	}
	f := newFollower(machine, packed, lanes, m.uncoupledLogZ(), a.key.At(0))
	for k, beta, step := 1, 0.0, firstStep; ; k++ {
		if visit != nil {
			visit(f, m, a.key.At(k).At(2))
		}
		if beta == 1 {
			return f, nil
		}
		beta = min(beta+step, 1)
		if m, packed, err = a.at(beta); err != nil {
			return nil, err
		}
		if err := f.reweigh(packed); err != nil {
			return nil, err
		}
		step = max(step/max(stat.PopStdDev(f.results, nil)/deviation, 0.5), leastStep)
		f.move(a.key.At(k), false, 1)
	}
}

// follow brings the chains of a hook to the trainer's present model.
func (f *follower) follow(t *Trainer, purpose string, sweeps int) error {
	f.machine = t.machine
	if err := f.reweigh(t.params.packed); err != nil {
		return err
	}
	f.move(t.loop.Key(purpose), false, sweeps)
	return nil
}

func (f *follower) put(file *tensorfile.File, prefix string) {
	f.visible.put(file, prefix+"visible")
	file.PutFloats(prefix+"free_energies", f.free)
	file.PutFloats(prefix+"log_weights", f.logWeights)
	file.PutFloats(prefix+"log_z", []float64{f.offset, f.variance})
}

// getFollower reverses put, for chains of a model like the given one.
func getFollower(file *tensorfile.File, prefix string, like *Model, lanes int) (*follower, error) {
	free, freeErr := file.Floats(prefix+"free_energies", lanes)
	logWeights, weightsErr := file.Floats(prefix+"log_weights", lanes)
	logZ, logZErr := file.Floats(prefix+"log_z", 2)
	if err := cmp.Or(freeErr, weightsErr, logZErr); err != nil {
		return nil, err
	}
	// The chains get their machine and their parameters when they next follow.
	p := newPopulation(nil, newPacked(like.visible, like.hidden), lanes)
	return &follower{p, free, logWeights, logZ[0], logZ[1]}, p.getStates(&p.visible, file, prefix+"visible")
}
