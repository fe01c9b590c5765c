package dbm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/train"
)

const (
	modelKind      = "monotone-dbm"
	checkpointKind = "monotone-dbm-checkpoint"
	fileVersion    = 1
)

func kernelName(block, link int) string { return fmt.Sprintf("kernel.%d.%d", block, link) }

// text is the JSON of a resolved structure, which always has one.
func (s Structure) text() string {
	data, _ := json.Marshal(s)
	return string(data)
}

// Save writes the model to a safetensors file, and replaces an existing one
// only when the new one is whole. The metadata holds the structure as JSON. The
// tensors are bias, center, tau, and kernel.B.L for link L of block B, of shape
// [height, width, groups·states, channels].
func (m *Model) Save(path string) error {
	f := tensorfile.New(modelKind, fileVersion)
	f.Meta["structure"] = m.layout.text()
	for _, k := range m.layout.kernels {
		f.PutFloats(kernelName(k.block, k.link), m.params.Weights[k.weight:][:k.size()], k.shape[:]...)
	}
	f.PutFloats("bias", m.params.Bias)
	f.PutFloats("center", m.params.Center)
	f.PutFloats("tau", m.params.Tau)
	if err := f.Write(path); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	return nil
}

// Load reads a model that [Model.Save] wrote.
func Load(path string) (*Model, error) {
	f, err := tensorfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}
	m, err := decodeModel(f)
	if err != nil {
		return nil, fmt.Errorf("dbm: loading %s: %w", path, err)
	}
	return m, nil
}

func decodeModel(f *tensorfile.File) (*Model, error) {
	if _, err := f.Expect(modelKind, fileVersion); err != nil {
		return nil, err
	}
	var s Structure
	if err := json.Unmarshal([]byte(f.Meta["structure"]), &s); err != nil {
		return nil, fmt.Errorf("the structure in the metadata: %w", err)
	}
	s, err := s.resolve()
	if err != nil {
		return nil, err
	}
	// The tensors must bear the structure out before its tables are built.
	var p Parameters
	for b, block := range s.Blocks {
		for i, link := range block.Links {
			weights, err := f.Floats(kernelName(b, i), link.Height, link.Width, s.Tiers[link.Tier].channels(), block.Channels)
			if err != nil {
				return nil, err
			}
			p.Weights = append(p.Weights, weights...)
		}
	}
	var variables, entries int
	for _, tier := range s.Tiers {
		variables += tier.variables()
		entries += tier.variables() * tier.States
	}
	var errs [3]error
	p.Bias, errs[0] = f.Floats("bias", entries)
	p.Center, errs[1] = f.Floats("center", entries)
	p.Tau, errs[2] = f.Floats("tau", variables)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return New(s, p)
}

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
	labels := make([]float64, len(t.teacher.labels))
	for row, label := range t.teacher.labels {
		labels[row] = float64(label)
	}
	var missing uint32
	if s.Missing != nil {
		count, columns := s.Missing.Dims()
		mask := make([]float64, columns)
		for row := range count {
			rows.Copy(mask, s.Missing, row)
			missing = train.Checksum(missing, mask)
		}
	}
	number := func(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) }
	return train.Settings{
		"labels":      fmt.Sprintf("checksum %08x", train.Checksum(0, labels)),
		"Missing":     fmt.Sprintf("checksum %08x", missing),
		"Hide":        strconv.FormatBool(s.Hide != nil),
		"HideRate":    number(s.HideRate),
		"LabelWeight": number(s.LabelWeight),
		"Focus":       number(s.Focus),
		"Balance":     number(s.Balance),
		"Tolerance":   number(s.Tolerance),
	}
}
