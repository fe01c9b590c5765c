package rbm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/train"
	"github.com/boltzmann/boltzmann/rbm/internal/units"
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
// An observer is a good place to call it from. From a hook it returns an error, as
// the hooks have not all seen the update.
func (t *Trainer) Save(path string) error { return t.loop.Save(path) }

// Restore moves the trainer to where a checkpoint was saved. Going on from there
// gives the same bits as a run that never stopped, with any number of workers,
// on a machine with the same [InstructionSet].
//
// The trainer must have been made with the same data and settings, and with a
// thermostat and hooks of the same types, whose state Restore overwrites. A
// difference is an error that names it. Only the length of the run, the rate
// schedule, the starting model's values, Workers and the observer may differ.
//
// A run that had no thermostat can be given one here, to rescue it if its chains
// have frozen. The thermostat must start at the saved run's temperature.
func (t *Trainer) Restore(path string) error { return t.loop.Restore(path) }

func (t *Trainer) put(f *tensorfile.File) error {
	t.Model().core.Put(f, "")
	f.PutInts("sweeps", []int{t.sweeps})
	t.chains.Visible.Put(f, "chains")
	return t.sampler.put(f)
}

func (t *Trainer) get(f *tensorfile.File) (install func(), err error) {
	lanes := t.chains.Lanes
	// CD has as many chains as its last batch had rows.
	if _, follows := t.sampler.(cdSampler); follows {
		if shape := f.Shape("chains"); len(shape) == 2 && shape[0] > 0 && shape[1] == t.chains.Visible.Variables {
			lanes = shape[0]
		}
	}
	chains := t.newPhase(lanes)
	sweeps, sweepsErr := f.Ints("sweeps", 1)
	installSampler, samplerErr := t.sampler.get(f)
	if err := cmp.Or(sweepsErr, samplerErr, t.gaps.checkSaved(f, chains.Visible.Layer), chains.Visible.Get(f, "chains")); err != nil {
		return nil, err
	}
	if sweeps[0] < 1 {
		return nil, fmt.Errorf("the checkpoint has %d sweeps an update", sweeps[0])
	}
	return func() {
		t.sweeps, t.chains = sweeps[0], chains
		installSampler()
		t.parametersChanged()
	}, nil
}

func (t *Trainer) sharedSettings() train.Settings {
	s, m := t.settings, t.params.Shape
	// What is new since the first release is part of a setting which that release
	// compares, so that it refuses to resume such a run.
	l1 := fmt.Sprint(s.L1)
	if s.SquaredL1 != 0 {
		l1 += fmt.Sprint(" with SquaredL1 ", s.SquaredL1)
	}
	return train.Settings{
		"layers":      fmt.Sprintf("%d %s × %d %s units", m.Visible.Units(), m.Visible.Kinds(), m.Hidden.Units(), m.Hidden.Kinds()) + describeHeld(t.held) + describeColumns(m.Visible, s.Ordered),
		"Method":      t.sampler.String(),
		"Sweeps":      strconv.Itoa(t.plannedSweeps),
		"RowWeights":  fmt.Sprintf("%d with checksum %08x", len(s.RowWeights), train.Checksum(0, s.RowWeights)),
		"L1":          l1,
		"L2":          fmt.Sprint(s.L2),
		"Uncentered":  strconv.FormatBool(s.Uncentered),
		"CenterRate":  fmt.Sprint(s.CenterRate),
		"FixedScales": strconv.FormatBool(s.FixedScales),
		"Hooks":       strconv.Itoa(len(s.Hooks)),
	}
}

// describeColumns is empty for a layer of one kind with no ordered variables.
func describeColumns(l *units.Layer, ordered []bool) (text string) {
	if len(l.Segments) > 1 {
		text = fmt.Sprint(", with the columns ", describe(l).Columns)
	}
	if slices.Contains(ordered, true) {
		text += fmt.Sprint(", with Ordered ", ordered)
	}
	return text
}
