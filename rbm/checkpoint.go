package rbm

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/train"
)

const (
	checkpointKind    = "rbm-checkpoint"
	checkpointVersion = 1
)

// Save writes a checkpoint: the parameters, the optimiser's state, the chains,
// the thermostat with its part-filled observation, the hooks and the position in
// the epoch. [Load] reads the model from it. If saving fails or the process is
// killed, an earlier file at path stays whole.
//
// An observer is a good place to call it from. A hook is not, as the hooks after
// it have yet to see the update.
func (t *Trainer) Save(path string) error {
	if t.failure != nil {
		return fmt.Errorf("rbm: a failed run cannot be resumed, though its Model can be saved: %w", t.failure)
	}
	f := tensorfile.New(checkpointKind, checkpointVersion)
	t.Model().put(f, "")
	f.PutInts("sweeps", []int{t.sweeps})
	t.chains.visible.put(f, "chains")
	err := cmp.Or(t.sampler.save(f), t.loop.Save(f, t.sharedSettings()))
	for i, hook := range t.settings.Hooks {
		err = cmp.Or(err, train.SaveValue(f, hookName(i), hook))
	}
	if err != nil {
		return wrap(err)
	}
	return wrap(f.Write(path))
}

// Restore moves the trainer to where a checkpoint was saved. Going on from there
// gives the same bits as a run that never stopped, with any number of workers,
// on a machine with the same [InstructionSet].
//
// The trainer must have been made with the same data and settings, and with a
// thermostat and hooks of the same types, whose state Restore overwrites. A
// difference is an error that names it. Only the length of the run, the rate
// schedule, the starting model's values, Workers and the observer may differ.
func (t *Trainer) Restore(path string) error {
	f, err := tensorfile.Read(path)
	if err != nil {
		return wrap(err)
	}
	if err := t.restore(f); err != nil {
		return fmt.Errorf("rbm: %s: %w", path, err)
	}
	return nil
}

func (t *Trainer) restore(f *tensorfile.File) error {
	if _, err := f.Expect(checkpointKind, checkpointVersion); err != nil {
		return err
	}
	if err := t.loop.Compare(f, t.sharedSettings()); err != nil {
		return err
	}
	p := t.params
	sweeps, sweepsErr := f.Ints("sweeps", 1)
	installSampler, samplerErr := t.sampler.load(f)
	chains, chainsErr := t.loadChains(f)
	if err := cmp.Or(sweepsErr, samplerErr, chainsErr); err != nil {
		return err
	}
	if sweeps[0] < 1 {
		return fmt.Errorf("the checkpoint has %d sweeps an update", sweeps[0])
	}
	hooks := map[string]any{}
	for i, hook := range t.settings.Hooks {
		hooks[hookName(i)] = hook
	}
	if err := t.loop.RestoreWith(f, t.sharedSettings(), hooks, func() error {
		if !p.pack(t.loop.Temperature()) {
			return errTooLarge
		}
		return nil
	}); err != nil {
		p.pack(p.temperature)
		return err
	}

	t.sweeps, t.chains, t.failure = sweeps[0], chains, nil
	installSampler()
	t.parametersChanged()
	return nil
}

func (t *Trainer) loadChains(f *tensorfile.File) (phase, error) {
	lanes := t.chains.lanes
	// CD has as many chains as its last batch had rows.
	if _, follows := t.sampler.(restarting); follows {
		if shape := f.Shape("chains"); len(shape) == 2 && shape[0] > 0 && shape[1] == t.chains.visible.variables {
			lanes = shape[0]
		}
	}
	chains := t.newPhase(lanes)
	return chains, chains.getStates(&chains.visible, f, "chains")
}

func (t *Trainer) sharedSettings() train.Settings {
	s, m := t.settings, t.params.shape
	return train.Settings{
		"layers":      fmt.Sprintf("%d %v × %d %v units", m.visible.units(), m.visible.Kind, m.hidden.units(), m.hidden.Kind),
		"Method":      t.sampler.String(),
		"Sweeps":      strconv.Itoa(t.plannedSweeps),
		"RowWeights":  fmt.Sprintf("%d with checksum %08x", len(s.RowWeights), train.Checksum(0, s.RowWeights)),
		"L1":          fmt.Sprint(s.L1),
		"L2":          fmt.Sprint(s.L2),
		"Uncentered":  strconv.FormatBool(s.Uncentered),
		"CenterRate":  fmt.Sprint(s.CenterRate),
		"FixedScales": strconv.FormatBool(s.FixedScales),
		"Hooks":       strconv.Itoa(len(s.Hooks)),
	}
}

func hookName(i int) string { return "hook." + strconv.Itoa(i) }

// put stores the block's states in f, one a row.
func (b *block) put(f *tensorfile.File, name string) {
	_, lanes := b.state.Dims()
	f.PutFloats(name, b.matrix(count(lanes)).RawMatrix().Data, lanes, b.variables)
}

// getStates reverses put.
func (p *population) getStates(b *block, f *tensorfile.File, name string) error {
	states, err := f.Floats(name, p.lanes, b.variables)
	if err != nil {
		return err
	}
	for lane := range p.lanes {
		x := states[lane*b.variables : (lane+1)*b.variables]
		if err := b.checkRow(x, lane); err != nil {
			return fmt.Errorf("tensor %q: %w", name, err)
		}
		p.setState(b, lane, x)
	}
	return nil
}
