package sampler

import (
	"fmt"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/train"
)

const (
	checkpointKind    = "sampler-checkpoint"
	checkpointVersion = 1
)

// Save writes a checkpoint as a safetensors file, replacing any old one only
// when the new one is whole. It holds the raw parameters, the chains and the
// state of the optimiser and the thermostat, but neither data nor code.
func (t *Trainer[M]) Save(path string) error { return t.loop.Save(path) }

// Restore continues from a checkpoint, bit for bit as the saved run would
// have. The trainer must have the same kind of model, data and settings, apart
// from the length, the rate, the observer and the workers. After an error the
// trainer is unchanged.
func (t *Trainer[M]) Restore(path string) error { return t.loop.Restore(path) }

func (t *Trainer[M]) put(f *tensorfile.File) error {
	states := t.states.RawMatrix()
	f.PutFloats("chains", states.Data, states.Rows, states.Cols)
	f.PutFloats("step", []float64{t.tuning.step})
	return nil
}

func (t *Trainer[M]) get(f *tensorfile.File) (install func(), err error) {
	n, dim := t.states.Dims()
	states, err := f.Floats("chains", n, dim)
	if err != nil {
		return nil, fmt.Errorf("%w; resume with the model and Chains of the saved run", err)
	}
	target, err := newTarget(t.model)
	if err != nil {
		return nil, err
	}
	for x := range slices.Chunk(states, dim) {
		if err := target.copyState(x, x); err != nil {
			return nil, fmt.Errorf("a saved chain does not fit the model: %w", err)
		}
	}
	step, err := f.Floats("step", 1)
	if err != nil {
		return nil, err
	}
	if step[0] <= 0 {
		return nil, fmt.Errorf("the saved step size is %g; the file is damaged", step[0])
	}
	return func() {
		t.model, t.states, t.tuning.step = t.model.WithParams(t.param.Values), mat.NewDense(n, dim, states), step[0]
	}, nil
}

func (t *Trainer[M]) savedSettings() train.Settings {
	s := t.settings
	kernel := "custom"
	switch k := s.Kernel.(type) {
	case Gibbs:
		kernel = "Gibbs"
	case Metropolis:
		kernel = fmt.Sprintf("Metropolis(%g)", k.Step)
	case HMC:
		kernel = fmt.Sprintf("HMC(%g, %d, %g)", k.Step, k.MaxSteps, k.Accept)
	case NUTS:
		kernel = fmt.Sprintf("NUTS(%g, %d, %g)", k.Step, k.MaxDepth, k.Accept)
	case SGLD:
		kernel = fmt.Sprintf("SGLD(%g, %d)", k.Step, k.BatchSize)
	}
	return train.Settings{"Kernel": kernel, "Sweeps": strconv.Itoa(s.Sweeps), "L1": fmt.Sprint(s.L1), "L2": fmt.Sprint(s.L2)}
}
