package rbm

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/boltzmann/boltzmann/ebm"
	"github.com/boltzmann/boltzmann/internal/stream"
	"github.com/boltzmann/boltzmann/tempering"
)

// NewReplicas implements [tempering.Ladder]. The replicas start as draws from
// rung 0.
func (t *Trajectory) NewReplicas(s ebm.Streams) (tempering.Replicas, error) {
	r, err := t.newReplicas(s)
	if err != nil {
		return nil, wrap(err)
	}
	return r, nil
}

func (t *Trajectory) newReplicas(s ebm.Streams) (*trajectoryReplicas, error) {
	if s.N < 1 {
		return nil, fmt.Errorf("cannot run %d replicas", s.N)
	}
	models, err := t.packed()
	if err != nil {
		return nil, err
	}
	door, err := t.last().newPopulation(models[0], ebm.Streams{N: 1, First: s.First, Workers: s.Workers}, "trajectory")
	if err != nil {
		return nil, err
	}
	r := &trajectoryReplicas{
		models: models, logZ0: t.models[0].uncoupledLogZ(), n: s.N, first: s.First, key: stream.New(s.Seed, "trajectory"),
		visible: newBank(door.visible.packedLayer, s.N), door: replicas{population: door}, work: door,
		moves: make([]ebm.Move, s.N), groups: make([][]int, len(models)),
	}
	if door.watched() == &door.hidden {
		r.hidden = newBank(door.hidden.packedLayer, s.N)
	}
	_, err = r.DrawFirst()
	return r, err
}

// trajectoryReplicas keeps its states in a bank. Lanes share their weights, so
// the replicas of one rung at a time are brought out to work.
type trajectoryReplicas struct {
	models   []*packed
	logZ0    float64
	n, first int
	key      stream.Key
	sweeps   int // calls of Sweep, which key its random numbers

	// hidden is nil unless the flip rate is that of the hidden layer.
	visible, hidden *bank
	// door has one lane, through which single states pass.
	door   replicas
	work   *population
	moves  []ebm.Move
	groups [][]int // the replicas on each rung
}

func (r *trajectoryReplicas) Len() int { return r.n }

func (r *trajectoryReplicas) State(dst []float64, i int) {
	r.door.load(&r.door.visible, r.visible, []int{i})
	r.door.State(dst, 0)
}

func (r *trajectoryReplicas) SetState(i int, v []float64) error {
	if err := r.door.SetState(0, v); err != nil {
		if bad := new(ebm.DataError); errors.As(err, &bad) {
			bad.Row = i
			return wrap(bad)
		}
		return err
	}
	r.visible.deposit(r.door.visible.state, []int{i})
	return nil
}

func (r *trajectoryReplicas) DrawFirst() (float64, error) {
	return r.logZ0, r.Sweep(nil, make([]int, r.n), 1)
}

func (r *trajectoryReplicas) Sweep(moves []ebm.Move, rung []int, n int) error {
	if n < 0 || moves != nil && len(moves) != r.n {
		return fmt.Errorf("rbm: %d replicas cannot make %d sweeps with %d moves", r.n, n, len(moves))
	}
	r.sweeps++
	return r.eachGroup(rung, func(w *population, group []int) {
		w.draws = 0
		for lane, i := range group {
			w.streams[lane] = r.key.At(r.first + i).At(r.sweeps)
		}
		if r.hidden != nil {
			w.load(&w.hidden, r.hidden, group)
		}
		w.sweep(r.moves[:len(group)], n)
		r.visible.deposit(w.visible.state, group)
		if r.hidden != nil {
			r.hidden.deposit(w.hidden.state, group)
		}
		if moves != nil {
			for lane, i := range group {
				moves[i] = r.moves[lane]
			}
		}
	})
}

func (r *trajectoryReplicas) LogRatio(dst []float64, from, to []int) error {
	mustHaveLength(dst, r.n)
	clear(dst)
	addFreeEnergies := func(sign float64, rung []int) error {
		return r.eachGroup(rung, func(w *population, group []int) {
			w.freeEnergies(w.results)
			for lane, i := range group {
				dst[i] += sign * w.results[lane]
			}
		})
	}
	return cmp.Or(addFreeEnergies(1, from), addFreeEnergies(-1, to))
}

// eachGroup visits the replicas of each rung, as chains of its model.
func (r *trajectoryReplicas) eachGroup(rung []int, visit func(chains *population, group []int)) error {
	if len(rung) != r.n {
		return fmt.Errorf("rbm: %d replicas were given %d rungs", r.n, len(rung))
	}
	for k := range r.groups {
		r.groups[k] = r.groups[k][:0]
	}
	for i, k := range rung {
		if k < 0 || k >= len(r.models) {
			return fmt.Errorf("rbm: replica %d is on rung %d, and the trajectory has rungs 0 to %d", i, k, len(r.models)-1)
		}
		r.groups[k] = append(r.groups[k], i)
	}
	for k, group := range r.groups {
		if len(group) == 0 {
			continue
		}
		if r.work.lanes != len(group) {
			r.work = newPopulation(r.door.machine, r.models[k], len(group))
		}
		r.work.bind(r.models[k])
		r.work.load(&r.work.visible, r.visible, group)
		visit(r.work, group)
	}
	return nil
}
