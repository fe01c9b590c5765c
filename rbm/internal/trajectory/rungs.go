// Package trajectory samples along a sequence of restricted Boltzmann machines,
// such as those of a training run: weighted chains that follow a changing model,
// the choice of rungs, replicas on them, and the reservoir of parallel trajectory
// tempering.
package trajectory

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/rbm/internal/core"
)

// Rungs are models with the number of updates that led to each.
type Rungs struct {
	Models  []*core.Model
	Updates []int
}

// Add appends a rung.
func (r *Rungs) Add(m *core.Model, update int) {
	r.Models, r.Updates = append(r.Models, m), append(r.Updates, update)
}

// Last returns the model of the last rung.
func (r *Rungs) Last() *core.Model { return r.Models[len(r.Models)-1] }

// CheckAlike returns an error unless all the models have the same layers.
func CheckAlike(models []*core.Model) error {
	for k, m := range models {
		if got, want := m.Layout(), models[0].Layout(); got != want {
			return fmt.Errorf("model %d has %s, and model 0 has %s; a trajectory needs the same layers throughout", k, got, want)
		}
	}
	return nil
}

func (r *Rungs) prefix(common string, k int) string {
	if k == len(r.Updates)-1 {
		return common
	}
	return common + "rung." + strconv.Itoa(k) + "."
}

// Put adds the rungs to f, under names that start with prefix.
func (r *Rungs) Put(f *tensorfile.File, prefix string) {
	f.PutInts(prefix+"rung.updates", r.Updates)
	for k, m := range r.Models {
		m.Put(f, r.prefix(prefix, k))
	}
}

// GetRungs reverses [Rungs.Put].
func GetRungs(f *tensorfile.File, prefix string) (r Rungs, err error) {
	if r.Updates, err = f.Ints(prefix+"rung.updates", tensorfile.Any); err != nil {
		return r, err
	}
	if len(r.Updates) == 0 {
		return r, errors.New("the trajectory has no rungs")
	}
	for k := range r.Updates {
		m, err := core.Get(f, r.prefix(prefix, k))
		if err != nil {
			return r, fmt.Errorf("rung %d: %w", k, err)
		}
		r.Models = append(r.Models, m)
	}
	return r, CheckAlike(r.Models)
}
