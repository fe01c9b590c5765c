package dbm

import (
	"cmp"
	"fmt"
	"strconv"

	"gonum.org/v1/gonum/mat"

	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/train"
)

// Save writes a checkpoint, from which [Trainer.Restore] continues the run bit
// for bit. To keep the model alone, use [Model.Save].
func (t *Trainer) Save(path string) error {
	if t.failure != nil {
		return t.failure
	}
	f := tensorfile.New(checkpointKind, fileVersion)
	f.Meta["structure"] = t.model.layout.text()
	f.PutFloats("center", t.model.params.Center)
	f.PutInts("unconverged", []int{t.unconverged})
	if err := t.loop.Save(f, t.sharedSettings()); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	if err := f.Write(path); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	return nil
}

// Restore moves the trainer to a checkpoint. The trainer must have the saved
// run's structure, data and settings, apart from the length of the run, Rate,
// MaxIterations, Workers and the observer. After an error it is unchanged.
func (t *Trainer) Restore(path string) error {
	f, err := tensorfile.Read(path)
	if err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	if err := t.restore(f); err != nil {
		return fmt.Errorf("dbm: restoring %s: %w", path, err)
	}
	return nil
}

func (t *Trainer) restore(f *tensorfile.File) error {
	if _, err := f.Expect(checkpointKind, fileVersion); err != nil {
		return err
	}
	l := t.model.layout
	if saved := f.Meta["structure"]; saved != l.text() {
		return fmt.Errorf("the checkpoint has the structure %s, and this trainer has %s", saved, l.text())
	}
	var (
		p           Parameters
		unconverged []int
		errs        [5]error
	)
	p.Weights, errs[0] = f.Floats("param.weights")
	p.Bias, errs[1] = f.Floats("param.bias")
	p.Tau, errs[2] = f.Floats("param.tau")
	p.Center, errs[3] = f.Floats("center")
	unconverged, errs[4] = f.Ints("unconverged", 1)
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	p, err := l.resolveParameters(p)
	if err != nil {
		return err
	}
	// The loop restores in place, and must not write to a model already handed out.
	t.weights.Values, t.bias.Values, t.tau.Values = p.Weights, p.Bias, p.Tau
	if err := t.loop.Restore(f, t.sharedSettings()); err != nil {
		t.install(t.model.params)
		return err
	}
	t.install(p)
	t.unconverged, t.failure = unconverged[0], nil
	return nil
}

// sharedSettings are those that a resumed run must repeat.
func (t *Trainer) sharedSettings() train.Settings {
	s := t.settings
	number := func(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) }
	return train.Settings{
		"labels":      labelChecksum(t.teacher.labels),
		"Missing":     maskChecksum(s.Missing),
		"Hide":        strconv.FormatBool(s.Hide != nil),
		"HideRate":    number(s.HideRate),
		"LabelWeight": number(s.LabelWeight),
		"Focus":       number(s.Focus),
		"Balance":     number(s.Balance),
		"Tolerance":   number(s.Tolerance),
	}
}

func labelChecksum(labels []int) string {
	var sum uint32
	for _, label := range labels {
		sum = train.Checksum(sum, []float64{float64(label)})
	}
	return fmt.Sprintf("checksum %08x", sum)
}

func maskChecksum(missing mat.Matrix) string {
	var sum uint32
	if missing != nil {
		count, columns := missing.Dims()
		mask := make([]float64, columns)
		for row := range count {
			rows.Copy(mask, missing, row)
			sum = train.Checksum(sum, mask)
		}
	}
	return fmt.Sprintf("checksum %08x", sum)
}
