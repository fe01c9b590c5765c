package dbm

import (
	"fmt"
	"strconv"

	"github.com/boltzmann/boltzmann/internal/rows"
	"github.com/boltzmann/boltzmann/internal/tensorfile"
	"github.com/boltzmann/boltzmann/internal/train"
)

const (
	layeredKind           = "layered-dbm"
	layeredCheckpointKind = "layered-dbm-checkpoint"
	layeredVersion        = 1
)

func layeredWeightName(l int) string { return "weights." + strconv.Itoa(l) }

// Save writes the model to a safetensors file, which holds the fields of
// LayeredParameters as the float64 tensors weights.0, weights.1, …, bias and start
// and the metadata entry label. Whatever stops it, path holds either what it
// held before or the whole new file.
func (m *Layered) Save(path string) error {
	f := tensorfile.New(layeredKind, layeredVersion)
	m.put(f)
	if err := f.Write(path); err != nil {
		return fmt.Errorf("dbm: %w", err)
	}
	return nil
}

func (m *Layered) put(f *tensorfile.File) {
	f.Meta["label"] = strconv.FormatBool(m.label)
	for l, w := range m.weights {
		f.PutFloats(layeredWeightName(l), w, m.sizes[l], m.sizes[l+1])
	}
	f.PutFloats("bias", m.bias)
	f.PutFloats("start", m.start)
}

// LoadLayered reads the model from a file that Layered.Save or
// LayeredTrainer.Save wrote.
func LoadLayered(path string) (*Layered, error) {
	f, err := tensorfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("dbm: %w", err)
	}
	m, err := layeredFromFile(f)
	if err != nil {
		return nil, fmt.Errorf("dbm: %s: %w", path, err)
	}
	return m, nil
}

func layeredFromFile(f *tensorfile.File) (*Layered, error) {
	kind := layeredKind
	if f.Kind() == layeredCheckpointKind {
		kind = layeredCheckpointKind
	}
	if _, err := f.Expect(kind, layeredVersion); err != nil {
		return nil, err
	}
	label, err := strconv.ParseBool(f.Meta["label"])
	if err != nil {
		return nil, fmt.Errorf("the entry label is %q; it must be true or false", f.Meta["label"])
	}
	var (
		weights [][]float64
		sizes   []int
	)
	for l, below := 0, tensorfile.Any; l == 0 || f.Has(layeredWeightName(l)); l++ {
		w, err := f.Floats(layeredWeightName(l), below, tensorfile.Any)
		if err != nil {
			return nil, err
		}
		weights, sizes = append(weights, w), append(sizes[:l], f.Shape(layeredWeightName(l))...)
		below = sizes[l+1]
	}
	shape, err := newLayeredShape(sizes, label)
	if err != nil {
		return nil, err
	}
	bias, err := f.Floats("bias", shape.units())
	if err != nil {
		return nil, err
	}
	start, err := f.Floats("start", shape.units())
	if err != nil {
		return nil, err
	}
	m := shape.model(weights, bias, start)
	return m, m.check()
}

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
	err := t.loop.Save(f, t.savedSettings())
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
		return fmt.Errorf("dbm: %s: %w", path, err)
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
	if err := t.loop.Restore(f, t.savedSettings()); err != nil {
		return err
	}
	chains.sweeps = t.loop.Progress().Done * t.settings.Sweeps
	t.chains, t.means, t.netT = chains, m.start, 0
	t.unconverged, t.failure = unconverged[0], nil
	return nil
}

func (t *LayeredTrainer) savedSettings() train.Settings {
	s := &t.settings
	var labels, missing uint32
	for _, label := range t.labels {
		labels = train.Checksum(labels, []float64{float64(label)})
	}
	if s.Missing != nil {
		count, columns := s.Missing.Dims()
		mask := make([]float64, columns)
		for row := range count {
			rows.Copy(mask, s.Missing, row)
			missing = train.Checksum(missing, mask)
		}
	}
	return train.Settings{
		"labels": fmt.Sprintf("checksum %08x", labels), "Missing": fmt.Sprintf("checksum %08x", missing),
		"L2": fmt.Sprint(s.L2), "Uncentered": fmt.Sprint(s.Uncentered), "Sweeps": fmt.Sprint(s.Sweeps),
		"Tolerance": fmt.Sprint(s.Tolerance), "MaxIterations": fmt.Sprint(s.MaxIterations),
	}
}
