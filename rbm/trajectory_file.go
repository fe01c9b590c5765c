package rbm

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
)

const (
	trajectoryKind    = "rbm-trajectory"
	trajectoryVersion = 1
)

// Save writes the trajectory to a safetensors file. The last model has the
// tensors of [Model.Save], so [Load] reads it too; those of each earlier rung k
// begin with "rung.k.". If it fails, an earlier file at path stays whole.
func (t *Trajectory) Save(path string) error {
	f := tensorfile.New(trajectoryKind, trajectoryVersion)
	t.put(f, "")
	return wrap(f.Write(path))
}

// LoadTrajectory reads a file written by [Trajectory.Save]. For the trajectory
// in a checkpoint, use [Trainer.Restore] and [Trainer.Trajectory].
func LoadTrajectory(path string) (*Trajectory, error) {
	f, err := tensorfile.Read(path)
	if err != nil {
		return nil, wrap(err)
	}
	t, err := loadTrajectory(f)
	if err != nil {
		return nil, fmt.Errorf("rbm: %s: %w", path, err)
	}
	return t, nil
}

func loadTrajectory(f *tensorfile.File) (*Trajectory, error) {
	if _, err := f.Expect(trajectoryKind, trajectoryVersion); err != nil {
		return nil, err
	}
	r, err := getRungs(f, "")
	if err != nil {
		return nil, err
	}
	return newTrajectory(r)
}

func (r *rungs) prefix(common string, k int) string {
	if k == len(r.updates)-1 {
		return common
	}
	return common + "rung." + strconv.Itoa(k) + "."
}

func (r *rungs) put(f *tensorfile.File, prefix string) {
	f.PutInts(prefix+"rung.updates", r.updates)
	for k, m := range r.models {
		m.put(f, r.prefix(prefix, k))
	}
}

// getRungs reverses put.
func getRungs(f *tensorfile.File, prefix string) (r rungs, err error) {
	if r.updates, err = f.Ints(prefix+"rung.updates", tensorfile.Any); err != nil {
		return r, err
	}
	if len(r.updates) == 0 {
		return r, errors.New("the trajectory has no rungs")
	}
	for k := range r.updates {
		m, err := getModel(f, r.prefix(prefix, k))
		if err != nil {
			return r, fmt.Errorf("rung %d: %w", k, err)
		}
		r.models = append(r.models, m)
	}
	return r, checkAlike(r.models)
}
