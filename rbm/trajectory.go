package rbm

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/boltzmann/boltzmann/tempering"
)

// Trajectory is a ladder of models along a training path, from one without
// weights to the trained one (Béreux, Decelle, Furtlehner, Rosset and Seoane,
// "Fast training and sampling of Restricted Boltzmann Machines",
// arXiv:2405.15376).
//
// Training splits a model's modes gradually, so successive models overlap.
// Cooling a clustered model may instead cross a first-order transition, where a
// ladder of temperatures loses whole clusters. Replica exchange along the path
// swaps state x of model k with state y of model k+1 with probability
//
//	min(1, exp(f_k(x) + f_{k+1}(y) − f_k(y) − f_{k+1}(x)))
//
// where f is the free energy. Its target is the last model whatever the others
// are, so it shows a badly trained model as it is.
//
// [Trainer.Trajectory] returns one, and [Trajectory.Sample] gives samples and
// log Z. As a [tempering.Ladder], its states are the visible variables. It never
// changes once made, so it is safe for concurrent use.
type Trajectory struct {
	rungs
	packed func() ([]*packed, error)
}

var _ tempering.Ladder = (*Trajectory)(nil)

// rungs are models with the number of updates that led to each.
type rungs struct {
	models  []*Model
	updates []int
}

func (r *rungs) add(m *Model, update int) {
	r.models, r.updates = append(r.models, m), append(r.updates, update)
}

func (r *rungs) last() *Model { return r.models[len(r.models)-1] }

// NewTrajectory returns the ladder of the given models, which must have layers
// of the same kinds and sizes. Unless the first has no weights, a copy of it
// without them is put in front: rung 0 must be sampled exactly.
func NewTrajectory(models ...*Model) (*Trajectory, error) {
	if k := slices.Index(models, nil); k >= 0 {
		return nil, fmt.Errorf("rbm: model %d of the trajectory is nil", k)
	}
	if err := checkAlike(models); err != nil {
		return nil, wrap(err)
	}
	if len(models) > 0 && models[0].coupled() {
		first, err := models[0].derive(models[0].Visible(), models[0].Hidden(), nil)
		if err != nil {
			return nil, wrap(err)
		}
		models = append([]*Model{first}, models...)
	}
	t, err := newTrajectory(rungs{slices.Clone(models), make([]int, len(models))})
	return t, wrap(err)
}

// newTrajectory takes over r, whose models are alike.
func newTrajectory(r rungs) (*Trajectory, error) {
	if len(r.models) < 2 {
		return nil, fmt.Errorf("a trajectory needs at least 2 models, not %d", len(r.models))
	}
	if r.models[0].coupled() {
		return nil, errors.New("the first model of a trajectory must have no weights")
	}
	return &Trajectory{r, sync.OnceValues(func() (all []*packed, err error) {
		all = make([]*packed, len(r.models))
		origin := r.models[len(all)-1].origin() // shared, as states pass between rungs
		for k, m := range r.models {
			if all[k], err = m.packAbout(origin); err != nil {
				return nil, fmt.Errorf("rung %d: %w", k, err)
			}
		}
		return all, nil
	})}, nil
}

func checkAlike(models []*Model) error {
	for k, m := range models {
		if got, want := m.layout(), models[0].layout(); got != want {
			return fmt.Errorf("model %d has %s, and model 0 has %s; a trajectory needs the same layers throughout", k, got, want)
		}
	}
	return nil
}

func (m *Model) layout() string {
	return fmt.Sprintf("%d %v variables in %d units × %d %v units",
		m.visible.variables, m.visible.Kind, m.visible.units(), m.hidden.units(), m.hidden.Kind)
}

func (m *Model) coupled() bool { return floats.Norm(m.weights.RawMatrix().Data, 1) != 0 }

// uncoupledLogZ is log Z of a model without weights.
func (m *Model) uncoupledLogZ() float64 {
	return m.visible.sumLogNorm(m.visible.Bias) + m.hidden.sumLogNorm(m.hidden.Bias)
}

// Trajectory returns the path of the run so far. Its last rung is
// [Trainer.Model]. The method must be [PTT], or one of the hooks a [Recorder].
func (t *Trainer) Trajectory() (*Trajectory, error) {
	kept, err := t.keptRungs()
	if err != nil {
		return nil, wrap(err)
	}
	var path rungs
	done := t.Progress().Done
	for k, m := range kept.models {
		if k > 0 && k == len(kept.models)-1 && kept.updates[k] == done {
			break // the present model, which follows
		}
		if m, err = t.frame.leave(m); err != nil {
			return nil, wrap(err)
		}
		path.add(m, kept.updates[k])
	}
	path.add(t.Model(), done)
	trajectory, err := newTrajectory(path)
	return trajectory, wrap(err)
}

func (t *Trainer) keptRungs() (rungs, error) {
	for _, hook := range t.settings.Hooks {
		if r, ok := hook.(*Recorder); ok {
			if r.state == nil {
				return rungs{}, errors.New("the Recorder has seen no update yet")
			}
			return r.state.rungs, nil
		}
	}
	if p, ok := t.sampler.(*trailing); ok {
		return p.rungs, nil
	}
	return rungs{}, fmt.Errorf("the run keeps no trajectory; train with PTT, or add a Recorder to its Hooks: %w", errors.ErrUnsupported)
}

// Models returns the model of each rung.
func (t *Trajectory) Models() []*Model { return slices.Clone(t.models) }

// Model returns the model of the last rung.
func (t *Trajectory) Model() *Model { return t.last() }

// Updates returns the number of training updates behind each rung. It is 0 for
// the models given to [NewTrajectory], and for those that lead up to the model
// with which a run began.
func (t *Trajectory) Updates() []int { return slices.Clone(t.updates) }

// Rungs implements [tempering.Ladder].
func (t *Trajectory) Rungs() int { return len(t.models) }

// Dim returns the number of visible variables.
func (t *Trajectory) Dim() int { return t.last().visible.variables }
