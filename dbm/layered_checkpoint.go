package dbm

import (
	"fmt"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/train"
)

// Save writes a checkpoint, from which Restore resumes the run bit for bit and
// LoadLayered reads the model. A thermostat other than thermo.Fixed must
// implement encoding.BinaryMarshaler and encoding.BinaryUnmarshaler.
func (t *LayeredTrainer) Save(path string) error {
	if t.failure != nil {
		return fmt.Errorf("%w; the run cannot be saved, but its Model can", t.failure)
	}
	f := tensorfile.New(layeredCheckpointKind, layeredVersion)
	t.Model().put(f)
	states := make([]float64, t.chains.Len()*t.dim())
	for i := range t.chains.Len() {
		t.chains.State(states[i*t.dim():][:t.dim()], i)
	}
	f.PutFloats("chains", states, t.chains.Len(), t.dim())
	f.PutInts("unconverged", []int{t.unconverged})
	err := t.loop.Save(f, t.sharedSettings())
	if err == nil {
		err = f.Write(path)
	}
	if err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	return nil
}

// Restore puts the run where a checkpoint left it. The trainer must have the
// data and settings of the saved run, except for its length, rate, observer
// and workers. After an error the trainer is unchanged.
func (t *LayeredTrainer) Restore(path string) error {
	f, err := tensorfile.Read(path)
	if err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	if err := t.restore(f); err != nil {
		return fmt.Errorf("dbm: restoring %s: %w", path, err)
	}
	return nil
}

func (t *LayeredTrainer) restore(f *tensorfile.File) error {
	if _, err := f.Expect(layeredCheckpointKind, layeredVersion); err != nil {
		return err
	}
	m, err := layeredFromFile(f)
	if err != nil {
		return err
	}
	if err := t.checkSame(&m.layeredShape); err != nil {
		return fmt.Errorf("the checkpoint %w", err)
	}
	states, err := f.Floats("chains", tensorfile.Any, t.dim())
	if err != nil {
		return err
	}
	if saved := len(states) / t.dim(); saved != t.chains.Len() {
		return fmt.Errorf("the checkpoint has Chains = %d, and this trainer has %d", saved, t.chains.Len())
	}
	chains := newLayeredChains(t.net, t.chains.streams, m.start)
	for i := range chains.Len() {
		x := states[i*t.dim():][:t.dim()]
		if err := t.checkState(x); err != nil {
			return fmt.Errorf("chain %d: %w", i, err)
		}
		chains.put(i, x)
	}
	unconverged, err := f.Ints("unconverged", 1)
	if err != nil {
		return err
	}
	if err := t.loop.Restore(f, t.sharedSettings()); err != nil {
		return err
	}
	chains.sweeps = t.loop.Progress().Done * t.settings.Sweeps
	t.chains, t.means, t.netT = chains, m.start, 0
	t.unconverged, t.failure = unconverged[0], nil
	return nil
}

// sharedSettings are those that a resumed run must repeat.
func (t *LayeredTrainer) sharedSettings() train.Settings {
	s := &t.settings
	return train.Settings{
		"labels": labelChecksum(t.labels), "Missing": maskChecksum(s.Missing),
		"L2": fmt.Sprint(s.L2), "Uncentered": fmt.Sprint(s.Uncentered), "Sweeps": fmt.Sprint(s.Sweeps),
		"Tolerance": fmt.Sprint(s.Tolerance), "MaxIterations": fmt.Sprint(s.MaxIterations),
	}
}
