package rbm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/valid"
	"github.com/boltzmann/boltzmann/rbm/internal/gibbs"
	"github.com/boltzmann/boltzmann/rbm/internal/trajectory"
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
	rungs  trajectory.Rungs
	models []*Model
	packed func() ([]*gibbs.Packed, error)
}

var _ tempering.Ladder = (*Trajectory)(nil)

// NewTrajectory returns the ladder of the given models, which must have layers
// of the same kinds and sizes. Unless the first has no weights, a copy of it
// without them is put in front: rung 0 must be sampled exactly.
func NewTrajectory(models ...*Model) (*Trajectory, error) {
	var rungs trajectory.Rungs
	for k, m := range models {
		if m == nil {
			return nil, fmt.Errorf("rbm: model %d of the trajectory is nil", k)
		}
		rungs.Add(m.core, 0)
	}
	if err := trajectory.CheckAlike(rungs.Models); err != nil {
		return nil, wrap(err)
	}
	if len(models) > 0 && models[0].core.Coupled() {
		first := models[0].core
		uncoupled, err := first.Derive(first.Visible, first.Hidden, nil)
		if err != nil {
			return nil, wrap(err)
		}
		rungs = trajectory.Rungs{Models: slices.Insert(rungs.Models, 0, uncoupled), Updates: append(rungs.Updates, 0)}
	}
	t, err := newTrajectory(rungs, models...)
	return t, wrap(err)
}

// newTrajectory takes over r, whose models are alike. Its last ones may be given
// as the caller knows them.
func newTrajectory(r trajectory.Rungs, last ...*Model) (*Trajectory, error) {
	if len(r.Models) < 2 {
		return nil, fmt.Errorf("a trajectory needs at least 2 models, not %d", len(r.Models))
	}
	if r.Models[0].Coupled() {
		return nil, errors.New("the first model of a trajectory must have no weights")
	}
	t := &Trajectory{rungs: r}
	for _, m := range r.Models[:len(r.Models)-len(last)] {
		t.models = append(t.models, newModel(m))
	}
	t.models = append(t.models, last...)
	t.packed = sync.OnceValues(func() (all []*gibbs.Packed, err error) {
		all = make([]*gibbs.Packed, len(r.Models))
		origin := gibbs.Origin(r.Last()) // shared, as states pass between rungs
		for k, m := range r.Models {
			if all[k], err = gibbs.Pack(m, origin); err != nil {
				return nil, fmt.Errorf("rung %d: %w", k, err)
			}
		}
		return all, nil
	})
	return t, nil
}

// Trajectory returns the path of the run so far. Its last rung is
// [Trainer.Model]. The method must be [PTT], or one of the hooks a [Recorder].
func (t *Trainer) Trajectory() (*Trajectory, error) {
	kept, err := t.keptRungs()
	if err != nil {
		return nil, wrap(err)
	}
	var path trajectory.Rungs
	done := t.Progress().Done
	for k, m := range kept.Models {
		if k > 0 && k == len(kept.Models)-1 && kept.Updates[k] == done {
			break // the present model, which follows
		}
		if m, err = t.frame.Leave(m); err != nil {
			return nil, wrap(err)
		}
		path.Add(m, kept.Updates[k])
	}
	path.Add(t.Model().core, done)
	ladder, err := newTrajectory(path, t.Model())
	return ladder, wrap(err)
}

func (t *Trainer) keptRungs() (trajectory.Rungs, error) {
	for _, hook := range t.settings.Hooks {
		if r, ok := hook.(*Recorder); ok {
			if r.state == nil {
				return trajectory.Rungs{}, errors.New("the Recorder has seen no update yet")
			}
			return r.state.Rungs, nil
		}
	}
	if p, ok := t.sampler.(*pttSampler); ok {
		return p.Rungs, nil
	}
	return trajectory.Rungs{}, fmt.Errorf("the run keeps no trajectory; train with PTT, or add a Recorder to its Hooks: %w", errors.ErrUnsupported)
}

// Models returns the model of each rung.
func (t *Trajectory) Models() []*Model { return slices.Clone(t.models) }

// Model returns the model of the last rung.
func (t *Trajectory) Model() *Model { return t.models[len(t.models)-1] }

// Updates returns the number of training updates behind each rung. It is 0 for
// the models given to [NewTrajectory], and for those that lead up to the model
// with which a run began.
func (t *Trajectory) Updates() []int { return slices.Clone(t.rungs.Updates) }

// Rungs implements [tempering.Ladder].
func (t *Trajectory) Rungs() int { return len(t.models) }

// Dim returns the number of visible variables.
func (t *Trajectory) Dim() int { return t.rungs.Last().Visible.Variables }

// NewReplicas implements [tempering.Ladder]. The replicas start as draws from
// rung 0.
func (t *Trajectory) NewReplicas(s ebm.Streams) (tempering.Replicas, error) {
	models, err := t.packed()
	if err := cmp.Or(err, valid.Streams(s)); err != nil {
		return nil, wrap(err)
	}
	r, err := trajectory.NewReplicas(t.rungs.Models[0], models, s)
	if err != nil {
		return nil, wrap(err)
	}
	return r, nil
}

const (
	trajectoryKind    = "rbm-trajectory"
	trajectoryVersion = 1
)

// Save writes the trajectory to a safetensors file. The last model has the
// tensors of [Model.Save], so [Load] reads it too; those of each earlier rung k
// begin with "rung.k.". If it fails, an earlier file at path stays whole.
func (t *Trajectory) Save(path string) error {
	f := tensorfile.New(trajectoryKind, trajectoryVersion)
	t.rungs.Put(f, "")
	return wrap(f.Write(path))
}

// LoadTrajectory reads a file written by [Trajectory.Save]. For the trajectory
// in a checkpoint, use [Trainer.Restore] and [Trainer.Trajectory].
func LoadTrajectory(path string) (*Trajectory, error) {
	t, err := tensorfile.Load(path, trajectoryKind, trajectoryVersion, loadTrajectory)
	return t, wrap(err)
}

func loadTrajectory(f *tensorfile.File) (*Trajectory, error) {
	r, err := trajectory.GetRungs(f, "")
	if err != nil {
		return nil, err
	}
	return newTrajectory(r)
}
